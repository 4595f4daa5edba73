//! Finds transcripts on disk.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::Sid;

use super::{Listed, Listing, Unreadable};
use crate::{
    disk,
    source::{Stamp, TranscriptId},
    transcript::agents::is_agent_id,
};

/// Every session's transcript in a home.
pub fn home(home: &Arc<Path>) -> Listing {
    let mut listing = Listing::default();
    let projects = home.join("projects");
    match disk::list(&projects) {
        Ok(folders) => folders.iter().for_each(|folder| project(home, folder, &mut listing)),
        Err(error) => listing.unreadable.push(Unreadable::new(&projects, &error)),
    }
    listing
}

/// Adds the transcripts of one project folder.
pub(super) fn project(home: &Arc<Path>, folder: &Path, listing: &mut Listing) {
    if let Err(error) = disk::if_present(try_project(home, folder, listing)) {
        listing.unreadable.push(Unreadable::new(folder, &error));
    }
}

fn try_project(home: &Arc<Path>, folder: &Path, listing: &mut Listing) -> io::Result<()> {
    for entry in fs::read_dir(folder).map_err(|error| disk::naming(folder, error))? {
        let entry = entry.map_err(|error| disk::naming(folder, error))?;
        let path = entry.path();
        let Some(sid) = sid_of(&path) else { continue };
        // Asking the open folder spares the system a walk of the whole path, but follows no link.
        let stamp = match entry.metadata() {
            Ok(metadata) if metadata.is_file() => Ok(Some(Stamp::from(&metadata))),
            _ => disk::stamp(&path),
        };
        match stamp {
            Ok(Some(stamp)) => {
                listing.transcripts.push(Listed::new(TranscriptId::session(&sid), home, path, stamp));
            }
            Ok(None) => {}
            Err(error) => listing.unreadable.push(Unreadable::new(&path, &error)),
        }
    }
    Ok(())
}

/// The session whose transcript has this name.
pub(super) fn sid_of(path: &Path) -> Option<Sid> {
    disk::name(path).strip_suffix(".jsonl")?.parse().ok()
}

/// The transcripts of all agents below a session. No link is followed on the way down.
pub(super) fn agents(session: &Listed) -> io::Result<Vec<Listed>> {
    let top = session.path.with_extension("").join("subagents");
    let mut folders = disk::list(&top.join("workflows"))?;
    if folders.is_empty() && !top.is_dir() {
        return Ok(Vec::new());
    }
    folders.insert(0, top);
    let project = session.path.parent().unwrap_or(&session.path);
    let is_linked =
        |path: &PathBuf| path.ancestors().take_while(|part| *part != project).any(Path::is_symlink);
    let mut agents = Vec::new();
    for folder in folders.iter().filter(|folder| !is_linked(folder)) {
        for path in disk::list(folder)? {
            let agent_id =
                disk::name(&path).strip_prefix("agent-").and_then(|name| name.strip_suffix(".jsonl"));
            let Some(agent_id) = agent_id.filter(|id| is_agent_id(id) && !path.is_symlink()) else {
                continue;
            };
            let id = session.id.agent(agent_id);
            if let Some(stamp) = disk::stamp(&path)? {
                agents.push(Listed::new(id, &session.home, path, stamp));
            }
        }
    }
    Ok(agents)
}
