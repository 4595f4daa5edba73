//! The guarded places at one moment, by identity.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::{
    fd::AsFd,
    fs::{AtFlags, FileType, Mode, OFlags, Stat},
    io::Errno,
};

use crate::{
    Error, Reason,
    identity::{Id, Vacancy, fold_name, if_reachable},
};

/// Answers for one op. Make a new one for the next.
pub struct Fence {
    guarded: HashMap<Id, Reason>,
    /// Searched for a file's other names.
    folders: Vec<(PathBuf, Reason)>,
    /// Guarded places that do not exist yet, and must not be made.
    vacancies: Vec<(Vacancy, Reason)>,
    /// `/proc` shows the broker's environment and command line, which may hold keys.
    process_device: Option<u64>,
}

impl Fence {
    /// Refuses a folder that is guarded, or lies in one that is.
    pub fn check_folder(&self, folder: impl AsFd) -> Result<(), Error> {
        let mut stat = rustix::fs::fstat(&folder)?;
        let mut way_up = PathBuf::new();
        loop {
            self.check_identity(&stat)?;
            way_up.push("..");
            let above = rustix::fs::statat(&folder, &way_up, AtFlags::empty())?;
            if Id::from(&above) == Id::from(&stat) {
                return Ok(());
            }
            stat = above;
        }
    }

    /// Refuses a guarded place in a folder that has passed [`Fence::check_folder`].
    /// `rest` is one name in it, or several of which the first does not exist yet.
    pub fn check_inside(&self, folder: impl AsFd, rest: &Path) -> Result<(), Error> {
        match rustix::fs::statat(&folder, rest, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => self.check_file(&stat),
            Err(Errno::NOENT) => {
                let folder = Id::from(&rustix::fs::fstat(&folder)?);
                let names: Vec<String> = rest.iter().map(fold_name).collect();
                for (vacancy, reason) in &self.vacancies {
                    if vacancy.folder == folder && names.starts_with(&vacancy.names) {
                        return Err((*reason).into());
                    }
                }
                Ok(())
            }
            Err(errno) => Err(errno.into()),
        }
    }

    /// Opens a regular file for reading, without following a link, in a folder that has passed
    /// [`Fence::check_folder`].
    pub fn open(&self, folder: impl AsFd, name: &OsStr) -> Result<File, Error> {
        let not_regular = || io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file");
        // Looking comes first: opening a device can have effects, and closing the database drops its locks.
        let seen = rustix::fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        self.check_file(&seen)?;
        if !is_regular(&seen) {
            return Err(not_regular().into());
        }
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?);
        let opened = rustix::fs::fstat(&file)?;
        if Id::from(&opened) != Id::from(&seen) {
            self.check_file(&opened)?;
        }
        if is_regular(&opened) { Ok(file) } else { Err(not_regular().into()) }
    }

    /// Whether this very file or folder is a guarded place. It is enough for a walk down from a
    /// folder that has passed, if that only lists names.
    pub fn encloses(&self, device: u64, inode: u64) -> bool {
        self.guarded.contains_key(&Id { device, inode })
    }

    pub(crate) fn new() -> Self {
        Self {
            guarded: HashMap::new(),
            folders: Vec::new(),
            vacancies: Vec::new(),
            process_device: fs::metadata("/proc/self").ok().map(|folder| folder.dev()),
        }
    }

    pub(crate) fn add_open(&mut self, file: &File, reason: Reason) -> io::Result<()> {
        self.guarded.insert(Id::from(&rustix::fs::fstat(file)?), reason);
        Ok(())
    }

    /// What the links at the top of a folder lead to counts as part of it: people keep
    /// `projects` on another disk, and `CLAUDE.md` among their dotfiles.
    pub(crate) fn add(&mut self, path: &Path, reason: Reason) -> io::Result<()> {
        self.add_one(path, reason)?;
        for entry in if_reachable(fs::read_dir(path))?.into_iter().flatten() {
            let entry = entry?;
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.add_one(&entry.path(), reason)?;
            }
        }
        Ok(())
    }

    fn add_one(&mut self, path: &Path, reason: Reason) -> io::Result<()> {
        let Some(stat) = if_reachable(rustix::fs::stat(path).map_err(Into::into))? else {
            self.vacancies.extend(Vacancy::at(path)?.map(|vacancy| (vacancy, reason)));
            return Ok(());
        };
        self.guarded.entry(Id::from(&stat)).or_insert(reason);
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            self.folders.push((path.to_owned(), reason));
        }
        Ok(())
    }

    fn check_identity(&self, stat: &Stat) -> Result<(), Reason> {
        let id = Id::from(stat);
        match self.guarded.get(&id) {
            Some(reason) => Err(*reason),
            None if self.process_device == Some(id.device) => Err(Reason::Secret),
            None => Ok(()),
        }
    }

    fn check_file(&self, stat: &Stat) -> Result<(), Error> {
        self.check_identity(stat)?;
        if is_regular(stat) && stat.st_nlink > 1 {
            for (folder, reason) in &self.folders {
                if holds(folder, Id::from(stat))? {
                    return Err((*reason).into());
                }
            }
        }
        Ok(())
    }
}

fn is_regular(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
}

/// Whether a file has a name anywhere in a folder. Nothing but a search finds a hard link's other names.
fn holds(folder: &Path, file: Id) -> io::Result<bool> {
    let mut waiting = vec![folder.to_owned()];
    while let Some(folder) = waiting.pop() {
        let entries = match fs::read_dir(&folder) {
            Ok(entries) => entries,
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(error) => {
                let cause = format!("it has another name, which may be in {} ({error})", folder.display());
                return Err(io::Error::other(cause));
            }
        };
        for entry in entries {
            let entry = entry?;
            let Some(found) = if_reachable(entry.metadata())? else { continue };
            if found.is_dir() {
                waiting.push(entry.path());
            } else if found.dev() == file.device && found.ino() == file.inode {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
