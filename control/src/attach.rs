//! The way to a running session's terminal.

use ccmsg_protocol::{ErrorCode, WireError};

use crate::{Target, pane, start::config_home_arguments};

/// A command to run on the session's machine.
pub struct Attach {
    /// For a person to copy. It names programs as their `PATH` does.
    pub command: String,
    /// With the exact program.
    pub arguments: Vec<String>,
}

/// `inside_tmux` is the socket of the tmux server in which the command will be run.
pub fn attach(target: &Target, inside_tmux: Option<&str>) -> Result<Attach, WireError> {
    if let Some(job) = &target.entry.job_id {
        let with = |program: &str| {
            let mut arguments = config_home_arguments(&target.entry.home);
            arguments.extend([program, "attach", job].map(str::to_owned));
            arguments
        };
        return Ok(Attach {
            command: quoted(&with("claude")),
            arguments: with(&target.program().to_string_lossy()),
        });
    }
    let (server, id) = pane::locate_checked(target).map_err(|error| match error.code {
        ErrorCode::NotFound => ErrorCode::CapabilityUnavailable.because(error.msg),
        _ => error,
    })?;
    let verb = if inside_tmux == Some(&server.socket) { "switch-client" } else { "attach-session" };
    let with = |program: &str| [program, "-S", &server.socket, verb, "-t", &id].map(str::to_owned).to_vec();
    Ok(Attach { command: quoted(&with("tmux")), arguments: with(&server.program.to_string_lossy()) })
}

pub(crate) fn quoted(arguments: &[impl AsRef<str>]) -> String {
    // Only a NUL cannot be quoted, and no path holds one.
    shlex::try_join(arguments.iter().map(AsRef::as_ref)).unwrap_or_default()
}
