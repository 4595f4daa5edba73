//! Config homes.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;

use crate::disk;

/// The config homes being served. They need not exist yet.
#[derive(Clone)]
pub struct Homes(Arc<[PathBuf]>);

impl Homes {
    /// A home that is named twice, by any spelling, is served once.
    pub fn new(paths: &[PathBuf]) -> io::Result<Self> {
        let mut homes: Vec<PathBuf> = Vec::new();
        for path in paths {
            let path: PathBuf = std::path::absolute(path)?.components().collect();
            if homes.iter().all(|home| disk::resolve(home) != disk::resolve(&path)) {
                homes.push(path);
            }
        }
        Ok(Self(homes.into()))
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.0
    }
}

/// Where Claude Code will probably put a new session's transcript. Only ever a first guess.
pub(crate) fn likely_path(home: &Path, cwd: &str, sid: &Sid) -> PathBuf {
    let slug: String = cwd
        .encode_utf16()
        .map(|unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from))
        .collect();
    home.join("projects").join(slug).join(format!("{}.jsonl", **sid))
}
