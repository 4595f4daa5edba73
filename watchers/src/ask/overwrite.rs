//! What a write would do to the file that is there.

use std::{
    io::{self, Read},
    path::Path,
};

use ccmsg_guard::Guard;
use ccmsg_protocol::CallDetail;
use xxhash_rust::xxh3::xxh3_64;

use super::OpenCall;
use crate::{conversation::diff, disk, files::open_file};

const COMPARED_BYTES: u64 = 2 << 20;

/// Brings a write's diff up to date with the file.
pub(super) fn compare(call: &mut OpenCall, guard: &Guard) {
    let CallDetail::Write(write) = &mut call.asked.detail else { return };
    let path = Path::new(&write.path);
    let stamp = disk::stamp(path);
    if stamp.as_ref().is_ok_and(|stamp| *stamp == call.compared) {
        return;
    }
    call.compared = stamp.as_ref().ok().copied().flatten();
    let present = stamp.and_then(|stamp| stamp.map(|stamp| text_of(path, stamp.len, guard)).transpose());
    call.revision = xxh3_64(format!("{present:?}").as_bytes());
    call.asked.caution = present.as_ref().err().map(|why| format!("What it replaces is not shown: {why}."));
    write.diff = present.ok().flatten().map(|old| diff(&old, &write.content));
}

fn text_of(path: &Path, len: u64, guard: &Guard) -> io::Result<String> {
    if len > COMPARED_BYTES {
        return Err(io::Error::other(format!("the file has {len} bytes, too many to compare")));
    }
    let file = open_file(&guard.around_secrets()?, &disk::resolve(path)).map_err(|error| match error {
        ccmsg_guard::Error::Guarded(reason) => io::Error::other(format!("the file {reason}")),
        ccmsg_guard::Error::Io(error) => disk::naming(path, error),
    })?;
    let mut bytes = Vec::new();
    file.take(COMPARED_BYTES).read_to_end(&mut bytes)?;
    String::from_utf8(bytes).map_err(|_| io::Error::other("the file is not text"))
}
