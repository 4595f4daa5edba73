//! Puts an archived session back. Nothing else in the broker writes to a config home.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use ccmsg_protocol::{ErrorCode, Sid, WireError};
use tempfile::NamedTempFile;

use super::{Archive, copy::Copy};
use crate::{catalogue::Recency, disk, packed::crash, work::Cancel};

/// A session that Claude Code can resume.
pub struct Restored {
    pub transcript: PathBuf,
    /// How many files were put back.
    pub files: u64,
}

impl Archive {
    /// Call this before resuming a session. It does nothing unless only the archive has the transcript.
    pub fn restore_if_archived(&self, sid: &Sid, cancel: &Cancel) -> Result<(), WireError> {
        if self.catalogue.find(sid)?.is_some_and(|listed| listed.archived) {
            self.restore(sid, cancel)?;
        }
        Ok(())
    }

    /// Writes the files that the clean-up took, with fresh times so that it leaves them alone for
    /// another period. No file is overwritten, and each appears whole or not at all.
    pub fn restore(&self, sid: &Sid, cancel: &Cancel) -> Result<Restored, WireError> {
        let _working = self.working.lock();
        let listed = self.catalogue.require(sid)?;
        let shelf = self.catalogue.shelves().of(&listed);
        let session = shelf.copy_of(&listed.path);
        let transcript = shelf.original_of(&session);
        if !shelf.home.is_dir() {
            let home = shelf.home.display();
            return Err(ErrorCode::InternalError.because(format!("its config home {home} is not there now")));
        }

        // Unpacked first, so that damage to it stops everything, and put in place last, so that a
        // restoring which was cut short leaves the session archived.
        let unpacked = listed.archived.then(|| unpack(&session, &transcript, cancel)).transpose()?;
        let mut files = 0;
        let mut damage = None;
        for (place, copy) in session.beside()? {
            let path = transcript.with_extension("").join(place);
            if (listed.archived || copy.is_sole()) && path.symlink_metadata().is_err() {
                match unpack(&copy, &path, cancel) {
                    Ok(file) => files += u64::from(put_in_place(file, &path)?),
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => damage = Some(error),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        if let Some(file) = unpacked
            && put_in_place(file, &transcript)?
        {
            files += 1;
            crash::step();
            self.catalogue.update(Recency::Now);
            session.set_sole(false)?;
            self.catalogue.forget_sole_copy(sid, &session.0);
        }
        match damage {
            Some(error) => {
                Err(ErrorCode::InternalError.because(format!("all else is restored, but {error}")))
            }
            None => Ok(Restored { transcript, files }),
        }
    }
}

/// Into a hidden file beside `path`. Its name is fixed, so the next attempt clears one that was left.
fn unpack(copy: &Copy, path: &Path, cancel: &Cancel) -> io::Result<NamedTempFile> {
    let packed = copy.open()?;
    let folder = path.parent().unwrap_or(path);
    let write = || {
        disk::create_private(folder)?;
        let name = format!(".{}.restoring", disk::name(path));
        disk::if_present(fs::remove_file(folder.join(&name)))?;
        let mut file = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(folder)?;
        packed.unpack_to(file.as_file_mut(), cancel)?;
        crate::platform::sync(file.as_file())?;
        crash::step();
        io::Result::Ok(file)
    };
    write()
        .map_err(|error| io::Error::new(error.kind(), format!("cannot restore {}: {error}", path.display())))
}

/// False if another file has come there meanwhile.
fn put_in_place(file: NamedTempFile, path: &Path) -> io::Result<bool> {
    match file.persist_noclobber(path) {
        Ok(_) => Ok(true),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(failure) => Err(failure.error),
    }
}
