//! Naming a conversation.

use std::str::FromStr;

use crate::{ConversationReadArgs, Sid};

/// The parameter of the `conversation` topic: `<sid>`, or `<sid>/<agent_id>`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConversationName {
    sid: Sid,
    text: String,
}

impl ConversationName {
    /// A session's own conversation, or that of one of its agents.
    pub fn new(sid: &Sid, agent_id: Option<&str>) -> Self {
        let text = match agent_id {
            Some(agent_id) => format!("{}/{agent_id}", **sid),
            None => sid.to_string(),
        };
        Self { sid: sid.clone(), text }
    }

    pub fn sid(&self) -> &Sid {
        &self.sid
    }

    pub fn agent_id(&self) -> Option<&str> {
        Some(self.text.split_once('/')?.1)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for ConversationName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [sid] | [sid, _] if !text.ends_with('/') => {
                Ok(Self { sid: sid.parse().map_err(drop)?, text: text.to_owned() })
            }
            _ => Err(()),
        }
    }
}

impl ConversationReadArgs {
    /// The last page of a session's conversation. Other reads can be built on it with `..`.
    pub fn of(sid: &Sid) -> Self {
        Self {
            sid: sid.clone(),
            agent_id: None,
            teammate: None,
            before: None,
            after: None,
            limit: None,
            whole: None,
        }
    }
}
