//! Old and new text, line by line.

use std::{io, time::Duration};

use anstyle::AnsiColor;
use similar::{Change, ChangeTag, TextDiff};

use crate::output::{block, say, style::*};

/// Past this the diff is coarser, and still correct.
const COMPARE_WITHIN: Duration = Duration::from_secs(2);

/// Every line. A new block takes the file's line ends, so those are no difference.
pub(super) fn of_block(old: &str, new: &str) -> io::Result<()> {
    let [old, new] = [old, new].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
    compare(&old, &new).iter_all_changes().try_for_each(print)
}

/// The changed lines and their surroundings. What cannot be seen in those is said in words.
pub(super) fn of_file(old: &str, new: &str) -> io::Result<()> {
    let differs = |has: fn(&str) -> bool| !old.is_empty() && has(old) != has(new);
    if old == new {
        return say!("{DIM}No change.{DIM:#}");
    }
    if differs(|text| text.starts_with('\u{feff}')) {
        say!("{URGENT}The byte order mark changes.{URGENT:#}")?;
    }
    if differs(|text| text.contains("\r\n")) || differs(|text| text.ends_with('\n')) {
        say!("{URGENT}Line ends change.{URGENT:#}")?;
    }
    let [old, new] = [old, new].map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    for hunk in compare(&old, &new).unified_diff().iter_hunks() {
        say!("{DIM}{}{DIM:#}", hunk.header())?;
        hunk.iter_changes().try_for_each(print)?;
    }
    Ok(())
}

fn compare<'a>(old: &'a str, new: &'a str) -> TextDiff<'a, 'a, str> {
    TextDiff::configure().timeout(COMPARE_WITHIN).diff_lines(old, new)
}

fn print(change: Change<&str>) -> io::Result<()> {
    let style = match change.tag() {
        ChangeTag::Delete => AnsiColor::Red.on_default(),
        ChangeTag::Insert => GOOD,
        ChangeTag::Equal => PLAIN,
    };
    say!("{style}{}{}{style:#}", change.tag(), block(change.value().trim_end_matches('\n')))
}
