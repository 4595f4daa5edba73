//! What a person has told Claude Code about its clean-up.

use std::{
    io,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::disk;

/// Claude Code's own, where no setting names another.
pub(super) const DEFAULT_PERIOD_DAYS: u64 = 30;

const PERIOD: &str = "cleanupPeriodDays";
/// An organisation's settings, which outrank a person's.
const MANAGED: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode/managed-settings.json"
} else {
    "/etc/claude-code/managed-settings.json"
};

/// A file that names a period.
pub(super) struct NamedPeriod {
    pub(super) file: PathBuf,
    /// The default where Claude Code would refuse the value.
    pub(super) days: u64,
}

pub(super) fn named_period(home: &Path) -> io::Result<Option<NamedPeriod>> {
    for file in [MANAGED.into(), home.join("settings.local.json"), home.join("settings.json")] {
        let Some(bytes) = disk::if_present(disk::read(&file))? else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let days = match serde_json::from_str::<Value>(text.trim_start_matches('\u{feff}')) {
            Ok(settings) if settings[PERIOD].is_null() => continue,
            Ok(settings) => settings[PERIOD].as_u64().filter(|days| *days > 0),
            // A slip elsewhere in the file does not undo the choice.
            Err(_) if text.contains(PERIOD) => None,
            Err(_) => continue,
        };
        return Ok(Some(NamedPeriod { file, days: days.unwrap_or(DEFAULT_PERIOD_DAYS) }));
    }
    Ok(None)
}

pub(super) fn explain(named: &NamedPeriod) -> String {
    format!("{} sets {PERIOD}", named.file.display())
}
