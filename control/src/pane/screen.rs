//! A captured screen, and Claude Code's input box in it.

use std::sync::LazyLock;

use regex::Regex;

/// Past prompts have a plain space after the mark; only the live box has a no-break one.
const PROMPT: &str = "❯\u{a0}";
const SHELL_PROMPT: &str = "!\u{a0}";
const FIRST_COLUMN: usize = 2;

static STYLE: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x1b\\[[0-9;:]*m").expect("a valid pattern"));
static DIM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("\x1b\\[([0-9];)*2(;[0-9])*m").expect("a valid pattern"));

/// What a pane showed at one moment.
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
        let rows = &self.rows;
        let is_rule = |row: &String| row.starts_with('─');
        let Some(first) =
            rows.iter().rposition(|row| row.starts_with(PROMPT) || row.starts_with(SHELL_PROMPT))
        else {
            return Err("its input box is not on screen; close the dialog or view that is open");
        };
        let Some(first_row) = rows[first].strip_prefix(PROMPT) else {
            return Err("its input box is in shell mode, where text would run as a command");
        };
        let later_rows: Vec<&str> =
            rows[first + 1..].iter().take_while(|row| !is_rule(row)).map(|row| &**row).collect();
        let is_closed = rows.get(first + 1 + later_rows.len()).is_some();
        let text = format!("{first_row}\n{}", later_rows.join("\n")).trim().to_owned();

        let at_start = self.cursor_column == FIRST_COLUMN && (later_rows.is_empty() || !is_closed);
        Ok(match text.is_empty() {
            true if at_start => InputBox::Empty,
            true => InputBox::Blank,
            false if at_start && is_placeholder(&self.styled[first]) => InputBox::Empty,
            false => {
                let stashed_before =
                    rows[first.saturating_sub(3)..first].iter().any(|row| row.contains(" stashed"));
                InputBox::Draft { text, stashed_before }
            }
        })
    }
}

impl InputBox {
    /// Whether the box shows this command and no other words. Wrapping, and the way that a terminal
    /// stores symbols, leave only letters and digits to compare.
    pub(crate) fn holds(&self, command: &str) -> bool {
        let letters = |text: &str| text.chars().filter(|it| it.is_alphanumeric()).collect::<String>();
        matches!(self, Self::Draft { text, .. } if text.starts_with('/') && letters(text) == letters(command))
    }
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
        assert!(find("", "!\u{a0}", 2).unwrap_err().contains("shell mode"));
        assert!(find("", " ❯ 1. Yes", 0).unwrap_err().contains("not on screen"));
    }
}
