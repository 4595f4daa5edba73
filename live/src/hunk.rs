//! Differences between two texts. Edits are stored as these, so that the database grows with what
//! changed and not with the document.

use std::time::Instant;

use similar::{
    DiffTag,
    algorithms::{Capture, Compact, Replace, myers},
};

use crate::limits;

/// One changed stretch of a text. In a list, hunks are in order and do not overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    /// The byte offset of `before` in the old text.
    pub at: usize,
    /// What stood there.
    pub before: String,
    /// What stands there now.
    pub after: String,
}

impl Hunk {
    /// Leaves out the characters at either end that both texts share and that `may_drop` allows.
    pub(crate) fn narrowed(at: usize, before: &str, after: &str, may_drop: fn(char) -> bool) -> Self {
        let shared = |(old, new): (char, char)| (old == new && may_drop(old)).then(|| old.len_utf8());
        let head: usize = before.chars().zip(after.chars()).map_while(shared).sum();
        let (before, after) = (&before[head..], &after[head..]);
        let tail: usize = before.chars().rev().zip(after.chars().rev()).map_while(shared).sum();
        Self {
            at: at + head,
            before: before[..before.len() - tail].into(),
            after: after[..after.len() - tail].into(),
        }
    }
}

/// The new text, or `None` if the hunks do not fit this old one.
pub fn apply(old: &str, hunks: &[Hunk]) -> Option<String> {
    let mut new = String::with_capacity(old.len());
    let mut done = 0;
    for hunk in hunks {
        new += old.get(done..hunk.at)?;
        new += &hunk.after;
        done = hunk.at + hunk.before.len();
        if old.get(hunk.at..done)? != hunk.before {
            return None;
        }
    }
    Some(new + &old[done..])
}

/// The hunks that lead from the new text back to the old.
pub fn invert(hunks: &[Hunk]) -> Vec<Hunk> {
    let (mut added, mut removed) = (0, 0);
    let invert_one = |hunk: &Hunk| {
        let at = hunk.at + added - removed;
        added += hunk.after.len();
        removed += hunk.before.len();
        Hunk { at, before: hunk.after.clone(), after: hunk.before.clone() }
    };
    hunks.iter().map(invert_one).collect()
}

/// Compares two texts line by line.
pub fn between(old: &str, new: &str) -> Vec<Hunk> {
    let (old_lines, new_lines) = (pieces(old), pieces(new));
    let deadline = Instant::now() + limits::DIFF_TIME;
    // The library's shortcuts would compile all six of its algorithms into the program.
    let mut steps = Compact::new(Replace::new(Capture::new()), &old_lines[..], &new_lines[..]);
    let Ok(()) = myers::diff_deadline(
        &mut steps,
        &old_lines[..],
        0..old_lines.len(),
        &new_lines[..],
        0..new_lines.len(),
        Some(deadline),
    );
    let mut hunks = Vec::new();
    let mut at = 0;
    for op in steps.into_inner().into_inner().into_ops() {
        let (tag, removed, added) = op.as_tag_tuple();
        let before = old_lines[removed].concat();
        let start = at;
        at += before.len();
        if tag != DiffTag::Equal {
            hunks.push(Hunk { at: start, before, after: new_lines[added].concat() });
        }
    }
    hunks
}

/// Lines; but a minified file is one huge line, so those are cut at tags and statements too.
fn pieces(text: &str) -> Vec<&str> {
    const LONG_LINE: usize = 1024;
    let ends = |line: &str| if line.len() > LONG_LINE { &['>', ';', '}'][..] } else { &[] };
    text.split_inclusive('\n').flat_map(|line| line.split_inclusive(ends(line))).collect()
}
