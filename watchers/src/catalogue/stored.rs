//! The index between runs: one file, disposable as the cache is.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;
use serde::{Deserialize, Serialize};

use super::{Facts, Listed, index::Index, walk};
use crate::{
    digest::Reading,
    disk,
    homes::Homes,
    source::{Stamp, TranscriptId},
};

const FILE: &str = "sessions";
const UNFINISHED: &str = "sessions.partial";
/// Its number rises whenever the layout or the rules of reading facts change.
const FORMAT: &str = concat!("catalogue2 ", env!("CARGO_PKG_VERSION"));

/// One line of the file.
#[derive(Serialize, Deserialize)]
struct Row<F> {
    sid: Sid,
    files: Vec<(PathBuf, Stamp)>,
    facts: F,
}

/// What was stored of these homes, or nothing.
pub(super) fn load(folder: &Path, homes: &Homes) -> Index {
    let _ = fs::remove_file(folder.join(UNFINISHED));
    let mut bytes = Vec::new();
    if let Ok((mut file, _)) = disk::open(&folder.join(FILE)) {
        let _ = io::Read::read_to_end(&mut file, &mut bytes);
    }
    let mut index = Index::default();
    let Some((lines, checksum)) = bytes.split_last_chunk() else { return index };
    let Some(rows) = lines.strip_prefix(FORMAT.as_bytes()) else { return index };
    if crc32fast::hash(lines) != u32::from_le_bytes(*checksum) {
        return index;
    }
    let homes: Vec<Arc<Path>> = homes.paths().iter().map(|home| home.as_path().into()).collect();
    for row in
        serde_json::Deserializer::from_slice(rows).into_iter::<Row<Reading<Facts>>>().map_while(Result::ok)
    {
        let files = row.files.into_iter().filter_map(|(path, stamp)| {
            let home = homes.iter().find(|home| path.ancestors().nth(3) == Some(home))?;
            Some(Listed::new(TranscriptId::session(&walk::sid_of(&path)?), home, path, stamp))
        });
        index.restore(row.sid, files.collect(), row.facts);
    }
    index
}

pub(super) fn encode(index: &Index) -> Vec<u8> {
    let mut bytes = FORMAT.as_bytes().to_vec();
    for (sid, session) in &index.sessions {
        let files = session.files.iter().chain(&session.away);
        let files = files.map(|listed| (listed.path.clone(), listed.stamp)).collect();
        // A path that is not text costs only its own row.
        if let Ok(row) = serde_json::to_vec(&Row { sid: sid.clone(), files, facts: &session.facts }) {
            bytes.push(b'\n');
            bytes.extend(row);
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// If it cannot be written the old one goes, since that may hold titles which are no longer there.
pub(super) fn write(folder: &Path, bytes: &[u8]) -> io::Result<()> {
    let unfinished = folder.join(UNFINISHED);
    let written = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(&unfinished)
        .and_then(|mut file| file.write_all(bytes))
        .and_then(|()| fs::rename(&unfinished, folder.join(FILE)));
    if written.is_err() {
        let _ = fs::remove_file(unfinished);
        let _ = fs::remove_file(folder.join(FILE));
    }
    written
}
