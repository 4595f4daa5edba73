//! A dialog with numbered options, read from the screen.
//!
//! A model writes much of what is on screen, and could imitate a dialog. But its text is always
//! indented further than the frame around it, and the real options are the last thing shown.

use std::sync::LazyLock;

use regex::Regex;

use super::panel::left_of_panel;
use crate::pane::Screen;

const FOCUS: char = '❯';
static OPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^( {1,3})([❯ ]) ([1-9])\.(?: |$)(.*)").expect("a valid pattern"));

#[derive(Debug)]
pub struct Dialog {
    /// The rows above the options, from the dialog's title or else from the top of the screen.
    pub(super) body: Vec<String>,
    /// The first has the number 1.
    pub(super) options: Vec<Item>,
    /// The hints below them.
    pub(super) footer: String,
    pub(super) keys: KeyTarget,
}

#[derive(Debug)]
pub(super) struct Item {
    /// With the rows below it, joined by spaces.
    pub(super) label: String,
    pub(super) focused: bool,
    pub(super) ticked: bool,
}

/// Where a key would go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum KeyTarget {
    Options,
    /// To the button below options of which several may be chosen.
    Button,
    /// The input box holds a draft, or did a moment ago.
    InputBox,
}

impl Dialog {
    pub fn on(screen: &Screen) -> Option<Self> {
        let is_input_box = |row: &String| row.starts_with("❯\u{a0}") || row.starts_with("!\u{a0}");
        let input_box = screen.rows.iter().position(is_input_box);
        let rows = left_of_panel(&screen.rows[..input_box.unwrap_or(screen.rows.len())]);
        let first =
            rows.iter().rposition(|row| OPTION.captures(row).is_some_and(|found| &found[3] == "1"))?;
        let (options, on_button, used) = read_options(&rows[first..])?;
        let footer = read_footer(&rows[first + used..])?;

        let focused = options.iter().filter(|option| option.focused).count();
        let keys = match (input_box, focused, on_button) {
            (None, 1, false) if footer.contains("esc to cancel") => KeyTarget::Options,
            (None, 0, true) if footer.contains("esc to cancel") => KeyTarget::Button,
            (Some(_), 0, false) if footer.contains("answer") => KeyTarget::InputBox,
            _ => return None,
        };
        let top =
            rows[..first].iter().rposition(|row| row.starts_with(['─', '▔'])).map_or(0, |rule| rule + 1);
        Some(Self { body: rows[top..first].to_vec(), options, footer, keys })
    }

    pub fn takes_keys(&self) -> bool {
        self.keys != KeyTarget::InputBox
    }

    /// The place of the option that has the focus.
    pub(super) fn focus(&self) -> Option<usize> {
        self.options.iter().position(|option| option.focused)
    }

    /// The place of the one option whose label fits.
    pub(super) fn place_of(&self, fits: impl Fn(&str) -> bool) -> Option<usize> {
        let mut places = (0..self.options.len()).filter(|place| fits(&self.options[*place].label));
        places.next().filter(|_| places.next().is_none())
    }
}

/// The options, whether their button has the focus, and how many rows they take.
fn read_options(rows: &[String]) -> Option<(Vec<Item>, bool, usize)> {
    let margin = OPTION.captures(&rows[0])?[1].len();
    let label_indent = " ".repeat(margin + "> 1. ".len());
    let mut options: Vec<Item> = Vec::new();
    let mut on_button = false;
    let mut used = 0;
    for (place, row) in rows.iter().enumerate() {
        if let Some(found) = OPTION.captures(row) {
            if found[1].len() != margin || found[3] != (options.len() + 1).to_string() {
                return None;
            }
            options.push(Item::new(found[4].trim(), found[2].starts_with(FOCUS)));
        } else if row.trim().is_empty() {
            continue;
        } else if row.starts_with(&label_indent) && !row.ends_with("draft stashed") {
            let label = &mut options.last_mut()?.label;
            label.push(' ');
            label.push_str(row.trim());
        } else if row.trim_start().starts_with(FOCUS) {
            on_button = true;
        } else {
            break;
        }
        used = place + 1;
    }
    Some((options, on_button, used))
}

/// `None` if anything but a closing rule follows the hints.
fn read_footer(rows: &[String]) -> Option<String> {
    let is_rule = |row: &String| row.trim_start().starts_with(['─', '▔', '╌']);
    let hints = rows.iter().take_while(|row| !is_rule(row)).count();
    let is_last = rows.iter().skip(hints + 1).all(|row| row.trim().is_empty());
    let words: Vec<&str> = rows[..hints].iter().flat_map(|row| row.split_whitespace()).collect();
    is_last.then(|| words.join(" ").to_lowercase())
}

impl Item {
    fn new(text: &str, focused: bool) -> Self {
        let ticked = text.strip_prefix("[✔]");
        let label = ticked.or_else(|| text.strip_prefix("[ ]")).unwrap_or(text);
        Self { label: label.trim().to_owned(), focused, ticked: ticked.is_some() }
    }
}
