//! What an edit does to one file.

use ccmsg_protocol::LiveChange;
use serde::{Deserialize, Serialize};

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
#[derive(Clone, Serialize, Deserialize)]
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
    /// The changes as history shows them, and whether any text was left out.
    pub(super) fn summary(&self) -> (Vec<LiveChange>, bool) {
        let shown = &self.hunks[..self.hunks.len().min(limits::EXCERPT_CHANGES)];
        let mut truncated = shown.len() < self.hunks.len();
        let mut cut = |text: &str| {
            let text = text.trim_matches(['\r', '\n']);
            let start = excerpt(text, limits::EXCERPT_BYTES / shown.len());
            truncated |= start.len() < text.len();
            start.to_owned()
        };
        let changes =
            shown.iter().map(|hunk| LiveChange { before: cut(&hunk.before), after: cut(&hunk.after) });
        (changes.collect(), truncated)
    }
}

pub(super) fn excerpt(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
