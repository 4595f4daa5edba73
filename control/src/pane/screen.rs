//! A captured screen, and Claude Code's input box in it.

use std::{ops::Range, sync::LazyLock};

use ccmsg_watchers::conversation::essence;
use regex::Regex;

/// Past prompts have a plain space after the mark; only the live box has a no-break one.
const PROMPT: &str = "❯\u{a0}";
const SHELL_PROMPT: &str = "!\u{a0}";
const FIRST_COLUMN: usize = 2;
const DIALOG_END_ROWS: usize = 3;

static STYLE: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;:]*m").expect("a valid pattern"));
static SCROLLED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^─+ ↑ \d+ more ").expect("a valid pattern"));
static DIM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\x1b\\[([0-9];)*2(;[0-9])*m").expect("a valid pattern"));

/// What a pane showed at one moment.
#[derive(Clone)]
pub struct Screen {
    /// Top to bottom, without colours.
    pub rows: Vec<String>,
    styled: Vec<String>,
    cursor_column: usize,
}

#[derive(Debug, PartialEq)]
pub enum InputBox {
    Empty,
    /// White space alone, which can be neither stashed nor typed after.
    Blank,
    Draft {
        text: String,
        stashed_before: bool,
    },
}

impl Screen {
    /// `captured` may have its colours.
    pub fn new(captured: &str, cursor_column: usize) -> Self {
        let styled: Vec<String> = captured.lines().map(str::to_owned).collect();
        let rows = styled.iter().map(|row| STYLE.replace_all(row, "").into_owned()).collect();
        Self { rows, styled, cursor_column }
    }

    /// The error says why nothing may be typed into it.
    pub fn input_box(&self) -> Result<InputBox, &'static str> {
        let found =
            self.find_box().ok_or("its input box is not on screen; close the dialog or view that is open")?;
        if found.is_shell {
            return Err("its input box is in shell mode, where text would run as a command");
        }
        if self.rows[found.rows.end..].iter().any(|row| is_unchosen_main(row)) {
            return Err("it shows one of its agents, who would get the keys; go back to `main` there");
        }
        let at_start = self.cursor_column == FIRST_COLUMN && (found.rows.len() == 1 || !found.is_closed);
        if at_start && (found.text.is_empty() || is_placeholder(&self.styled[found.rows.start])) {
            return Ok(InputBox::Empty);
        }
        if found.text.is_empty() {
            return Ok(InputBox::Blank);
        }
        Ok(InputBox::Draft { text: found.text, stashed_before: self.says_near_box(" stashed") })
    }

    pub(crate) fn is_in_shell_mode(&self) -> bool {
        self.find_box().is_some_and(|found| found.is_shell)
    }

    /// Whether the box shows this text and no other words, as far as it has room.
    pub(crate) fn box_holds(&self, typed: &str) -> bool {
        let Some(found) = self.find_box() else { return false };
        let has_text = found.is_shell || matches!(self.input_box(), Ok(InputBox::Draft { .. }));
        if !has_text || found.is_shell != typed.starts_with('!') {
            return false;
        }
        let shown = essence(&found.text);
        let wanted = essence(if found.is_shell { &typed[1..] } else { typed });
        if found.is_scrolled {
            return wanted.ends_with(&shown);
        }
        // A command with no arguments is followed by a hint at them.
        let is_bare_command = typed.starts_with('/') && !typed.trim_end().contains(' ');
        shown == wanted
            || (is_bare_command
                && shown.starts_with(&wanted)
                && self.cursor_column == FIRST_COLUMN + typed.len())
    }

    /// Whether the notices just above the box hold these words.
    pub(crate) fn says_near_box(&self, words: &str) -> bool {
        let Some(found) = self.find_box() else { return false };
        self.rows[found.rows.start.saturating_sub(3)..found.rows.start].iter().any(|row| row.contains(words))
    }

    /// Whether the hints below the box hold these words, or else the last rows of a dialog.
    pub(crate) fn says_at_bottom(&self, words: &str) -> bool {
        let below_box = self.find_box().map_or(0, |found| found.rows.end);
        // A wide terminal can have a panel of changed files on the right, behind a bar.
        let left_of_panel = self.rows[below_box..].iter().filter_map(|row| row.split('│').next());
        let filled = left_of_panel.rev().filter(|row| !row.trim().is_empty());
        filled.take(if below_box == 0 { DIALOG_END_ROWS } else { usize::MAX }).any(|row| row.contains(words))
    }

    /// The hint is hidden while the box holds a draft.
    pub(crate) fn shows_a_turn(&self) -> bool {
        self.says_at_bottom("esc to interrupt")
    }

    fn find_box(&self) -> Option<FoundBox> {
        let is_marked = |row: &String| row.starts_with(PROMPT) || row.starts_with(SHELL_PROMPT);
        let scrolled_rule = self.rows.iter().rposition(|row| SCROLLED.is_match(row));
        let first = self.rows.iter().rposition(is_marked).or(scrolled_rule.map(|rule| rule + 1))?;
        let first_row = self.rows.get(first)?;
        let later = self.rows[first + 1..].iter().take_while(|row| !row.starts_with('─')).count();
        let rows = first..first + 1 + later;
        let text: String = self.rows[rows.clone()].join("\n").chars().skip(FIRST_COLUMN).collect();
        Some(FoundBox {
            text: text.trim().to_owned(),
            is_shell: first_row.starts_with(SHELL_PROMPT),
            is_scrolled: scrolled_rule.is_some_and(|rule| rule + 1 == first),
            is_closed: rows.end < self.rows.len(),
            rows,
        })
    }
}

struct FoundBox {
    rows: Range<usize>,
    text: String,
    is_shell: bool,
    /// It is too small for its text, whose start is out of sight.
    is_scrolled: bool,
    /// The rule below it is on screen.
    is_closed: bool,
}

/// In the list of agents below the box, a filled circle marks the one that is shown.
fn is_unchosen_main(row: &str) -> bool {
    row.trim_start_matches(['❯', ' ']).split_whitespace().take(2).eq(["◯", "main"])
}

/// An empty box may show a hint, which is dim from the character after the cursor on.
fn is_placeholder(styled_row: &str) -> bool {
    let before_dim = DIM.find(styled_row).map(|dim| STYLE.replace_all(&styled_row[..dim.start()], ""));
    before_dim.is_some_and(|visible| visible.chars().count() <= FIRST_COLUMN + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(above: &str, rows: &str, cursor: usize) -> Result<InputBox, &'static str> {
        Screen::new(&format!("❯ an old prompt\n{above}\n────\n{rows}\n\x1b[38;5;2m────\n  mode"), cursor)
            .input_box()
    }

    #[test]
    fn tells_a_hint_from_a_draft() {
        let draft = |text: &str, stashed_before| Ok(InputBox::Draft { text: text.into(), stashed_before });
        assert_eq!(find("", "❯\u{a0}\x1b[7m", 2), Ok(InputBox::Empty));
        assert_eq!(find("", "❯\u{a0}\x1b[7mP\x1b[0;2mress up", 2), Ok(InputBox::Empty));
        assert_eq!(find("", "❯\u{a0}\x1b[7mP\x1b[0m\x1b[38;5;2mress up", 2), draft("Press up", false));
        assert_eq!(find("", "❯\u{a0}\n  second", 8), draft("second", false));
        assert_eq!(find("draft stashed", "❯\u{a0}more", 6), draft("more", true));
        assert_eq!(find("", "❯\u{a0}  ", 4), Ok(InputBox::Blank));
        assert!(find("", "❯\u{a0}\n────\n❯ ◯ main\n  ● Explore", 2).unwrap_err().contains("agents"));
        assert!(find("", "!\u{a0}", 2).unwrap_err().contains("shell mode"));
        assert!(find("", " ❯ 1. Yes", 0).unwrap_err().contains("not on screen"));
    }

    #[test]
    fn knows_the_text_in_a_box_that_wraps_scrolls_or_hints() {
        let holds = |rows: &str, cursor, typed| {
            Screen::new(&format!("{rows}\n────\n  mode"), cursor).box_holds(typed)
        };
        assert!(holds("────\n❯\u{a0}dé\n  jà 🧾", 8, "de\u{301}ja\u{300}\t🧾 "));
        assert!(holds("─── ↑ 7 more ───\n  two\n  three", 8, "one\ntwo\nthree "));
        assert!(holds("────\n❯\u{a0}/clear  [name]", 9, "/clear "));
        assert!(holds("────\n!\u{a0}ls", 5, "!ls "));
        assert!(!holds("────\n!\u{a0}ls", 5, " !ls "));
        assert!(!holds("────\n❯\u{a0}/clear all", 12, "/clear "));
        assert!(!holds("────\n❯\u{a0}draft two", 11, "two "));
        assert!(!holds("────\n❯\u{a0}", 2, "🧾 "));
    }
}
