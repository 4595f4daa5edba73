//! Reads a stretch of a transcript as records: parsed on every core, visited in file order.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt};

use ccmsg_protocol::limits::RECORD_BYTES;
use rayon::prelude::*;

use super::{Kind, Record};
use crate::{
    transcript::lines::next_line_start,
    work::{Cancel, PIECE_POOL},
};

/// Small enough to stay in a core's cache between being read and being parsed.
const PIECE: u64 = 256 << 10;
/// Pieces held at once. This and the longest line bound a scan's memory.
const WAVE: usize = 16;

/// Less than this is read on the caller's own thread.
const PARALLEL_FROM: u64 = 32 << 20;

/// Visits the records of the lines that begin in `range`, which must end on a line's end.
/// Damaged and oversize lines are passed over.
pub(crate) fn scan(
    file: &File,
    range: Range<u64>,
    cancel: &Cancel,
    mut visit: impl FnMut(&Record<'_>) + Send,
) -> io::Result<()> {
    if range.end - range.start < PARALLEL_FROM {
        let mut buffer = Vec::new();
        for start in range.clone().step_by(PIECE as usize) {
            cancel.check()?;
            read_piece(file, start..range.end.min(start + PIECE), range.end, &mut buffer)?
                .iter()
                .for_each(&mut visit);
        }
        return Ok(());
    }
    PIECE_POOL.install(|| {
        let mut buffers = vec![Vec::new(); WAVE];
        for wave_start in range.clone().step_by(PIECE as usize * WAVE) {
            cancel.check()?;
            let pieces = buffers.par_iter_mut().enumerate().map(|(index, buffer)| {
                let start = wave_start + index as u64 * PIECE;
                read_piece(file, start..range.end.min(start + PIECE), range.end, buffer)
            });
            pieces.collect::<io::Result<Vec<_>>>()?.iter().flatten().for_each(&mut visit);
            buffers
                .iter_mut()
                .filter(|buffer| buffer.len() as u64 > 4 * PIECE)
                .for_each(|buffer| *buffer = Vec::new());
        }
        Ok(())
    })
}

fn read_piece<'a>(
    file: &File,
    piece: Range<u64>,
    limit: u64,
    buffer: &'a mut Vec<u8>,
) -> io::Result<Vec<Record<'a>>> {
    let Some(start) = next_line_start(file, piece.start..piece.end)?.filter(|start| *start < piece.end)
    else {
        return Ok(Vec::new());
    };
    let end = next_line_start(file, piece.end..limit)?.unwrap_or(limit);
    // A last line that is cut off here has no newline, and so is left out below.
    let len = (if end - piece.end > RECORD_BYTES { piece.end } else { end } - start) as usize;
    if buffer.len() < len {
        *buffer = vec![0; len + len / 8];
    }
    file.read_exact_at(&mut buffer[..len], start)?;
    let bytes = &buffer[..len];

    let mut records = Vec::with_capacity(128);
    let mut line_start = 0;
    for newline in memchr::memchr_iter(b'\n', bytes) {
        if (newline - line_start) as u64 <= RECORD_BYTES
            && let Some(mut record) = Record::parse(&bytes[line_start..newline])
            && (record.kind != Kind::Other
                || record.uuid.exists()
                || record.timestamp.exists()
                || record.cwd.exists())
        {
            record.offset = start + line_start as u64;
            records.push(record);
        }
        line_start = newline + 1;
    }
    Ok(records)
}
