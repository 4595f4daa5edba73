//! The tmux session in which Claude Code is started. No shell takes part.

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use ccmsg_protocol::{ErrorCode, WireError};
use ccmsg_watchers::registry::Running;

use super::Launch;
use crate::{
    attach::quoted,
    pane::{Pane, Screen, tmux::Server},
    program,
};

const TMUX_STARTS_WITHIN: Duration = Duration::from_secs(20);
/// Marks a tmux session with the id that it is starting. Until it has started, the registry does not show it.
const STARTING: &str = "@ccmsg_starting";
const PLACE: &str = "#{pane_id} #{pane_pid} #{socket_path}";
/// Where installers put programs. A service's `PATH` often lacks them.
const USUAL_FOLDERS: [&str; 4] = ["~/.local/bin", "~/.claude/local", "/opt/homebrew/bin", "/usr/local/bin"];
/// The broker's secrets, and the marks of a session that the broker may have been started from.
const NOT_HANDED_DOWN: [&str; 9] = [
    "CCMSG_MESH_KEY",
    "CCMSG_NATS",
    "CCMSG_TOKEN",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SESSION_KIND",
    "CLAUDE_PID",
    "NATS_CREDS",
];

pub(super) struct Launched {
    server: Server,
    pane_id: String,
    pid: u32,
}

impl Launched {
    /// On the person's usual tmux server. Where an earlier start of this id is still open, it is that one.
    pub(super) fn start(launch: &Launch<'_>) -> Result<Self, WireError> {
        let tmux = Server::usual_program().map_or_else(|| find_program("tmux"), Ok)?;
        let claude = find_program("claude")?;

        // This fails where no server runs yet.
        let format = format!("#{{session_name}}\t#{{pane_dead}} #{{{STARTING}}}\t{PLACE}");
        let panes = run_tmux(&tmux, launch.cwd, &["list-panes", "-a", "-F", &format]).unwrap_or_default();
        let panes: Vec<Vec<&str>> = panes.lines().map(|line| line.splitn(3, '\t').collect()).collect();
        let alive_and_starting = format!("0 {}", **launch.sid);
        for pane in &panes {
            if let [_, state, place] = pane[..]
                && state == alive_and_starting
                && let Some(earlier) = Self::at(&tmux, place)
                && Running::read(launch.config_home, earlier.pid).is_none()
            {
                return Ok(earlier);
            }
        }

        // A tmux session keeps its name after `/clear` has given its Claude Code another id.
        let mut name = format!("ccmsg-{}", &launch.sid[..8]);
        while panes.iter().any(|pane| pane[0] == name) {
            name.push('+');
        }
        let exactly = format!("={name}:");
        let mut command = config_home_arguments(launch.config_home);
        command.push(claude.to_string_lossy().into_owned());
        command.push(if launch.resume { "--resume" } else { "--session-id" }.to_owned());
        command.push(launch.sid.to_string());
        let command: Vec<String> = command.into_iter().map(as_one_argument).collect();

        let mut arguments =
            vec!["new-session", "-d", "-s", &name, "-x", "160", "-y", "50", "-P", "-F", PLACE, "--"];
        arguments.extend(command.iter().map(String::as_str));
        arguments.extend([";", "set-option", "-t", &exactly, STARTING, launch.sid]);
        // So that the reason can be read, should it leave at once.
        arguments.extend([";", "set-option", "-w", "-t", &exactly, "remain-on-exit", "on"]);
        let report = run_tmux(&tmux, launch.cwd, &arguments)?;
        report.lines().find_map(|place| Self::at(&tmux, place)).ok_or_else(|| tmux_failed(&report))
    }

    fn at(tmux: &Path, place: &str) -> Option<Self> {
        let mut parts = place.splitn(3, ' ');
        let pane_id = parts.next().filter(|id| id.starts_with('%'))?.to_owned();
        let pid = parts.next()?.parse().ok()?;
        Some(Self {
            server: Server { socket: parts.next()?.to_owned(), program: tmux.to_owned() },
            pane_id,
            pid,
        })
    }

    /// The screen, and whether the program has exited.
    pub(super) fn look(&self) -> Result<(Screen, bool), WireError> {
        let id = &self.pane_id;
        // With some of the history, since tmux scrolls a dead pane to say that it is dead.
        let commands = [
            "display-message",
            "-p",
            "-t",
            id,
            "#{pane_dead}",
            ";",
            "capture-pane",
            "-p",
            "-J",
            "-S",
            "-5",
            "-t",
            id,
        ];
        let report = self.server.run(&commands, "")?;
        let (is_dead, rows) = report.split_once('\n').unwrap_or_default();
        Ok((Screen::new(rows, 0), is_dead == "1"))
    }

    pub(super) fn pane(&self) -> Result<Pane, WireError> {
        Pane::at(self.server.clone(), self.pane_id.clone(), self.pid)
    }

    pub(super) fn attach_command(&self) -> String {
        quoted(&["tmux", "-S", &self.server.socket, "attach-session", "-t", &self.pane_id])
    }

    /// Leaves it to the person, as an ordinary tmux session.
    pub(super) fn release(&self, has_started: bool) -> Result<(), WireError> {
        let mut commands = vec!["set-option", "-u", "-w", "-t", &self.pane_id, "remain-on-exit"];
        if has_started {
            commands.extend([";", "set-option", "-u", "-t", &self.pane_id, STARTING]);
        }
        self.server.run(&commands, "")?;
        Ok(())
    }

    pub(super) fn close(&self) {
        // It fails only if the pane is gone already.
        let _ = self.server.run(&["kill-pane", "-t", &self.pane_id], "");
    }
}

/// The start of a command that makes Claude Code use this config home.
pub(crate) fn config_home_arguments(home: &Path) -> Vec<String> {
    // Naming the default home is not the same as naming none: the login is then looked for elsewhere.
    let is_named = env::var_os("CLAUDE_CONFIG_DIR").is_some_and(|named| Path::new(&named) == home);
    if !is_named && env::home_dir().is_some_and(|own| own.join(".claude") == home) {
        return ["env", "-u", "CLAUDE_CONFIG_DIR"].map(str::to_owned).to_vec();
    }
    vec!["env".to_owned(), format!("CLAUDE_CONFIG_DIR={}", home.display())]
}

/// On the broker's `PATH`, or where installers put programs.
pub fn find_program(name: &str) -> Result<PathBuf, WireError> {
    let path = env::var_os("PATH").unwrap_or_default();
    let usual = USUAL_FOLDERS.iter().filter_map(|folder| match folder.strip_prefix("~/") {
        Some(below_home) => Some(env::home_dir()?.join(below_home)),
        None => Some(PathBuf::from(folder)),
    });
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    // A relative folder would be looked for in the session's, which nobody has trusted yet.
    let folders = env::split_paths(&path).chain(usual).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(is_program).ok_or_else(|| {
        let msg = format!("starting a session needs {name}, which is not on the broker's PATH");
        ErrorCode::CapabilityUnavailable.because(msg)
    })
}

/// tmux takes the new session's folder from its client's. As an option it would be expanded, and `#(…)` run.
fn run_tmux(tmux: &Path, cwd: &Path, arguments: &[&str]) -> Result<String, WireError> {
    let mut command = Command::new(tmux);
    command.arg("-u").args(arguments).current_dir(cwd).env("PWD", cwd);
    for name in NOT_HANDED_DOWN {
        command.env_remove(name);
    }
    match program::run(command, "", TMUX_STARTS_WITHIN) {
        Ok(finished) if finished.succeeded => Ok(finished.output),
        Ok(finished) => Err(tmux_failed(&finished.output)),
        Err(error) => Err(tmux_failed(&error.to_string())),
    }
}

/// To tmux, a final semicolon would end the command.
fn as_one_argument(argument: String) -> String {
    match argument.strip_suffix(';') {
        Some(rest) => format!("{rest}\\;"),
        None => argument,
    }
}

fn tmux_failed(cause: &str) -> WireError {
    ErrorCode::CapabilityUnavailable.because(format!("tmux did not start the session: {}", cause.trim()))
}
