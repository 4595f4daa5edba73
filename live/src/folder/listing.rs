//! Finds the files that the editor can open.

use std::collections::VecDeque;

use ccmsg_protocol::{LiveFile, LiveFilesResult, LiveFormat, unix_ms};

use super::{Folder, format_of};
use crate::limits;

/// Full of other people's documents, or of generated ones.
const SKIPPED: &[&str] = &["node_modules", "bower_components", "target", "vendor", "venv", "__pycache__"];

impl Folder {
    /// Goes breadth first, so that a limit cuts off the deepest files. Symlinks are not followed.
    pub(crate) fn list(&self) -> LiveFilesResult {
        let mut files = Vec::new();
        let mut folders = VecDeque::from([String::new()]);
        let (mut visited, mut truncated) = (0, false);
        'walk: while let Some(prefix) = folders.pop_front() {
            for entry in self.dir.read_dir(format!("./{prefix}")).into_iter().flatten().flatten() {
                visited += 1;
                if visited > limits::VISITED_ENTRIES || files.len() == limits::LISTED_FILES {
                    truncated = true;
                    break 'walk;
                }
                let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type()) else {
                    continue;
                };
                let format = format_of(&name);
                if kind.is_dir() && !name.starts_with('.') && !SKIPPED.contains(&name.as_str()) {
                    folders.push_back(format!("{prefix}{name}/"));
                } else if kind.is_file()
                    && format != LiveFormat::Text
                    && let Ok(metadata) = entry.metadata()
                {
                    let modified_at = metadata.modified().ok().map(|time| unix_ms(time.into_std()));
                    files.push(LiveFile {
                        path: format!("{prefix}{name}"),
                        format,
                        size: metadata.len(),
                        modified_at,
                    });
                }
            }
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        LiveFilesResult { files, truncated }
    }
}
