//! A tmux server, and the commands sent to it.

use std::{collections::BTreeMap, path::PathBuf, process::Command, time::Duration};

use ccmsg_protocol::WireError;
use ccmsg_watchers::platform;

use super::{refusal, unknown_terminal};
use crate::program;

const ANSWER_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Server {
    pub(crate) socket: String,
    pub(crate) program: PathBuf,
}

impl Server {
    /// The server under which a process with this environment was started.
    pub(crate) fn named_in(environment: &BTreeMap<String, String>) -> Option<Self> {
        // `TMUX` is "socket,pid,session", and the socket's path may hold commas itself.
        let mut parts = environment.get("TMUX")?.rsplitn(3, ',').skip(1);
        let pid = parts.next()?.parse().ok()?;
        let socket = parts.next()?.to_owned();
        Some(Self { socket, program: program_of(pid) })
    }

    /// Runs tmux commands, which are separated by an argument `;`, and returns what they print.
    pub(crate) fn run(&self, arguments: &[&str], input: &str) -> Result<String, WireError> {
        let mut command = Command::new(&self.program);
        command.args(["-u", "-S", &self.socket]).args(arguments);
        match program::run(command, input, ANSWER_WITHIN) {
            Ok(finished) if finished.succeeded => Ok(finished.output),
            Ok(finished) => Err(unknown_terminal(&format!("tmux says: {}", finished.output.trim()))),
            Err(error) => Err(refusal(&format!("tmux cannot be run: {error}"))),
        }
    }
}

/// A client cannot speak to a server of another version, and a service may have no tmux on its
/// `PATH`. So the server's own executable is the client, unless its pid is now another program's.
fn program_of(server_pid: u32) -> PathBuf {
    match platform::executable(server_pid) {
        Ok(executable) if executable.name.starts_with("tmux") => executable.path,
        _ => PathBuf::from("tmux"),
    }
}
