//! Puts a session's text into Markdown so that none of it can pass for a heading of the hand-off,
//! or swallow the rest in an open fence.

/// On one line.
pub(super) fn inline(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// As a quotation, line for line.
pub(super) fn quoted(text: &str) -> String {
    prefixed("> ", text)
}

/// A list item: one line, and below it a quotation unless that is blank.
pub(super) fn item(line: &str, quotation: &str) -> String {
    format!("- {}\n{}", inline(line), prefixed("  > ", quotation))
}

/// Nothing if the body is empty.
pub(super) fn section(heading: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n## {heading}\n\n{body}") }
}

pub(super) fn time(unix_ms: u64, format: &str) -> String {
    jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or_default().strftime(format).to_string()
}

fn prefixed(prefix: &str, text: &str) -> String {
    let lines = text.trim_start_matches(['\n', '\r']).trim_end().lines().flat_map(|line| line.split('\r'));
    lines.flat_map(|line| [prefix, line, "\n"]).collect()
}
