//! Reads a stretch of a transcript, a piece at a time, as lines or as records.

use std::{
    cell::Cell,
    io,
    ops::{ControlFlow, Range},
};

use ccmsg_protocol::limits::RECORD_BYTES;
use crc32fast::Hasher;

use super::{Kind, Record, Skip, ring};
use crate::{
    digest::Digest,
    huge::{HUGE_BYTES, Turn},
    source::Source,
    work::Cancel,
};

/// Small enough to stay in a core's cache between being read and being parsed.
pub(super) const PIECE: u64 = 256 << 10;
/// Less than this is read on the caller's own thread.
const PARALLEL_FROM: u64 = 16 << 20;

thread_local! {
    /// Fresh memory for each of thousands of small files would cost more than reading them.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// Applies the records of the lines that begin in `range`, which must end on a line's end.
/// Damaged and oversize lines are passed over.
pub(crate) fn scan(
    source: &Source,
    range: Range<u64>,
    cancel: &Cancel,
    digest: &mut impl Digest,
) -> io::Result<()> {
    scan_with_checksum(source, range, 0, cancel, digest).map(drop)
}

/// As [`scan`], and continues the CRC-32 `so_far` over the range on the way.
pub(crate) fn scan_with_checksum(
    source: &Source,
    range: Range<u64>,
    so_far: u32,
    cancel: &Cancel,
    digest: &mut impl Digest,
) -> io::Result<u32> {
    if range.end - range.start >= PARALLEL_FROM {
        return ring::scan(source, range, so_far, cancel, digest);
    }
    let mut checksum = Hasher::new_with_initial(so_far);
    for_each_piece(source, range, cancel, |piece| {
        checksum.update(piece.read);
        piece.apply_to(digest);
        ControlFlow::Continue(())
    })?;
    Ok(checksum.finalize())
}

/// Some lines of a transcript, raw.
pub(crate) struct Piece<'a> {
    /// Where the first of them begins.
    pub(crate) offset: u64,
    /// Whole lines. An oversize last line is cut off, and so has no newline.
    pub(crate) lines: &'a [u8],
    /// The lines, after the end of any line that began before the piece.
    read: &'a [u8],
}

impl Piece<'_> {
    pub(super) fn apply_to(&self, digest: &mut impl Digest) {
        for record in &parse_lines(self.lines, self.offset, digest.skips()) {
            digest.apply(record);
        }
    }

    /// Without what lies past [`PIECE`] bytes, which another thread reads as the next piece.
    pub(super) fn own_bytes(&self) -> &[u8] {
        &self.read[..self.read.len().min(PIECE as usize)]
    }
}

/// Shows the lines that begin in `range`, which must end on a line's end, a piece at a time.
pub(crate) fn for_each_piece(
    source: &Source,
    range: Range<u64>,
    cancel: &Cancel,
    mut look: impl FnMut(&Piece<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut buffer = SPARE.take();
    let mut start = range.start;
    while start < range.end {
        cancel.check()?;
        let flow = with_piece(source, start, range.end, &mut buffer, |piece| {
            start += piece.read.len() as u64;
            look(piece)
        })?;
        if flow.is_break() {
            break;
        }
    }
    shed(&mut buffer);
    SPARE.set(buffer);
    Ok(())
}

/// Frees a buffer that a long line made larger than is worth keeping.
pub(super) fn shed(buffer: &mut Vec<u8>) {
    if buffer.len() as u64 > 4 * PIECE {
        *buffer = Vec::new();
    }
}

/// Lends the piece at `start`, whatever the length of its last line.
pub(super) fn with_piece<T>(
    source: &Source,
    start: u64,
    limit: u64,
    buffer: &mut Vec<u8>,
    look: impl FnOnce(&Piece<'_>) -> T,
) -> io::Result<T> {
    if let Some(piece) = read_piece(source, start, limit, HUGE_BYTES, buffer)? {
        return Ok(look(&piece));
    }
    *buffer = Vec::new();
    let _turn = Turn::take()?;
    // Reserved whole, since growing by doubling could take twice as much.
    let mut buffer = Vec::with_capacity((limit - start).min(RECORD_BYTES + 2 * PIECE) as usize + 1);
    let piece = read_piece(source, start, limit, u64::MAX, &mut buffer)?;
    Ok(look(&piece.expect("no line is longer than that")))
}

/// The lines that begin in the [`PIECE`] bytes at `start`. `None` if the last runs on for more than `longest`.
pub(super) fn read_piece<'a>(
    source: &Source,
    start: u64,
    limit: u64,
    longest: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Option<Piece<'a>>> {
    // From the byte before, which tells whether a line begins at `start`.
    let (from, piece_end) = (start.saturating_sub(1), limit.min(start + PIECE));
    let mut read = |range: Range<u64>| {
        let place = (range.start - from) as usize..(range.end - from) as usize;
        buffer.resize(buffer.len().max(place.end), 0);
        source.read_exact_at(&mut buffer[place.clone()], range.start)?;
        Ok::<_, io::Error>(
            memchr::memchr(b'\n', &buffer[place]).map(|newline| range.start + newline as u64 + 1),
        )
    };
    let after_newline = read(from..piece_end)?;
    let Some(first) = (if start == 0 { Some(0) } else { after_newline }).filter(|first| *first < piece_end)
    else {
        let read = &buffer[(start - from) as usize..(piece_end - from) as usize];
        return Ok(Some(Piece { offset: piece_end, lines: &[], read }));
    };
    let mut end = piece_end - 1;
    while end < limit.min(piece_end + RECORD_BYTES) {
        if end.saturating_sub(piece_end) > longest {
            return Ok(None);
        }
        let step = end..limit.min(end + (end + 1 - piece_end).clamp(8 << 10, PIECE));
        end = step.end;
        if let Some(line_end) = read(step)? {
            end = line_end;
            break;
        }
    }
    let read = &buffer[(start - from) as usize..(end - from) as usize];
    Ok(Some(Piece { offset: first, lines: &read[(first - start) as usize..], read }))
}

/// The records of the complete lines in `bytes`, which begin at `offset` in their file.
pub(super) fn parse_lines(bytes: &[u8], offset: u64, skip: Skip) -> Vec<Record<'_>> {
    let mut records = Vec::with_capacity(64);
    // Backwards, since the last reply names the model in use even if it is silent.
    let mut skip_here = skip.min(Skip::ToolResults);
    let mut boundaries = memchr::memrchr_iter(b'\n', bytes).peekable();
    while let Some(end) = boundaries.next() {
        let start = boundaries.peek().map_or(0, |newline| newline + 1);
        if (end - start) as u64 <= RECORD_BYTES
            && let Some(mut record) = Record::parse_unless(&bytes[start..end], skip_here)
            && (record.kind != Kind::Other
                || record.uuid.exists()
                || record.timestamp.exists()
                || record.cwd.exists())
        {
            if skip_here != skip && record.is_real_reply() && !record.sidechain {
                skip_here = skip;
            }
            record.offset = offset + start as u64;
            records.push(record);
        }
    }
    records.reverse();
    records
}
