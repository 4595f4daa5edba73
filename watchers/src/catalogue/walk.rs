//! Finds transcripts on disk.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs::{self, DirEntry, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;

use super::{Listed, Listing, Unreadable};
use crate::{
    disk,
    source::{Stamp, TranscriptId},
    transcript::agents::{is_agent_id, is_behind_a_link},
};

/// Every session's transcript in a home.
pub fn home(home: &Arc<Path>) -> Listing {
    home_watching(home, |_| {})
}

/// As [`home`], and shows each project folder to `watch` before reading it.
pub(super) fn home_watching(home: &Arc<Path>, watch: impl Fn(&Path)) -> Listing {
    let mut listing = Listing::default();
    let projects = home.join("projects");
    match disk::list(&projects) {
        Ok(folders) => {
            for folder in folders {
                watch(&folder);
                project(home, &folder, &mut listing);
            }
        }
        Err(error) => listing.unreadable.push(Unreadable::new(&projects, &error)),
    }
    listing
}

/// Adds the transcripts of one project folder.
pub(super) fn project(home: &Arc<Path>, folder: &Path, listing: &mut Listing) {
    let read = || fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>();
    let entries = match disk::if_present(read()) {
        Ok(entries) => entries.unwrap_or_default(),
        Err(error) => return listing.unreadable.push(Unreadable::new(folder, &disk::naming(folder, error))),
    };
    let names: HashSet<_> = entries.iter().map(DirEntry::file_name).collect();
    for entry in entries {
        let path = entry.path();
        if let Some(sid) = sid_of(&path) {
            let has_folder = names.contains(OsStr::new(sid.as_str()));
            // Asking the open folder spares the system a walk of the whole path.
            add(home, &sid, path, entry.metadata(), has_folder, listing);
        }
    }
}

/// The transcript at this path, if one is there.
pub(super) fn file(home: &Arc<Path>, sid: &Sid, path: &Path) -> Listing {
    let mut listing = Listing::default();
    add(home, sid, path.to_owned(), path.symlink_metadata(), path.with_extension("").exists(), &mut listing);
    listing
}

/// `own` is the metadata of the entry itself, which may be a link.
fn add(
    home: &Arc<Path>,
    sid: &Sid,
    path: PathBuf,
    own: io::Result<Metadata>,
    has_folder: bool,
    listing: &mut Listing,
) {
    let is_symlink = own.as_ref().is_ok_and(Metadata::is_symlink);
    match disk::if_present(if is_symlink { path.metadata() } else { own }) {
        Ok(Some(metadata)) if metadata.is_file() => {
            let listed = Listed::new(TranscriptId::session(sid), home, path, Stamp::from(&metadata));
            listing.transcripts.push(Listed {
                has_folder,
                is_linked: is_symlink || metadata.nlink() > 1,
                ..listed
            });
        }
        Ok(_) => {}
        Err(error) => listing.unreadable.push(Unreadable::new(&path, &disk::naming(&path, error))),
    }
}

/// The session whose transcript has this name.
pub(crate) fn sid_of(path: &Path) -> Option<Sid> {
    disk::name(path).strip_suffix(".jsonl")?.parse().ok()
}

/// The transcripts of all agents below a session. No link is followed on the way down.
pub(super) fn agents(session: &Listed) -> io::Result<Vec<Listed>> {
    let top = session.path.with_extension("").join("subagents");
    let mut folders = disk::list(&top.join("workflows"))?;
    folders.insert(0, top);
    let mut agents = Vec::new();
    for folder in folders.iter().filter(|folder| !is_behind_a_link(folder, &session.path)) {
        for path in disk::list(folder)? {
            let agent_id =
                disk::name(&path).strip_prefix("agent-").and_then(|name| name.strip_suffix(".jsonl"));
            let Some(agent_id) = agent_id.filter(|id| is_agent_id(id) && !path.is_symlink()) else {
                continue;
            };
            let id = session.id.agent(agent_id);
            if let Some(stamp) = disk::stamp(&path)? {
                agents.push(Listed {
                    archived: session.archived,
                    ..Listed::new(id, &session.home, path, stamp)
                });
            }
        }
    }
    Ok(agents)
}
