//! Whether a session's settings keep messages to its inbox from the model. The inbox itself never says.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ccmsg_watchers::{platform, registry::Running};
use serde_json::Value;

const SETTING: &str = "crossSessionInbound";
const MANAGED_FOLDER: &str =
    if cfg!(target_os = "macos") { "/Library/Application Support/ClaudeCode" } else { "/etc/claude-code" };

/// The setting that refuses or holds messages, in words. Any source counts, since a project can
/// tighten what the person allows.
pub fn obstacle(session: &Running) -> Option<String> {
    let in_text = |text: &str, source: &str| {
        let settings: Value =
            jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &Default::default())
                .ok()?;
        let value = settings.get(SETTING).filter(|value| *value != "accept" && !value.is_null())?;
        Some(format!("\"{SETTING}\" is {value} in {source}"))
    };
    let in_file = |path: &Path| {
        let text = fs::read_to_string(Some(path).filter(|path| path.is_file())?).ok()?;
        in_text(&text, &path.to_string_lossy())
    };
    let given = given_settings(session.claim.pid).into_iter().find_map(|given| {
        in_file(&Path::new(&session.cwd).join(&given)).or_else(|| in_text(&given, "its --settings"))
    });
    given.or_else(|| settings_files(session).iter().find_map(|path| in_file(path)))
}

fn settings_files(session: &Running) -> Vec<PathBuf> {
    let project = Path::new(&session.cwd).join(".claude");
    let managed = Path::new(MANAGED_FOLDER);
    let mut files = vec![
        project.join("settings.local.json"),
        project.join("settings.json"),
        session.home.join("settings.json"),
        managed.join("managed-settings.json"),
    ];
    let drop_ins = fs::read_dir(managed.join("managed-settings.d")).into_iter().flatten().flatten();
    files.extend(drop_ins.map(|entry| entry.path()));
    files
}

/// The values of `--settings`: each a file, or JSON.
fn given_settings(pid: u32) -> Vec<String> {
    let arguments = platform::arguments(pid).unwrap_or_default();
    let separate = arguments.windows(2).filter(|pair| pair[0] == "--settings").map(|pair| pair[1].as_str());
    let joined = arguments.iter().filter_map(|argument| argument.strip_prefix("--settings="));
    separate.chain(joined).map(str::to_owned).collect()
}
