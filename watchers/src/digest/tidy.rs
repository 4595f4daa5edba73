//! Takes out of the cache whatever is no longer in a transcript, whether or not anyone asks for it.

use std::{
    collections::HashMap,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::atomic::Ordering::Relaxed,
};

use ccmsg_protocol::Sid;

use super::{Cache, cache::progress_in};
use crate::{
    catalogue::{Catalogue, Listed},
    disk,
    source::TranscriptId,
    transcript::progress::Check,
};

impl Cache {
    /// Tidies if a transcript has been deleted or edited since the last time.
    pub(crate) fn tidy_if_due(&self, catalogue: &Catalogue) -> io::Result<()> {
        let losses = catalogue.losses();
        let has_lost_more = self.tidied_at.swap(losses, Relaxed) != losses;
        let is_suspect = self.is_suspect.swap(false, Relaxed);
        if has_lost_more || is_suspect { self.tidy(catalogue) } else { Ok(()) }
    }

    /// Removes the files of transcripts that are gone or were edited, and those left unfinished.
    /// Where a transcript cannot be told of, as in a home that is away, its files stay.
    pub(crate) fn tidy(&self, catalogue: &Catalogue) -> io::Result<()> {
        let mut files: HashMap<Sid, Vec<PathBuf>> = HashMap::new();
        for path in disk::list(&self.folder)? {
            match TranscriptId::sid_in(disk::name(&path)) {
                Some(_) if self.remove_if_left_over(&path) => {}
                Some(sid) => files.entry(sid).or_default().push(path),
                None if is_named_by_hash(&path) => remove(&path)?,
                None => {}
            }
        }
        let mut transcripts: HashMap<Sid, Vec<Listed>> = HashMap::new();
        for listed in catalogue.list().transcripts {
            transcripts.entry(listed.sid.clone()).or_default().push(listed);
        }
        for (sid, files) in files {
            match transcripts.remove(&sid) {
                Some(transcripts) => tidy_session(catalogue, transcripts, &files)?,
                None if catalogue.knows(&sid) => {}
                None => files.iter().try_for_each(|path| remove(path))?,
            }
        }
        Ok(())
    }
}

fn tidy_session(catalogue: &Catalogue, mut transcripts: Vec<Listed>, files: &[PathBuf]) -> io::Result<()> {
    if files.iter().any(|path| disk::name(path).contains('+')) {
        let agents = transcripts.iter().map(|session| catalogue.agents(session));
        let Ok(agents) = agents.collect::<io::Result<Vec<_>>>() else { return Ok(()) };
        transcripts.extend(agents.into_iter().flatten());
    }
    let by_id: HashMap<String, &Listed> =
        transcripts.iter().map(|listed| (listed.id.to_string(), listed)).collect();
    for path in files {
        let id = disk::name(path).split('.').next().unwrap_or_default();
        // A transcript that cannot be read proves nothing.
        if !by_id.get(id).is_some_and(|listed| still_holds(path, listed).unwrap_or(true)) {
            remove(path)?;
        }
    }
    Ok(())
}

/// The file's time is that of the transcript's last change at which it held, so each is checked once.
fn still_holds(path: &Path, listed: &Listed) -> io::Result<bool> {
    if path.metadata()?.modified()? == listed.stamp.changed_at() {
        return Ok(true);
    }
    let Some(mut progress) = progress_in(path) else { return Ok(false) };
    let source = listed.open()?.ok_or(io::ErrorKind::NotFound)?;
    if progress.look(&source, Check::Now)?.replaced {
        return Ok(false);
    }
    File::open(path)?.set_modified(source.stamp().changed_at())?;
    Ok(true)
}

/// As the first release named its files.
fn is_named_by_hash(path: &Path) -> bool {
    let stem = disk::name(path).split('.').next().unwrap_or_default();
    stem.len() == 16 && u64::from_str_radix(stem, 16).is_ok()
}

fn remove(path: &Path) -> io::Result<()> {
    disk::if_present(fs::remove_file(path)).map(drop)
}
