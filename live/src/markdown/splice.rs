//! Puts new text between untouched bytes, then parses again to prove that nothing else changed.

use std::{borrow::Cow, ops::Range};

use super::{Document, blocks::whole_lines};
use crate::hunk::Hunk;

/// One change to a document. An index names a block as it was before any of the changes.
#[derive(Clone, Copy, Debug)]
pub enum Edit<'a> {
    /// Blank text deletes the block.
    Replace(usize, &'a str),
    /// Inserts above the block.
    InsertBefore(usize, &'a str),
    /// Inserts below the block.
    InsertAfter(usize, &'a str),
    /// Inserts at the top, below any front matter.
    Prepend(&'a str),
    /// Inserts at the bottom.
    Append(&'a str),
}

/// A document after its edits.
#[derive(Debug)]
pub struct Spliced {
    /// The new text.
    pub text: String,
    /// How it differs from the old. Each hunk holds whole blocks and blank lines only.
    pub hunks: Vec<Hunk>,
}

/// Why edits cannot be made.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// An index is past the last block.
    #[error("there is no such block")]
    NoSuchBlock,
    /// Two edits replace the same block.
    #[error("one block is replaced or deleted twice")]
    ReplacedTwice,
    /// Blank lines do not keep the result apart from what surrounds it.
    #[error(
        "it would merge with a neighbouring block or the front matter; look for an unclosed fence, formula \
         or HTML tag, a list next to a list with the same marker, or indented text below a list"
    )]
    Merges,
}

/// A block that stays, or a stretch of new text.
struct Piece<'a> {
    text: Cow<'a, str>,
    /// The block whose place it has.
    place: Option<usize>,
    is_new: bool,
}

impl Piece<'_> {
    fn kept(&self) -> Option<usize> {
        self.place.filter(|_| !self.is_new)
    }
}

/// Which gaps beside a change are widened to a blank line.
#[derive(Clone, Copy)]
struct Widen {
    above: bool,
    below: bool,
}

impl<'a> Document<'a> {
    /// Makes all the edits or none.
    ///
    /// New text takes the document's line ends and loses its outer blank lines; otherwise it lands
    /// verbatim. A blank line is added beside it only where it would merge with a neighbour.
    pub fn splice(&self, edits: &[Edit<'a>]) -> Result<Spliced, Refusal> {
        let newline = self.newline();
        let pieces = self.pieces(edits, newline)?;
        for (above, below) in [(false, false), (false, true), (true, false), (true, true)] {
            let (text, ranges) = self.join(&pieces, Widen { above, below }, newline);
            if self.survives(&Document::parse(&text), &pieces, &ranges) {
                return Ok(Spliced { hunks: self.hunks(&text, &pieces, &ranges), text });
            }
        }
        Err(Refusal::Merges)
    }

    fn newline(&self) -> &'static str {
        match self.text.split_once('\n') {
            Some((line, _)) if line.ends_with('\r') => "\r\n",
            _ => "\n",
        }
    }

    fn pieces(&self, edits: &[Edit<'a>], newline: &str) -> Result<Vec<Piece<'a>>, Refusal> {
        let count = self.blocks.len();
        let existing = |index: usize| (index < count).then_some(index).ok_or(Refusal::NoSuchBlock);
        let mut replacements = vec![None; count];
        // Each has the index of the block below it, then a rank among those that share the gap.
        let mut insertions = Vec::new();
        for &edit in edits {
            match edit {
                Edit::Replace(index, text) => {
                    if replacements[existing(index)?].replace(text).is_some() {
                        return Err(Refusal::ReplacedTwice);
                    }
                }
                Edit::Prepend(text) => insertions.push((0, 0, text)),
                Edit::InsertAfter(index, text) => insertions.push((existing(index)? + 1, 1, text)),
                Edit::InsertBefore(index, text) => insertions.push((existing(index)?, 2, text)),
                Edit::Append(text) => insertions.push((count, 3, text)),
            }
        }
        insertions.sort_by_key(|&(gap, rank, _)| (gap, rank));

        let new_piece = |text: &str, place| {
            let lines: Vec<&str> = text[whole_lines(text, 0..text.len())?].lines().collect();
            Some(Piece { text: lines.join(newline).into(), place, is_new: true })
        };
        let mut insertions = insertions.into_iter().peekable();
        let mut pieces = Vec::with_capacity(count + edits.len());
        for (index, replacement) in replacements.into_iter().enumerate() {
            while let Some((.., text)) = insertions.next_if(|&(gap, ..)| gap == index) {
                pieces.extend(new_piece(text, None));
            }
            let source = self.source(index);
            pieces.extend(match replacement {
                Some(text) if text != source => new_piece(text, Some(index)),
                _ => Some(Piece { text: source.into(), place: Some(index), is_new: false }),
            });
        }
        pieces.extend(insertions.filter_map(|(.., text)| new_piece(text, None)));
        Ok(pieces)
    }

    /// The blank text above a block or, one past the last, at the end.
    fn gap(&self, index: usize) -> &'a str {
        let start = index.checked_sub(1).map_or(self.front_matter.end, |above| self.blocks[above].range.end);
        &self.text[start..self.blocks.get(index).map_or(self.text.len(), |block| block.range.start)]
    }

    /// The new text, and where each piece is in it.
    fn join(&self, pieces: &[Piece], widen: Widen, newline: &str) -> (String, Vec<Range<usize>>) {
        let blank_line = newline.repeat(2);
        let mut text = self.text[..self.front_matter.end].to_owned();
        let mut ranges = Vec::with_capacity(pieces.len());
        let mut previous: Option<&Piece> = None;
        for piece in pieces {
            match (previous, piece.place) {
                (None, _) if !self.blocks.is_empty() => text += self.gap(0),
                (None, _) if self.front_matter.is_empty() => {}
                (Some(previous), Some(index @ 1..)) => {
                    let gap = self.gap(index);
                    let follows_change = previous.kept() != Some(index - 1);
                    let extra = if gap.matches('\n').count() < 2 { newline } else { "" };
                    text.extend(match piece.is_new {
                        true if widen.above => [gap, extra],
                        false if widen.below && follows_change => [extra, gap],
                        _ => [gap, ""],
                    });
                }
                _ => text += &blank_line,
            }
            ranges.push(text.len()..text.len() + piece.text.len());
            text += &piece.text;
            previous = Some(piece);
        }
        let end = self.gap(self.blocks.len());
        if self.blocks.is_empty() && !pieces.is_empty() && !end.starts_with(newline) {
            text += newline;
        }
        (text + end, ranges)
    }

    /// Whether each kept block is still that block, and each new piece is made of whole blocks.
    fn survives(&self, new: &Document, pieces: &[Piece], ranges: &[Range<usize>]) -> bool {
        let mut rest = &new.blocks[..];
        let stands_alone = |(piece, range): (&Piece, &Range<usize>)| {
            let inside;
            (inside, rest) =
                rest.split_at(rest.iter().take_while(|block| block.range.start < range.end).count());
            let (Some(first), Some(last)) = (inside.first(), inside.last()) else { return false };
            *range == (first.range.start..last.range.end)
                && piece.kept().is_none_or(|index| inside.len() == 1 && first.kind == self.blocks[index].kind)
        };
        new.front_matter == self.front_matter && pieces.iter().zip(ranges).all(stands_alone)
    }

    /// Compares what lies between the kept blocks.
    fn hunks(&self, new: &str, pieces: &[Piece], ranges: &[Range<usize>]) -> Vec<Hunk> {
        let kept = pieces.iter().zip(ranges).filter_map(|(piece, range)| {
            piece.kept().map(|index| (self.blocks[index].range.clone(), range.clone()))
        });
        let ends = (self.text.len()..self.text.len(), new.len()..new.len());
        let (mut old_start, mut new_start) = (self.front_matter.end, self.front_matter.end);
        let mut hunks = Vec::new();
        for (old_block, new_block) in kept.chain([ends]) {
            let (before, after) = (&self.text[old_start..old_block.start], &new[new_start..new_block.start]);
            if before != after {
                hunks.push(Hunk::narrowed(old_start, before, after, |c| matches!(c, '\r' | '\n')));
            }
            (old_start, new_start) = (old_block.end, new_block.end);
        }
        hunks
    }
}
