//! The few things about a session that listing and naming need.

use serde::{Deserialize, Serialize};

use crate::{
    digest::Digest,
    record::{Entry, Kind, Record, Skip},
};

const SUMMARY_CHARS: usize = 100;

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
            Kind::User | Kind::Attachment => {
                if let Some(Entry::Person(text)) = record.speech() {
                    self.note_time(record);
                    self.summary = self.summary.take().or_else(|| first_line(&text));
                }
            }
            _ => {}
        }
    }
}

impl Facts {
    fn note_time(&mut self, record: &Record<'_>) {
        self.last_conversation_at = self.last_conversation_at.max(record.time());
    }
}

fn first_line(text: &str) -> Option<String> {
    text.trim().lines().next().map(|line| line.chars().take(SUMMARY_CHARS).collect())
}
