//! A message as it must be typed for Claude Code to take it as meant.

use std::sync::LazyLock;

use ccmsg_protocol::{
    ErrorCode, WireError,
    limits::{MESSAGE_CHARS, MESSAGE_LINES},
};
use regex::Regex;

use crate::text::Text;

/// Each of these, alone, ends Claude Code.
const EXIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];
/// Claude Code hands the model a longer paste, or one of more lines, as possibly not the person's words.
const PIECE_UNITS: usize = 700;
const PIECE_LINE_BREAKS: usize = 2;
/// From here on, a piece ends at the first place that is inside no symbol or accented letter.
const PIECE_UNITS_WANTED: usize = 500;

/// What Claude Code may remove before it looks at how a message begins.
static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\s\p{Cf}\p{Default_Ignorable_Code_Point}\u{2800}]+").expect("a valid pattern")
});
/// A paste that ends in the path of an image is replaced by the image.
static IMAGE_EXTENSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\.(?i:png|jpe?g|gif|webp)").expect("a valid pattern"));

/// A checked message.
pub struct Message {
    text: Text,
    is_command: bool,
}

impl Message {
    /// Only with `as_command` does a leading `/` or `!` run anything.
    pub fn new(text: &str, as_command: bool) -> Result<Self, WireError> {
        let invalid = |problem: &str| Err(ErrorCode::InvalidArgs.because(format!("the message {problem}")));
        if text.chars().count() > MESSAGE_CHARS || text.lines().count() > MESSAGE_LINES {
            return invalid(&format!(
                "is longer than {MESSAGE_CHARS} characters or {MESSAGE_LINES} lines. Put it in a file, and name that"
            ));
        }
        let text = Text::new("the message", text)?;
        let visible = from_first_visible(&text);
        if visible.is_empty() {
            return invalid("is blank");
        }
        if as_command && !visible.starts_with(['/', '!']) {
            return invalid("is no command, since it begins with neither / nor !");
        }
        let text = if as_command { visible } else { text.trim_start_matches('\n') };
        Ok(Self { text: Text::new("the message", text.trim_end())?, is_command: as_command })
    }

    /// As the person gave it.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_command(&self) -> bool {
        self.is_command
    }

    /// What goes into the input box. The last space keeps a final backslash from swallowing Enter, and
    /// closes any menu of completions.
    pub(crate) fn typed(&self) -> String {
        let visible = from_first_visible(&self.text);
        if !self.is_command && visible.starts_with('!') {
            format!(" {visible} ")
        } else if !self.is_command && reads_as_a_command(visible) {
            // No white space keeps a command from running, and Claude Code removes what is invisible.
            format!("\\{visible} ")
        } else {
            format!("{} ", self.text())
        }
    }
}

fn from_first_visible(text: &str) -> &str {
    let unseen = UNSEEN.find(text).filter(|found| found.start() == 0);
    &text[unseen.map_or(0, |found| found.end())..]
}

fn reads_as_a_command(visible: &str) -> bool {
    let Some(rest) = visible.strip_prefix('/') else {
        return EXIT_WORDS.contains(&&*UNSEEN.replace_all(visible, ""));
    };
    let name = rest.split_whitespace().next().unwrap_or_default();
    let is_path = name.contains('/') && !name.contains(':');
    !is_path
}

/// Cuts text into pastes that Claude Code takes as typing.
pub(crate) fn pieces(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(first_piece_len(rest));
        pieces.push(piece);
        rest = after;
    }
    pieces
}

fn first_piece_len(text: &str) -> usize {
    let mut units = 0;
    let mut line_breaks = 0;
    let mut after_letter = false;
    for (at, letter) in text.char_indices() {
        let is_clean_cut = letter.is_ascii() || (after_letter && letter.is_alphanumeric());
        let is_full = units >= if is_clean_cut { PIECE_UNITS_WANTED } else { PIECE_UNITS };
        if is_full || (letter == '\n' && line_breaks == PIECE_LINE_BREAKS) {
            return at;
        }
        if letter == '.' && IMAGE_EXTENSION.is_match(&text[at..]) {
            return at + 1;
        }
        // A tab becomes four spaces.
        units += if letter == '\t' { 4 } else { letter.len_utf16() };
        line_breaks += usize::from(letter == '\n');
        after_letter = letter.is_alphanumeric();
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn typed(text: &str, as_command: bool) -> String {
        Message::new(text, as_command).unwrap().typed()
    }

    #[test]
    fn only_what_would_run_is_guarded() {
        for (text, expected) in [
            ("!ls", " !ls "),
            ("\u{feff}\r\n\u{200b}\t!ls\r\n", " !ls "),
            ("/clear", "\\/clear "),
            (" \u{2060}/clear now", "\\/clear now "),
            ("/apps/web:deploy", "\\/apps/web:deploy "),
            ("ex\u{200b}it\n", "\\ex\u{200b}it "),
            ("/etc/hosts is wrong", "/etc/hosts is wrong "),
            ("exit the loop early", "exit the loop early "),
            ("\n    indented\r\nend\\", "    indented\nend\\ "),
        ] {
            assert_eq!(typed(text, false), expected, "{text:?}");
        }
        assert_eq!(typed(" /compact\n", true), "/compact ");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        #[test]
        fn pieces_are_small_and_add_up(text in r"(a{1,300}|\n{1,4}|\t{1,90}|🧾{1,200}|緑{1,400}| /x\.PNG){0,12}") {
            let pieces = pieces(&text);
            prop_assert_eq!(pieces.concat(), text.clone());
            for piece in pieces {
                prop_assert!((1..=800).contains(&piece.replace('\t', "    ").encode_utf16().count()));
                prop_assert!(piece.matches('\n').count() <= 2 && !piece.contains(".PNG"));
            }
        }
    }
}
