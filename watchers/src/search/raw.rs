//! Search in a transcript itself, with no index: only the lines that a sieve picks are decoded.

use std::{io, ops::ControlFlow};

use memchr::{memchr, memrchr};

use super::sieve::{Encoding, Sieve};
use crate::{
    record::{Piece, Record, Skip, for_each_piece},
    source::Source,
    work::Cancel,
};

/// Shows `look` each record from `offset` on that the sieve does not rule out, and says whether it
/// stopped early.
pub(super) fn each_record(
    source: &Source,
    offset: u64,
    sieve: Option<&Sieve>,
    cancel: &Cancel,
    mut look: impl FnMut(&Record<'_>) -> ControlFlow<()>,
) -> io::Result<bool> {
    let mut flow = ControlFlow::Continue(());
    let read = source.lines_end().and_then(|end| {
        for_each_piece(source, offset.min(end)..end, cancel, |piece| {
            flow = each_in_piece(piece, sieve, &mut look);
            flow
        })
    });
    match read {
        // The file was cut short meanwhile, and all that is left of it has been read.
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        read => read.map(|()| flow.is_break()),
    }
}

fn each_in_piece(
    piece: &Piece<'_>,
    sieve: Option<&Sieve>,
    look: &mut impl FnMut(&Record<'_>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let lines = piece.lines;
    let mut pass = sieve.map(|sieve| sieve.over(lines, Encoding::Json));
    let mut from = 0;
    while let Some(place) = pass.as_mut().map_or(Some(from), |pass| pass.next_from(from)) {
        let start = memrchr(b'\n', &lines[from..place]).map_or(from, |newline| from + newline + 1);
        let Some(end) = memchr(b'\n', &lines[place..]).map(|newline| place + newline) else { break };
        if let Some(mut record) = Record::parse_unless(&lines[start..end], Skip::UnknownTypes) {
            record.offset = piece.offset + start as u64;
            look(&record)?;
        }
        from = end + 1;
    }
    ControlFlow::Continue(())
}
