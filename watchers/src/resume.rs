//! The shell command that takes a session up again on this machine.

use std::{env, path::Path};

use ccmsg_protocol::Sid;

use crate::{catalogue::Listed, disk};

/// For a transcript that may be in the archive, from which it must first be put back.
pub fn of_listed(listed: &Listed, cwd: Option<&str>) -> String {
    let resume = command(&listed.sid, cwd, &listed.home);
    if listed.archived { format!("ccmsg archive restore {} && {resume}", *listed.sid) } else { resume }
}

/// `cwd` is the session's directory and `home` its config home.
///
/// It names no model, since Claude Code keeps the session's own. It enters `cwd` only if that is still
/// there, since a session resumes from any folder.
pub fn command(sid: &Sid, cwd: Option<&str>, home: &Path) -> String {
    let mut command = String::new();
    if let Some(cwd) = cwd.filter(|cwd| can_be_entered(cwd)) {
        command += &format!("cd {} && ", quoted(cwd));
    }
    // Naming the default home would make Claude Code look for its settings elsewhere.
    if !is_default(home) {
        command += &format!("CLAUDE_CONFIG_DIR={} ", quoted(&home.to_string_lossy()));
    }
    command + "claude --resume " + sid
}

fn can_be_entered(cwd: &str) -> bool {
    cwd.starts_with('/') && !cwd.contains(char::is_control) && Path::new(cwd).is_dir()
}

fn is_default(home: &Path) -> bool {
    let Some(default) = env::home_dir().map(|user| user.join(".claude")) else { return false };
    home == default || (default.exists() && disk::resolve(home) == disk::resolve(&default))
}

/// A terminal obeys a pasted control character even in quotes.
fn quoted(word: &str) -> String {
    let word = word.replace(char::is_control, "\u{fffd}");
    shlex::try_quote(&word).unwrap_or_default().into_owned()
}
