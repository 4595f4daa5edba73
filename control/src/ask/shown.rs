//! Which call a dialog shows.
//!
//! A terminal wraps text anywhere, and stores symbols in ways of its own. So what is compared is
//! letters, digits and, in a command, ASCII punctuation.

use std::{path::Path, sync::LazyLock};

use ccmsg_protocol::{AskedCall, CallDetail, FileDiff, Question};
use ccmsg_watchers::ask::{OpenCall, Standing};
use regex::Regex;

use super::dialog::Dialog;

/// A dialog may cut a long value or line, so only this many of its first characters must show.
const START_CHARS: usize = 40;
/// A shorter value could be on screen by chance.
const TELLING_BYTES: usize = 8;
/// How a dialog spells a character that cannot be seen.
static SPELLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<U\+[0-9A-F]{4,6}>").expect("a valid pattern"));

/// `None` if it could be any of several. Of calls that ask the very same, the files may tell.
pub(super) fn which<'a>(dialog: &Dialog, open: &'a [OpenCall]) -> Option<&'a OpenCall> {
    let fitting: Vec<&OpenCall> = open.iter().filter(|call| shows(dialog, &call.asked)).collect();
    match fitting[..] {
        [only] => Some(only),
        [first, ..] if fitting.iter().all(|call| call.asked.detail == first.asked.detail) => {
            fitting.into_iter().find(|call| call.standing == Standing::Certain)
        }
        _ => None,
    }
}

pub(super) fn shows(dialog: &Dialog, call: &AskedCall) -> bool {
    let title = dialog.body.first().map_or("", |row| row.trim());
    if title.contains(" · from ") && call.agent_id.is_none() {
        return false;
    }
    match &call.detail {
        CallDetail::Command(shell) => shows_command(dialog, &shell.command),
        CallDetail::Edit(edit) => {
            shows_file(dialog, &edit.path, &["make this edit to"])
                && shows_line(dialog, last_change(&edit.diff))
        }
        CallDetail::Write(write) => {
            let last_line = || write.content.lines().rfind(|line| !letters(line).is_empty());
            let line = write.diff.as_ref().map_or_else(last_line, last_change);
            shows_file(dialog, &write.path, &["create", "overwrite", "write to"]) && shows_line(dialog, line)
        }
        CallDetail::Read(read) => shows_read(dialog, &read.path),
        CallDetail::Question(detail) => {
            detail.questions.iter().any(|question| shows_question(dialog, question))
        }
        CallDetail::Plan(_) => dialog.place_of(approves_plan).is_some(),
        CallDetail::Agent(agent) => shows_tool(dialog, &call.tool, [agent.description.as_str()]),
        CallDetail::Message(message) => shows_tool(dialog, &call.tool, [message.to.as_str(), &message.text]),
        CallDetail::Other(other) => {
            shows_tool(dialog, &call.tool, other.inputs.iter().map(|input| &*input.value))
        }
    }
}

/// Whether this option leaves plan mode for the one in which everything is still asked.
pub(super) fn approves_plan(label: &str) -> bool {
    label == "Yes, manually approve edits" || label.starts_with("Yes, and switch to default (ask each time)")
}

pub(super) fn shows_question(dialog: &Dialog, question: &Question) -> bool {
    let (above, text) = (letters(&dialog.body.concat()), letters(&question.text));
    let mut offered = question.options.iter().zip(&dialog.options);
    (above.ends_with(&text) || text.ends_with(&above))
        && dialog.options.len() > question.options.len()
        && offered.all(|(option, shown)| letters(&shown.label).starts_with(&letters(&option.label)))
}

fn shows_command(dialog: &Dialog, command: &str) -> bool {
    let Some((rows, is_whole)) = framed(dialog) else { return false };
    let (shown, command) = (symbols(&rows.concat()), symbols(command));
    if is_whole { shown == command } else { !shown.is_empty() && command.ends_with(&shown) }
}

fn shows_read(dialog: &Dialog, path: &str) -> bool {
    let Some((rows, true)) = framed(dialog) else { return false };
    let text = rows.concat();
    let Some(inside) = text.trim().strip_prefix("Read(").and_then(|rest| rest.strip_suffix(')')) else {
        return false;
    };
    // The lines to read may follow the path, which may be relative.
    let shown = symbols(inside.split('·').next().unwrap_or_default());
    Path::new(&symbols(path)).ends_with(shown.trim_start_matches("~/").trim_start_matches("../"))
}

fn shows_file(dialog: &Dialog, path: &str, verbs: &[&str]) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let above = symbols(&dialog.body.concat());
    verbs.iter().any(|verb| above.ends_with(&symbols(&format!("Do you want to {verb} {name}?"))))
}

/// Line numbers and signs stand between the pieces of a wrapped line, so only letters are compared.
fn shows_line(dialog: &Dialog, line: Option<&str>) -> bool {
    let words = |text: &str| letters(text).replace(|letter: char| letter.is_ascii_digit(), "");
    let line = words(line.unwrap_or_default());
    let shown = words(&framed(dialog).map_or_else(String::new, |(rows, _)| rows.concat()));
    shown.contains(start_of(&line)) || line.contains(start_of(&shown)) && !shown.is_empty()
}

/// The end of a tall change is what stays on screen.
fn last_change(diff: &FileDiff) -> Option<&str> {
    let mut lines = diff.hunks.iter().flat_map(|hunk| &hunk.lines);
    lines.rfind(|line| !line.starts_with(' ')).map(String::as_str)
}

/// Every value must show. A dialog may call the tool by a title, so its name need not if a value is telling.
fn shows_tool<'a>(dialog: &Dialog, tool: &str, values: impl IntoIterator<Item = &'a str>) -> bool {
    let title = dialog.body.first().map_or("", |row| row.trim());
    let is_of_another_kind = title.starts_with("Bash command") || title.split(' ').nth(1) == Some("file");
    let shown = letters(&dialog.body.concat()).to_lowercase();
    let name = letters(tool.rsplit("__").next().unwrap_or(tool)).to_lowercase();
    let values: Vec<String> = values.into_iter().map(|value| letters(value).to_lowercase()).collect();
    !is_of_another_kind
        && values.iter().all(|value| shown.contains(start_of(value)))
        && (shown.contains(&name) || values.iter().any(|value| value.len() >= TELLING_BYTES))
}

/// The rows between the dialog's dashed rules, and whether none have scrolled off the screen.
fn framed(dialog: &Dialog) -> Option<(&[String], bool)> {
    let is_rule = |row: &String| row.starts_with('╌');
    let end = dialog.body.iter().rposition(is_rule)?;
    match dialog.body[..end].iter().rposition(is_rule) {
        Some(start) => Some((&dialog.body[start + 1..end], true)),
        None => dialog.footer.contains("more line").then_some((&dialog.body[..end], false)),
    }
}

fn start_of(text: &str) -> &str {
    text.char_indices().nth(START_CHARS).map_or(text, |(end, _)| &text[..end])
}

fn symbols(text: &str) -> String {
    let kept: String =
        text.chars().filter(|sign| sign.is_alphanumeric() || sign.is_ascii_graphic()).collect();
    SPELLED.replace_all(&kept, "").into_owned()
}

pub(super) fn letters(text: &str) -> String {
    symbols(text).replace(|sign: char| sign.is_ascii_punctuation(), "")
}
