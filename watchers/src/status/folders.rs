//! The folders that editor workspace files in a session's directory name.

use std::{io, path::Path};

use ccmsg_protocol::WorkspaceFolder;
use serde_json::Value;

use crate::disk;

pub(super) fn read(cwd: &Path) -> io::Result<Vec<WorkspaceFolder>> {
    let mut folders: Vec<WorkspaceFolder> = Vec::new();
    for file in disk::if_permitted(disk::list(cwd))?
        .iter()
        .flatten()
        .filter(|file| disk::name(file).ends_with(".code-workspace"))
    {
        let Some(bytes) = disk::if_permitted(disk::read(file))? else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let workspace: Value =
            jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())
                .unwrap_or_default();
        for folder in
            workspace["folders"].as_array().into_iter().flatten().filter_map(|entry| folder(cwd, entry))
        {
            if folders.iter().all(|known| known.path != folder.path) {
                folders.push(folder);
            }
        }
    }
    Ok(folders)
}

fn folder(cwd: &Path, entry: &Value) -> Option<WorkspaceFolder> {
    let real = cwd.join(entry["path"].as_str()?).canonicalize().ok().filter(|real| real.is_dir())?;
    let path = real.to_str()?;
    let name = [entry["name"].as_str().unwrap_or_default(), disk::name(&real), path]
        .into_iter()
        .find(|it| !it.is_empty())?;
    Some(WorkspaceFolder { name: name.to_owned(), path: path.to_owned() })
}
