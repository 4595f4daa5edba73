//! Parses a large stretch on several cores, and applies it in file order.
//!
//! The threads take the pieces in turn. Each parses its piece, waits for the baton, applies the records
//! while they are still in its core's cache, and passes the baton on. One that fails drops the baton,
//! which ends the others.

use std::{
    io,
    ops::Range,
    panic::resume_unwind,
    sync::mpsc::{Receiver, Sender, channel},
    thread,
};

use crc32fast::Hasher;

use super::{
    Skip,
    scan::{PIECE, parse_lines, read_piece, shed, with_piece},
};
use crate::{digest::Digest, huge::HUGE_BYTES, platform, source::Source, work::Cancel};

/// Applying takes about a quarter of the time and is done by one thread at once, so more would only wait.
const MOST_THREADS: usize = 4;

/// All that has been made of the pieces so far.
struct Baton<'a, D> {
    digest: &'a mut D,
    checksum: &'a mut Hasher,
}

/// One thread of the ring.
struct Runner<'a, D> {
    source: &'a Source,
    cancel: &'a Cancel,
    limit: u64,
    /// As of its last turn. A digest only ever skips more.
    skip: Skip,
    from_previous: Receiver<Baton<'a, D>>,
    to_next: Sender<Baton<'a, D>>,
}

/// Returns the CRC-32 `so_far`, continued over the range.
pub(super) fn scan<D: Digest>(
    source: &Source,
    range: Range<u64>,
    so_far: u32,
    cancel: &Cancel,
    digest: &mut D,
) -> io::Result<u32> {
    let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let skip = digest.skips();
    let mut checksum = Hasher::new_with_initial(so_far);
    thread::scope(|scope| {
        let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..count).map(|_| channel()).unzip();
        let _ = senders[0].send(Baton { digest, checksum: &mut checksum });
        senders.rotate_left(1);

        let mut threads = Vec::new();
        for (place, (from_previous, to_next)) in receivers.into_iter().zip(senders).enumerate() {
            let runner = Runner { source, cancel, limit: range.end, skip, from_previous, to_next };
            let starts = range.clone().step_by(PIECE as usize).skip(place).step_by(count);
            threads
                .push(thread::Builder::new().name("scan".into()).spawn_scoped(scope, || runner.run(starts))?);
        }
        threads.into_iter().try_for_each(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })?;
    Ok(checksum.finalize())
}

impl<D: Digest> Runner<'_, D> {
    fn run(mut self, starts: impl Iterator<Item = u64>) -> io::Result<()> {
        platform::lower_thread_priority();
        let mut buffer = Vec::new();
        for start in starts {
            self.cancel.check()?;
            shed(&mut buffer);
            let piece = read_piece(self.source, start, self.limit, HUGE_BYTES, &mut buffer)?;
            let parsed = piece.map(|piece| {
                let mut checksum = Hasher::new();
                checksum.update(piece.own_bytes());
                (parse_lines(piece.lines, piece.offset, self.skip), checksum)
            });

            // The thread that dropped it reports why.
            let Ok(baton) = self.from_previous.recv() else { return Ok(()) };
            match parsed {
                Some((records, checksum)) => {
                    baton.checksum.combine(&checksum);
                    records.iter().for_each(|record| baton.digest.apply(record));
                }
                // A huge line is read only now, so that its thread waits for nothing while it holds one.
                None => with_piece(self.source, start, self.limit, &mut Vec::new(), |piece| {
                    baton.checksum.update(piece.own_bytes());
                    piece.apply_to(baton.digest);
                })?,
            }
            self.skip = baton.digest.skips();
            let _ = self.to_next.send(baton);
        }
        Ok(())
    }
}
