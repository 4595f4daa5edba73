//! One tmux pane, on the server that a session's own environment names.

use std::{
    io::{self, Read, Write},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use ccmsg_protocol::{ErrorCode, WireError};

use super::{refusal, screen::InputBox};
use crate::{platform::Process, registry::Running};

const ANSWER_WITHIN: Duration = Duration::from_secs(5);
const STATE: &str = "#{pane_tty} #{pane_in_mode} #{pane_input_off} #{pane_synchronized} #{cursor_x}";

pub(super) struct Pane {
    socket: String,
    pub(super) id: String,
}

impl Pane {
    pub(super) fn of(session: &Running, process: &Process) -> Result<Self, WireError> {
        if session.headless {
            return Err(unknown_terminal("it runs with no terminal interface"));
        }
        let environment = process.environment()?.unwrap_or_default();
        // `TMUX` is "socket,pid,session", and the socket's path may hold commas itself.
        let socket = environment.get("TMUX").and_then(|tmux| tmux.rsplitn(3, ',').nth(2));
        let is_pane_id =
            |id: &&String| id.strip_prefix('%').is_some_and(|number| number.parse::<u32>().is_ok());
        match (socket, environment.get("TMUX_PANE").filter(is_pane_id)) {
            (Some(socket), Some(id)) => Ok(Self { socket: socket.to_owned(), id: id.clone() }),
            _ => Err(unknown_terminal("it does not run inside tmux")),
        }
    }

    /// The input box, if keys sent now would reach it and nothing else.
    pub(super) fn input_box(&self, process: &Process) -> Result<InputBox, WireError> {
        let id = &*self.id;
        let report = self.run(
            &["display-message", "-p", "-t", id, STATE, ";", "capture-pane", "-p", "-e", "-t", id],
            "",
        )?;
        let (state, screen) = report.split_once('\n').unwrap_or_default();
        match state.split(' ').collect::<Vec<_>>()[..] {
            // A program started from a pane inherits its variables, and so may name one that it is not in.
            [tty, ..] if !process.reads_from(Path::new(tty))? => {
                Err(unknown_terminal("it is not the program in the foreground of the pane that it names"))
            }
            [_, "0", "0", "0", cursor] => {
                InputBox::find(screen, cursor.parse().unwrap_or(0)).map_err(refusal)
            }
            [_, "0", "0", ..] => {
                Err(refusal("its pane is synchronised, so other panes would get the keys too"))
            }
            [_, "0", ..] => Err(refusal("input to its pane is turned off")),
            _ => Err(refusal("its pane is in copy mode")),
        }
    }

    pub(super) fn press(&self, key: &str) -> Result<(), WireError> {
        self.run(&["send-keys", "-t", &self.id, key], "").map(drop)
    }

    /// The text travels on standard input, where tmux gives no character a meaning.
    pub(super) fn paste(&self, text: &str) -> Result<(), WireError> {
        let buffer = format!("ccmsg-{}", std::process::id());
        let paste = [
            "load-buffer",
            "-b",
            &buffer,
            "-",
            ";",
            "paste-buffer",
            "-p",
            "-d",
            "-b",
            &buffer,
            "-t",
            &self.id,
        ];
        self.run(&paste, text).map(drop)
    }

    fn run(&self, arguments: &[&str], input: &str) -> Result<String, WireError> {
        let (mut output, writer) = io::pipe()?;
        let mut child = Command::new("tmux")
            .args(["-u", "-S", &self.socket])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .map_err(|error| {
                refusal(&format!("tmux cannot be run ({error}); put it on the broker's PATH"))
            })?;
        // If tmux left without reading, its own message says why.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));

        let (sender, finished) = mpsc::channel();
        thread::spawn(move || {
            let mut bytes = Vec::new();
            sender.send(output.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned()))
        });
        let Ok(text) = finished.recv_timeout(ANSWER_WITHIN) else {
            child.kill()?;
            child.wait()?;
            return Err(refusal("its tmux server does not answer"));
        };
        if child.wait()?.success() {
            Ok(text?)
        } else {
            Err(unknown_terminal(&format!("tmux says: {}", text?.trim())))
        }
    }
}

fn unknown_terminal(reason: &str) -> WireError {
    ErrorCode::NotFound.because(format!("the session's terminal is unknown: {reason}"))
}
