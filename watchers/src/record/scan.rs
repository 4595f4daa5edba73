//! Reads a stretch of a transcript as records: a large one is parsed on every core, and always
//! applied in file order.

use std::{
    cell::Cell,
    io,
    ops::{ControlFlow, Range},
};

use ccmsg_protocol::limits::RECORD_BYTES;
use crc32fast::Hasher;
use rayon::prelude::*;

use super::{Kind, Record, Skip};
use crate::{
    digest::Digest,
    huge::{HUGE_BYTES, Turn},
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
    let mut checksum = Hasher::new_with_initial(so_far);
    if range.end - range.start >= PARALLEL_FROM {
        PIECE_POOL.install(|| scan_in_waves(source, range, cancel, digest, &mut checksum))?;
    } else {
        for_each_piece(source, range, cancel, |piece| {
            checksum.update(piece.read);
            piece.apply_to(digest);
            ControlFlow::Continue(())
        })?;
    }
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
    fn apply_to(&self, digest: &mut impl Digest) {
        for record in &parse_lines(self.lines, self.offset, digest.skips()) {
            digest.apply(record);
        }
    }

    /// Without what lies past [`PIECE`] bytes, which the next piece of a wave reads too.
    fn own_bytes(&self) -> &[u8] {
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

fn scan_in_waves(
    source: &Source,
    range: Range<u64>,
    cancel: &Cancel,
    digest: &mut impl Digest,
    checksum: &mut Hasher,
) -> io::Result<()> {
    let mut buffers = vec![Vec::new(); WAVE];
    for wave_start in range.clone().step_by(PIECE as usize * WAVE) {
        cancel.check()?;
        let skip = digest.skips();
        let starts = (wave_start..range.end).step_by(PIECE as usize);
        let wave: Vec<_> = buffers.iter_mut().zip(starts.clone()).collect();
        let parsed = wave.into_par_iter().map(|(buffer, start)| {
            let Some(piece) = read_piece(source, start, range.end, HUGE_BYTES, buffer)? else {
                return Ok(None);
            };
            let mut checksum = Hasher::new();
            checksum.update(piece.own_bytes());
            Ok(Some((parse_lines(piece.lines, piece.offset, skip), checksum)))
        });
        for (start, parsed) in starts.zip(parsed.collect::<io::Result<Vec<_>>>()?) {
            match parsed {
                Some((records, piece_checksum)) => {
                    checksum.combine(&piece_checksum);
                    records.iter().for_each(|record| digest.apply(record));
                }
                // A huge line waits for its turn here, where that holds up no other piece.
                None => with_piece(source, start, range.end, &mut Vec::new(), |piece| {
                    checksum.update(piece.own_bytes());
                    piece.apply_to(digest);
                })?,
            }
        }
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

/// Lends the piece at `start`, whatever the length of its last line.
fn with_piece<T>(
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
fn read_piece<'a>(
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
