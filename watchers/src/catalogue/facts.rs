//! The few things about a session that listing and naming need.

use serde::{Deserialize, Serialize};

use crate::{
    conversation,
    digest::Digest,
    record::{Kind, Record, Skip},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    /// The title that the person gave it.
    pub title: Option<String>,
    /// Claude Code's own title, or else the start of the first prompt as it was typed.
    pub summary: Option<String>,
    /// Where it began, or where it was last moved to.
    pub cwd: Option<String>,
    pub created_at: Option<u64>,
    /// When the last prompt or reply was written. Touching the file does not move this.
    pub last_conversation_at: Option<u64>,
}

impl Facts {
    /// What people call the session.
    pub fn name(&self) -> Option<&str> {
        self.title.as_deref().or(self.summary.as_deref())
    }

    fn note_time(&mut self, record: &Record<'_>) {
        self.last_conversation_at = self.last_conversation_at.max(record.time());
    }
}

impl Digest for Facts {
    fn skips(&self) -> Skip {
        if self.cwd.is_some() && self.created_at.is_some() { Skip::SilentReplies } else { Skip::Nothing }
    }

    fn apply(&mut self, record: &Record<'_>) {
        if self.cwd.is_none() {
            self.cwd = record.cwd.string();
        }
        if self.created_at.is_none() {
            self.created_at = record.time();
        }
        if record.sidechain {
            return;
        }
        match record.kind {
            Kind::CustomTitle => self.title = record.title.string().filter(|title| !title.is_empty()),
            Kind::MadeUpTitle => self.summary = record.title.string(),
            Kind::Assistant if record.is_real_reply() => self.note_time(record),
            Kind::Relocated => self.cwd = record.moved_to().or(self.cwd.take()),
            Kind::User | Kind::Attachment if conversation::speech(record).is_some() => {
                self.note_time(record);
                if self.summary.is_none() {
                    self.summary = conversation::title(record);
                }
            }
            _ => {}
        }
    }
}
