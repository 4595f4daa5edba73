//! What an edit does to one file.

use ccmsg_protocol::LiveChange;

use crate::{
    hunk::{self, Hunk},
    ids::sha256,
    limits,
    markdown::{Document, Spliced, Trace},
    workspace::TextFile,
};

/// In both `sha256_before` and `after`, `None` means that there is no file.
pub(crate) struct Write {
    pub(crate) path: String,
    pub(crate) sha256_before: Option<String>,
    pub(crate) after: Option<String>,
    pub(crate) delta: Delta,
}

/// Enough to undo a write, given the file that it produced.
#[derive(Clone)]
pub(crate) struct Delta {
    pub(crate) hunks: Vec<Hunk>,
    /// For block edits, which can be undone after the rest of the file has changed.
    pub(crate) traces: Option<Vec<Trace>>,
}

impl Write {
    pub(crate) fn blocks(file: &TextFile, Spliced { text, hunks }: Spliced) -> Self {
        let traces = Some(Document::parse(&text).traces(&hunks));
        Self {
            path: file.path.clone(),
            sha256_before: Some(file.sha256.clone()),
            after: Some(text),
            delta: Delta { hunks, traces },
        }
    }

    pub(crate) fn whole(path: String, before: Option<&str>, after: Option<String>) -> Self {
        let hunks = hunk::between(before.unwrap_or(""), after.as_deref().unwrap_or(""));
        Self { path, sha256_before: before.map(sha256), after, delta: Delta { hunks, traces: None } }
    }
}

impl Delta {
    pub(crate) fn changes(&self) -> Vec<LiveChange> {
        let trimmed = |text: &str| text.trim_matches(['\r', '\n']).to_owned();
        self.hunks
            .iter()
            .map(|hunk| LiveChange { before: trimmed(&hunk.before), after: trimmed(&hunk.after) })
            .collect()
    }

    /// The changes as history lists them, and whether any text was left out.
    pub(super) fn summary(&self) -> (Vec<LiveChange>, bool) {
        let mut changes = self.changes();
        let mut truncated = changes.len() > limits::EXCERPT_CHANGES;
        changes.truncate(limits::EXCERPT_CHANGES);
        let share = limits::EXCERPT_BYTES / changes.len().max(1);
        for text in changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]) {
            truncated |= text.len() > share;
            text.truncate(text.floor_char_boundary(share));
        }
        (changes, truncated)
    }
}

pub(super) fn excerpt(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
