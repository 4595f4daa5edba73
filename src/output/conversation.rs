//! Transcript lines as a conversation that a person can read.

use std::io;

use ccmsg_watchers::record::{Entry, Json, Record};
use serde::Serialize;

use super::{block, clip, line, local_time, say, style::*};

const DETAIL_COLUMNS: usize = 120;
/// The argument that says most about a call, for the tools that have one.
const TELLING_ARGUMENTS: [&str; 9] =
    ["command", "file_path", "pattern", "url", "query", "subject", "description", "to", "prompt"];

/// One step of the conversation.
#[derive(Serialize)]
pub(crate) struct Step {
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    at: Option<u64>,
    /// A tool's or a teammate's.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    text: String,
}

/// The steps in one transcript line. An agent's own transcript is all sidechain.
pub(crate) fn steps(line: &str, with_sidechain: bool) -> Vec<Step> {
    let Some(record) = Record::parse(line.as_bytes()).filter(|record| with_sidechain || !record.sidechain)
    else {
        return Vec::new();
    };
    let steps = record.entries().into_iter().map(|entry| {
        let (kind, name, text) = match entry {
            Entry::Person(text) => ("person", None, text.into_owned()),
            Entry::Assistant(text) => ("assistant", None, text.into_owned()),
            Entry::Thinking(text) => ("thinking", None, text.into_owned()),
            Entry::Call { tool, input, .. } => ("call", Some(tool.into_owned()), telling_argument(input)),
            Entry::Result { failed, text, .. } => {
                (if failed { "failure" } else { "result" }, None, text.into_owned())
            }
            Entry::Teammate { name, text } => ("teammate", Some(name), text),
            Entry::Notification(notification) => ("notification", None, notification.summary),
            Entry::Error(text) => ("error", None, text.into_owned()),
            Entry::Compaction => ("compaction", None, "The conversation was compacted.".to_owned()),
        };
        Step { kind, at: record.time(), name, text }
    });
    steps.collect()
}

impl Step {
    pub(crate) fn print(&self) -> io::Result<()> {
        let (name, text) = (line(self.name.as_deref().unwrap_or_default()), self.text.trim());
        let detail = || clip(&text[..text.floor_char_boundary(DETAIL_COLUMNS * 8)], DETAIL_COLUMNS);
        let (style, speaker) = match self.kind {
            "person" => (URGENT, "You"),
            "assistant" => (ACCENT.bold(), "Claude"),
            "teammate" => (GOOD.bold(), &*name),
            "error" => (BAD, "Error"),
            "call" => return say!("  {BOLD}{name}{BOLD:#} {}", detail()),
            "failure" => return say!("    {BAD}✗{BAD:#} {}", detail()),
            "result" if text.is_empty() => return Ok(()),
            "result" => return say!("    {DIM}→ {}{DIM:#}", detail()),
            _ => return say!("  {DIM}({}) {}{DIM:#}", self.kind, detail()),
        };
        let at = self.at.map(|at| local_time(at, "%H:%M:%S")).unwrap_or_default();
        // Indented, so that no message can pass for the start of another.
        say!("\n{style}{speaker}{style:#} {DIM}{at}{DIM:#}\n  {}", block(text).replace('\n', "\n  "))
    }
}

fn telling_argument(input: Json<'_>) -> String {
    let named = TELLING_ARGUMENTS.iter().find_map(|name| input.get(name).string());
    named.unwrap_or_else(|| String::from_utf8_lossy(input.raw()).into_owned())
}
