//! Telling files apart without trusting how their paths are spelled.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use rustix::{fs::Stat, io::Errno};
use unicode_normalization::UnicodeNormalization;

/// No system follows a longer chain of links.
const LINKS_FOLLOWED: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    pub(crate) device: u64,
    pub(crate) inode: u64,
}

impl From<&Stat> for Id {
    #[allow(clippy::unnecessary_cast, reason = "the types differ by system")]
    fn from(stat: &Stat) -> Self {
        Self { device: stat.st_dev as u64, inode: stat.st_ino as u64 }
    }
}

/// Where something would come to be: below a folder that exists, by these folded names.
pub(crate) struct Vacancy {
    pub(crate) folder: Id,
    pub(crate) names: Vec<String>,
}

impl Vacancy {
    /// For an absolute path at which nothing is. A link that leads nowhere yet is followed.
    pub(crate) fn at(path: &Path) -> io::Result<Option<Self>> {
        let mut path = path.to_owned();
        for _ in 0..LINKS_FOLLOWED {
            let Some(known) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else { break };
            let rest: PathBuf = path.components().skip(known.components().count()).collect();
            if let Some(stat) = if_reachable(rustix::fs::stat(known).map_err(Into::into))? {
                return Ok(Some(Self {
                    folder: Id::from(&stat),
                    names: rest.iter().map(fold_name).collect(),
                }));
            }
            path = known.with_file_name(fs::read_link(known)?).join(rest);
        }
        Ok(None)
    }
}

/// Equal for any two names that a file system may take for one, as APFS does `ſtate` and `State`.
pub fn fold_name(name: &OsStr) -> String {
    let decomposed: String = name.to_string_lossy().nfd().filter(|c| !is_invisible(*c)).collect();
    decomposed.to_lowercase().to_uppercase()
}

/// HFS+ passes over these when it compares names.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

/// `None` for what is not there, or is closed to the broker and so to its callers too.
pub(crate) fn if_reachable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().map_err(Errno::from_io_error) {
        Err(Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::ACCESS | Errno::PERM)) => Ok(None),
        _ => result.map(Some),
    }
}
