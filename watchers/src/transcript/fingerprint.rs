//! Tells cheaply, by a file's stamp and both its ends, that it was truncated or replaced.

use std::{io, thread, time::Duration};

use serde::{Deserialize, Serialize};

use super::lines::last_line_end;
use crate::source::{Source, Stamp};

/// How much is hashed at each end of the complete lines.
const WINDOW: u64 = 4096;
/// An unfinished line is searched again only this far back, so a huge one costs linear time.
const TORN_TAIL: u64 = 1 << 20;

/// A file as it was at one moment. The default is a file that does not exist yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) stamp: Stamp,
    /// The end of the last complete line.
    pub(crate) end: u64,
    head: u32,
    tail: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    /// It is as it was, or has grown.
    Continued,
    /// The size and both ends are the same, but something was done to the file.
    Touched,
    Replaced,
}

impl Fingerprint {
    /// The file as it is now, and how that relates to this.
    pub(crate) fn update(&self, source: &Source) -> io::Result<(Self, Change)> {
        let mut stamp = source.stamp();
        if stamp == self.stamp {
            return Ok((*self, Change::Continued));
        }
        let same_file = stamp.inode == self.stamp.inode;
        // A write sets the times before the size, so this may be an append caught half way.
        for attempt in 0..9 {
            if same_file && stamp.len == self.stamp.len && stamp.modified != self.stamp.modified {
                thread::sleep(Duration::from_micros(50 << attempt));
                stamp = source.refreshed()?.stamp();
            }
        }
        if same_file && stamp.len >= self.end {
            let searched = self.end.max(self.stamp.len.min(stamp.len).saturating_sub(TORN_TAIL));
            let now = Self::ending_at(
                source,
                stamp,
                last_line_end(source, searched..stamp.len)?.unwrap_or(self.end),
            )?;
            // Checked second, so that a replacement during the line above cannot go unseen.
            let head = if self.end >= WINDOW { now.head } else { source.checksum(0..self.end, 0)? };
            if (head, Self::tail(source, self.end)?) == (self.head, self.tail) {
                let touched = stamp.len == self.stamp.len && now.end == self.end && self.end > 0;
                return Ok((now, if touched { Change::Touched } else { Change::Continued }));
            }
        }
        let now = Self::ending_at(source, stamp, last_line_end(source, 0..stamp.len)?.unwrap_or(0))?;
        Ok((now, if self.end == 0 { Change::Continued } else { Change::Replaced }))
    }

    fn ending_at(source: &Source, stamp: Stamp, end: u64) -> io::Result<Self> {
        let head = source.checksum(0..end.min(WINDOW), 0)?;
        Ok(Self { stamp, end, head, tail: Self::tail(source, end)? })
    }

    fn tail(source: &Source, end: u64) -> io::Result<u32> {
        source.checksum(end.saturating_sub(WINDOW)..end, 0)
    }
}
