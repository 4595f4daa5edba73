//! Reads a stretch of a transcript as records: a large one is parsed on every core, and always
//! applied in file order.

use std::{cell::Cell, io, ops::Range};

use ccmsg_protocol::limits::RECORD_BYTES;
use rayon::prelude::*;

use super::{Kind, Record, Skip};
use crate::{
    digest::Digest,
    source::Source,
    work::{Cancel, PIECE_POOL},
};

/// Small enough to stay in a core's cache between being read and being parsed.
const PIECE: u64 = 256 << 10;
/// Pieces held at once. This and the longest line bound a scan's memory.
const WAVE: usize = 16;
/// Less than this is read on the caller's own thread.
const PARALLEL_FROM: u64 = 96 << 20;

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
    if range.end - range.start >= PARALLEL_FROM {
        return PIECE_POOL.install(|| scan_in_waves(source, range, cancel, digest));
    }
    let (mut buffer, mut start) = (SPARE.take(), range.start);
    while start < range.end {
        cancel.check()?;
        let (offset, bytes) = read_lines(source, start, range.end, &mut buffer)?;
        parse_lines(bytes, offset, digest.skips()).iter().for_each(|record| digest.apply(record));
        start = offset + bytes.len() as u64;
    }
    shed(&mut buffer);
    SPARE.set(buffer);
    Ok(())
}

fn scan_in_waves(
    source: &Source,
    range: Range<u64>,
    cancel: &Cancel,
    digest: &mut impl Digest,
) -> io::Result<()> {
    let mut buffers = vec![Vec::new(); WAVE];
    for wave_start in range.clone().step_by(PIECE as usize * WAVE) {
        cancel.check()?;
        let (starts, skip) = ((wave_start..range.end).step_by(PIECE as usize), digest.skips());
        let pieces =
            buffers.iter_mut().zip(starts).collect::<Vec<_>>().into_par_iter().map(|(buffer, start)| {
                read_lines(source, start, range.end, buffer)
                    .map(|(offset, bytes)| parse_lines(bytes, offset, skip))
            });
        pieces.collect::<io::Result<Vec<_>>>()?.iter().flatten().for_each(|record| digest.apply(record));
        buffers.iter_mut().for_each(shed);
    }
    Ok(())
}

/// Frees a buffer that a long line made larger than is worth keeping.
fn shed(buffer: &mut Vec<u8>) {
    if buffer.len() as u64 > 4 * PIECE {
        *buffer = Vec::new();
    }
}

/// The lines that begin in the piece at `start`, and the offset of the first. An oversize last line
/// is cut off, and so has no newline.
fn read_lines<'a>(
    source: &Source,
    start: u64,
    limit: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<(u64, &'a [u8])> {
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
        return Ok((piece_end, &[]));
    };
    let mut end = piece_end - 1;
    while end < limit.min(piece_end + RECORD_BYTES) {
        let step = end..limit.min(end + (end + 1 - piece_end).clamp(8 << 10, PIECE));
        end = step.end;
        if let Some(line_end) = read(step)? {
            end = line_end;
            break;
        }
    }
    Ok((first, &buffer[(first - from) as usize..(end - from) as usize]))
}

/// The records of the complete lines in `bytes`, which begin at `offset` in their file.
fn parse_lines(bytes: &[u8], offset: u64, skip: Skip) -> Vec<Record<'_>> {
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
