//! Config homes, and where a session's transcript is in them.

use std::{
    fs::{File, Metadata},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use ccmsg_protocol::{ErrorCode, Sid, WireError};

use crate::disk;

/// The config homes being served. They need not exist yet.
#[derive(Clone)]
pub struct Homes(Arc<[PathBuf]>);

/// A transcript found in a home.
pub struct Listed {
    pub sid: Sid,
    pub home: PathBuf,
    pub path: PathBuf,
    pub metadata: Metadata,
}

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

    /// Every session's transcript, in no order.
    pub fn transcripts(&self) -> io::Result<Vec<Listed>> {
        let mut all = Vec::new();
        for home in self.paths() {
            for project in disk::list(&home.join("projects"))? {
                all.extend(transcripts_in(home, &project)?);
            }
        }
        Ok(all)
    }

    /// A session's transcript; the most recently written, should there be copies.
    pub fn find(&self, sid: &Sid) -> io::Result<Option<Listed>> {
        let name = format!("{}.jsonl", **sid);
        let mut copies = Vec::new();
        for home in self.paths() {
            let projects = disk::list(&home.join("projects"))?;
            copies
                .extend(projects.iter().filter_map(|project| listed(sid.clone(), home, project.join(&name))));
        }
        Ok(copies.into_iter().max_by_key(|copy| copy.metadata.modified().ok()))
    }

    /// As [`Homes::find`], for an op that cannot do without the file.
    pub fn require(&self, sid: &Sid) -> Result<Listed, WireError> {
        self.find(sid)?
            .ok_or_else(|| ErrorCode::NotFound.because(format!("`sid` {} has no transcript", **sid)))
    }
}

/// The transcripts of one project folder.
pub(crate) fn transcripts_in(home: &Path, project: &Path) -> io::Result<Vec<Listed>> {
    let mut found = Vec::new();
    for entry in disk::if_present(std::fs::read_dir(project))?.into_iter().flatten().map_while(Result::ok) {
        let Some(sid) = entry.file_name().to_str().and_then(|name| name.strip_suffix(".jsonl")?.parse().ok())
        else {
            continue;
        };
        // Asking the open folder spares the system a walk of the whole path, but follows no link.
        found.extend(match entry.metadata() {
            Ok(metadata) if metadata.is_file() => {
                Some(Listed { sid, home: home.to_owned(), path: entry.path(), metadata })
            }
            _ => listed(sid, home, entry.path()),
        });
    }
    Ok(found)
}

fn listed(sid: Sid, home: &Path, path: PathBuf) -> Option<Listed> {
    let metadata = path.metadata().ok().filter(Metadata::is_file)?;
    Some(Listed { sid, home: home.to_owned(), path, metadata })
}

/// Where Claude Code will probably put a new session's transcript. Only ever a first guess.
pub(crate) fn likely_path(home: &Path, cwd: &str, sid: &Sid) -> PathBuf {
    let slug: String = cwd
        .encode_utf16()
        .map(|unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from))
        .collect();
    home.join("projects").join(slug).join(format!("{}.jsonl", **sid))
}

/// Keeps track of a transcript that may not exist yet, and may move to another project folder.
pub struct Locator {
    homes: Homes,
    sid: Sid,
    path: Option<PathBuf>,
    present: bool,
    next_search: Instant,
}

impl Locator {
    /// Searching for files that stay missing may take one part in this many of a core.
    const SEARCH_SHARE: u32 = 500;

    pub fn new(homes: &Homes, sid: &Sid, guess: Option<PathBuf>) -> Self {
        Self {
            homes: homes.clone(),
            sid: sid.clone(),
            path: guess,
            present: false,
            next_search: Instant::now(),
        }
    }

    /// The transcript's path. Unless `urgent`, a file that was already missing is searched for
    /// only now and then.
    pub fn locate(&mut self, urgent: bool) -> io::Result<Option<&Path>> {
        let was_present =
            std::mem::replace(&mut self.present, self.path.as_deref().is_some_and(Path::is_file));
        let began = Instant::now();
        if !self.present && (urgent || was_present || began >= self.next_search) {
            if let Some(found) = self.homes.find(&self.sid)? {
                (self.path, self.present) = (Some(found.path), true);
            }
            // Each locator holds the homes, so this is how many may be searching.
            let locators = Arc::strong_count(&self.homes.0) as u32;
            self.next_search = began + began.elapsed() * Self::SEARCH_SHARE * locators;
        }
        Ok(self.path())
    }

    /// Opens the transcript, wherever it is now.
    pub(crate) fn open(&mut self, urgent: bool) -> io::Result<Option<(File, Metadata)>> {
        let open = |path: Option<&Path>| path.map_or(Ok(None), |path| disk::if_present(disk::open(path)));
        match open(self.path())? {
            None => open(self.locate(urgent)?),
            opened => Ok(opened),
        }
    }

    /// Where the transcript was when last looked for.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref().filter(|_| self.present)
    }

    /// What to watch in order to hear of the transcript's next change.
    pub fn watched(&self) -> Vec<PathBuf> {
        let homes = if self.present { &[] } else { self.homes.paths() };
        self.path.iter().cloned().chain(homes.iter().map(|home| home.join("projects"))).collect()
    }
}
