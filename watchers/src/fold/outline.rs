//! The small part of a fold that a list of sessions needs.

use ccmsg_protocol::{SessionApiError, Sid, TodoProgress};

use super::{Fold, Turn};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outline {
    pub cwd: Option<String>,
    /// The title that the person gave it, or else Claude Code's own.
    pub title: Option<String>,
    pub first_prompt: Option<String>,
    pub last_reply: Option<String>,
    pub turn: Turn,
    pub turn_began_at: Option<u64>,
    /// The times of its first and last replies.
    pub replied_between: Option<(u64, u64)>,
    pub api_error: Option<SessionApiError>,
    pub can_retry: Option<bool>,
    /// Something that it launched has not reported an end.
    pub has_background_work: bool,
    pub todos: Option<TodoProgress>,
    pub context_tokens: Option<u64>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The id under which it went on in the background.
    pub continued_in: Option<Sid>,
}

impl Outline {
    /// Whether there is anything to resume. Settings and titles alone are not.
    pub fn has_conversation(&self) -> bool {
        self.first_prompt.is_some() || self.replied_between.is_some() || self.api_error.is_some()
    }
}

impl Fold {
    pub fn outline(&self) -> Outline {
        Outline {
            cwd: self.cwd.clone(),
            title: self.title.clone().or_else(|| self.made_up_title.clone()),
            first_prompt: self.first_prompt.clone(),
            last_reply: self.last_reply.on_one_line(),
            turn: self.turn,
            turn_began_at: self.turn_began_at,
            replied_between: self.context.replied_between,
            api_error: self.api_error.clone(),
            can_retry: self.api_error.as_ref().and(self.can_retry),
            has_background_work: self.tasks.any_runs() || self.team.any_works(),
            todos: self.todos.progress(),
            context_tokens: self.context.usage().map(|usage| usage.tokens),
            model: self.context.model.clone(),
            effort: self.context.effort.clone(),
            continued_in: self.continued_in.clone(),
        }
    }
}
