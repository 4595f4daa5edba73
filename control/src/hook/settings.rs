//! Puts the hook into a config home's settings, and takes it out. The rest of the file keeps its bytes.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstNode, CstObject, CstRootNode},
    json,
};

const EVENT: &str = "PermissionRequest";
/// Ends the hook's command. Claude Code takes exit code 2 for a denial, which no broken or older program
/// may give. The comment tells the hook from all others.
const ENDING: &str = " 2>/dev/null || true # added by ccmsg";
/// In seconds. Claude Code ends a hook that takes longer, and leaves the dialog open.
const TIMEOUT: u32 = 7 * 24 * 3600;

/// The file that holds a home's hooks.
pub fn file(home: &Path) -> PathBuf {
    home.join("settings.json")
}

/// Has Claude Code run `command`, a program and its arguments. Says whether the file changed.
pub fn install(home: &Path, command: &[&str]) -> io::Result<bool> {
    let command = shlex::try_join(command.iter().copied()).map_err(io::Error::other)? + ENDING;
    edit(home, |settings| {
        let groups = settings.object_value_or_create("hooks")?.array_value_or_create(EVENT)?;
        let present = own_hooks(&groups);
        if present.len() != 1 || command_of(&present[0]).as_ref() != Some(&command) {
            remove_from(&groups);
            groups
                .append(json!({"hooks": [{"type": "command", "command": (command), "timeout": (TIMEOUT)}]}));
        }
        Some(())
    })
}

/// Says whether the hook was there.
pub fn remove(home: &Path) -> io::Result<bool> {
    edit(home, |settings| {
        if let Some(hooks) = settings.object_value("hooks")
            && let Some(groups) = hooks.array_value(EVENT)
            && remove_from(&groups)
            && groups.elements().is_empty()
        {
            hooks.get(EVENT)?.remove();
            if hooks.properties().is_empty() {
                settings.get("hooks")?.remove();
            }
        }
        Some(())
    })
}

fn hooks_of(group: &CstNode) -> Vec<CstNode> {
    let hooks = group.as_object().and_then(|group| group.array_value("hooks"));
    hooks.map_or_else(Vec::new, |hooks| hooks.elements())
}

fn own_hooks(groups: &CstArray) -> Vec<CstNode> {
    groups.elements().iter().flat_map(hooks_of).filter(is_own).collect()
}

fn is_own(hook: &CstNode) -> bool {
    command_of(hook).is_some_and(|command| command.ends_with(ENDING))
}

fn command_of(hook: &CstNode) -> Option<String> {
    hook.as_object()?.get("command")?.value()?.as_string_lit()?.decoded_value().ok()
}

/// Says whether there was any to remove.
fn remove_from(groups: &CstArray) -> bool {
    let was_there = !own_hooks(groups).is_empty();
    for group in groups.elements() {
        let (own, others): (Vec<_>, Vec<_>) = hooks_of(&group).into_iter().partition(is_own);
        if !own.is_empty() && others.is_empty() {
            group.remove();
        } else {
            own.into_iter().for_each(CstNode::remove);
        }
    }
    was_there
}

/// `change` gives `None` if the settings are not of the shape that it needs.
fn edit(home: &Path, change: impl FnOnce(&CstObject) -> Option<()>) -> io::Result<bool> {
    let path = file(home);
    let failure = |why: String| io::Error::other(format!("{} was left as it is: {why}", path.display()));
    let before = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound && !path.is_symlink() => String::new(),
        other => other.map_err(|error| failure(error.to_string()))?,
    };
    let text = before.trim_start_matches('\u{feff}');
    let byte_order_mark = &before[..before.len() - text.len()];
    let text = if text.trim().is_empty() { "{}\n" } else { text };
    serde_json::from_str::<serde_json::Value>(text)
        .map_err(|error| failure(format!("it is not JSON: {error}")))?;

    let root =
        CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| failure(error.to_string()))?;
    let changed = root.object_value().and_then(|settings| change(&settings));
    changed
        .ok_or_else(|| failure(format!("it must be an object, with a list under hooks.{EVENT} if any")))?;
    let after = root.to_string();
    if after != text {
        replace(&path, &format!("{byte_order_mark}{after}")).map_err(|error| failure(error.to_string()))?;
    }
    Ok(after != text)
}

/// In one step, since sessions read the file at any time. A link stays a link, and the mode is kept.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let real = if path.exists() { path.canonicalize()? } else { path.to_owned() };
    let folder = real.parent().unwrap_or(&real);
    fs::create_dir_all(folder)?;
    let mut next = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(present) = real.metadata() {
        next.as_file().set_permissions(present.permissions())?;
    }
    next.write_all(text.as_bytes())?;
    ccmsg_watchers::platform::sync(next.as_file())?;
    next.persist(&real)?;
    Ok(())
}
