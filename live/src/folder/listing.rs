//! Finds the files that the editor can open.

use std::{collections::VecDeque, io};

use cap_std::fs::{DirEntry, MetadataExt};
use ccmsg_guard::Fence;
use ccmsg_protocol::{LiveFile, LiveFilesResult, LiveFormat, unix_ms};

use super::{Folder, explain, format_of};
use crate::{error::Result, limits};

/// Full of other people's documents, or of generated ones.
const SKIPPED: &[&str] = &[
    "node_modules",
    "bower_components",
    "vendor",
    "venv",
    "__pycache__",
    "target",
    "dist",
    "build",
    "_build",
    "_site",
];
/// Folders named in one reply as unreadable.
const UNREADABLE_NAMED: usize = 20;

#[derive(Default)]
struct Walk {
    /// Each is empty or ends with a slash.
    folders: VecDeque<String>,
    files: Vec<LiveFile>,
    visited: usize,
    truncated: bool,
}

impl Folder {
    /// Goes breadth first, so that a limit cuts off the deepest files. Links are not followed.
    pub(crate) fn list(&self) -> Result<LiveFilesResult> {
        let fence = self.fence()?;
        let mut walk = Walk::default();
        self.visit("", fence, &mut walk).map_err(|error| explain("the workspace's folder", error))?;
        let mut unreadable = Vec::new();
        while let Some(folder) = walk.folders.pop_front().filter(|_| !walk.truncated) {
            match self.visit(&folder, fence, &mut walk) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => {
                    unreadable.push(format!("{folder}: {error}"));
                }
                _ => {}
            }
        }
        unreadable.truncate(UNREADABLE_NAMED);
        walk.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(LiveFilesResult { files: walk.files, truncated: walk.truncated, unreadable })
    }

    fn visit(&self, folder: &str, fence: &Fence, walk: &mut Walk) -> io::Result<()> {
        for entry in self.dir.read_dir(format!("./{folder}"))? {
            walk.visited += 1;
            if walk.visited > limits::VISITED_ENTRIES || walk.files.len() == limits::LISTED_FILES {
                walk.truncated = true;
                break;
            }
            match walk.take(folder, &entry?, fence) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                taken => taken?,
            }
        }
        Ok(())
    }
}

impl Walk {
    fn take(&mut self, folder: &str, entry: &DirEntry, fence: &Fence) -> io::Result<()> {
        let Ok(name) = entry.file_name().into_string() else { return Ok(()) };
        let kind = entry.file_type()?;
        let format = format_of(&name);
        let is_wanted = if kind.is_dir() {
            !name.starts_with('.') && !SKIPPED.contains(&name.as_str())
        } else {
            kind.is_file() && format != LiveFormat::Text
        };
        if !is_wanted {
            return Ok(());
        }
        let metadata = entry.metadata()?;
        if fence.encloses(metadata.dev(), metadata.ino()) {
            return Ok(());
        }
        if kind.is_dir() {
            self.folders.push_back(format!("{folder}{name}/"));
        } else {
            let modified_at = metadata.modified().ok().map(|time| unix_ms(time.into_std()));
            self.files.push(LiveFile {
                path: format!("{folder}{name}"),
                format,
                size: metadata.len(),
                modified_at,
            });
        }
        Ok(())
    }
}
