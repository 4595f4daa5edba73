//! Printing. Whatever a session wrote passes through [`line`] or [`block`] on its way to a person.

pub(crate) mod ask;
pub(crate) mod conversation;
pub(crate) mod hits;
pub(crate) mod row;
mod table;

use std::{
    borrow::Cow,
    io::{self, Write},
    sync::LazyLock,
};

use ccmsg_protocol::{Sid, now_ms};
use regex::{Captures, Regex};
use serde::Serialize;
pub(crate) use table::{Cell, Table};

/// anstream drops these for a pipe, and under `NO_COLOR`.
pub(crate) mod style {
    use anstyle::{AnsiColor, Style};

    pub(crate) const PLAIN: Style = Style::new();
    pub(crate) const BOLD: Style = Style::new().bold();
    pub(crate) const DIM: Style = Style::new().dimmed();
    pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
    pub(crate) const ACCENT: Style = AnsiColor::Cyan.on_default();
    pub(crate) const URGENT: Style = AnsiColor::Yellow.on_default().bold();
    pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();
}

/// Like `println!`, but a closed pipe is an error to return and not a panic.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(anstream::stdout(), $($format)*)
    }};
}

/// A remark for the person, kept out of a pipe.
macro_rules! remark {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(anstream::stderr(), $($format)*);
    }};
}

pub(crate) use {remark, say};

/// Whole lines with styles, in one write.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match anstream::AutoStream::choice(&out) {
        anstream::ColorChoice::Never => {
            out.write_all(anstream::adapter::strip_str(text).to_string().as_bytes())
        }
        _ => out.write_all(text.as_bytes()),
    }
}

/// The width to fit output to: `COLUMNS`, or else the terminal's. A pipe has none.
pub(crate) fn columns() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || Some(console::Term::stdout().size_checked()?.1.into());
    stated.filter(|columns| *columns > 0).or_else(measured)
}

/// One line of JSON, with the data untouched.
pub(crate) fn json(value: &impl Serialize) -> io::Result<()> {
    // JSON leaves these controls bare, and a terminal would obey them.
    let text = serde_json::to_string(value)?;
    let mut out = io::stdout().lock();
    for piece in text.split_inclusive(char::is_control) {
        match piece.chars().next_back().filter(|last| last.is_control()) {
            Some(control) => {
                write!(out, "{}\\u{:04x}", &piece[..piece.len() - control.len_utf8()], control as u32)?
            }
            None => out.write_all(piece.as_bytes())?,
        }
    }
    writeln!(out)
}

/// Text that a terminal can only display: escapes, other controls and direction overrides become visible marks.
pub(crate) fn block(text: &str) -> String {
    let harmless = |it: char| match it {
        '\n' | '\t' => it,
        '\0'..='\x1f' => char::from_u32(0x2400 + it as u32).unwrap_or(char::REPLACEMENT_CHARACTER),
        '\x7f'..='\u{9f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ => it,
    };
    text.replace("\r\n", "\n").chars().map(harmless).collect()
}

/// For text that a person decides on: a character that takes no room, or turns the text around, becomes its number.
fn spelled_out(text: &str) -> Cow<'_, str> {
    // The joiner and the selectors that make up an emoji are left alone.
    static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"[\p{Default_Ignorable_Code_Point}\p{Zl}\p{Zp}\x7f-\x9f--\u200d\ufe0e\ufe0f]";
        Regex::new(pattern).expect("a valid pattern")
    });
    UNSEEN.replace_all(text, |found: &Captures<'_>| {
        found[0].chars().map(|unseen| format!("<U+{:04X}>", u32::from(unseen))).collect::<String>()
    })
}

/// As [`block`], on one line.
pub(crate) fn line(text: &str) -> String {
    block(text).replace(['\n', '\t'], " ")
}

/// As [`line`], cut to a number of columns.
pub(crate) fn clip(text: &str, columns: usize) -> String {
    let mut text = line(text);
    if fitting(&text, columns) < text.len() {
        text.truncate(fitting(&text, columns.saturating_sub(1)));
        text.push('…');
    }
    text
}

/// How many bytes of a text fit in a number of columns.
pub(crate) fn fitting(text: &str, columns: usize) -> usize {
    let mut used = 0;
    for (at, letter) in text.char_indices() {
        // This selector makes the character before it a wide emoji.
        used += if letter == '\u{fe0f}' {
            1
        } else {
            unicode_width::UnicodeWidthChar::width(letter).unwrap_or(0)
        };
        if used > columns {
            return at;
        }
    }
    text.len()
}

pub(crate) fn short(sid: &Sid) -> &str {
    &sid[..8]
}

/// How long ago, in its largest unit.
pub(crate) fn age(unix_ms: u64) -> String {
    match now_ms().saturating_sub(unix_ms) / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub(crate) fn local_time(unix_ms: u64, format: &str) -> String {
    let at = jiff::Timestamp::from_millisecond(unix_ms as i64).unwrap_or_default();
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}
