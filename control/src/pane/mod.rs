//! A session's tmux pane: look at the screen, press a key, paste text.
//!
//! Keys can do harm: Enter approves a permission prompt, and in shell mode text runs as a command.
//! So a caller looks before every step, and any doubt ends in a refusal.

mod screen;
pub(crate) mod tmux;
mod typist;

use std::{
    path::Path,
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, WireError};
use ccmsg_watchers::{platform, registry::Running};
pub use screen::{InputBox, Screen};
use tmux::Server;
pub(crate) use typist::Typist;

use crate::{Target, text::Text};

const REDRAW_WITHIN: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const STATE: &str = "#{pane_tty} #{pane_in_mode} #{pane_input_off} #{pane_synchronized} #{cursor_x}";

/// The pane that a session runs in. While one caller holds it, no other can take it.
pub struct Pane {
    server: Server,
    id: String,
    /// The process that keys are meant for.
    pid: u32,
    _typist: Typist,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Enter,
    Escape,
    Tab,
    Space,
    Backspace,
    Up,
    Down,
    Left,
    Right,
    /// From 0 to 9.
    Digit(u8),
    /// Ctrl+S, which sets a draft aside, or brings it back into an empty box.
    Stash,
}

impl Pane {
    /// Waits until nobody else types there. Fails with `NotFound` if the session is not in tmux.
    pub fn take(target: &Target) -> Result<Self, WireError> {
        let (server, id) = locate(target)?;
        Self::at(server, id, target.pid())
    }

    pub(crate) fn at(server: Server, id: String, pid: u32) -> Result<Self, WireError> {
        let typist = Typist::wait_for(&server.socket, &id)?;
        Ok(Self { server, id, pid, _typist: typist })
    }

    /// Such as `%3`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The screen. Fails unless keys sent now would reach the session and nothing else.
    pub fn look(&self) -> Result<Screen, WireError> {
        let id = self.id();
        let commands = ["display-message", "-p", "-t", id, STATE, ";", "capture-pane", "-p", "-e", "-t", id];
        let report = self.server.run(&commands, "")?;
        let (state, styled) = report.split_once('\n').unwrap_or_default();
        let [terminal, in_mode, input_off, synchronised, cursor] = state.split(' ').collect::<Vec<_>>()[..]
        else {
            return Err(unknown_terminal("its pane is gone"));
        };
        check_foreground(self.pid, terminal)?;
        if in_mode != "0" {
            return Err(refusal("its pane is in copy mode"));
        }
        if input_off != "0" {
            return Err(refusal("input to its pane is turned off"));
        }
        if synchronised != "0" {
            return Err(refusal("its pane is synchronised, so other panes would get the keys too"));
        }
        Ok(Screen::new(styled, cursor.parse().unwrap_or(0)))
    }

    /// Looks until `find` finds something. `None` if it has not after a few seconds.
    pub fn wait_for<T>(&self, mut find: impl FnMut(&Screen) -> Option<T>) -> Result<Option<T>, WireError> {
        let deadline = Instant::now() + REDRAW_WITHIN;
        let mut pause = FIRST_PAUSE;
        loop {
            let found = find(&self.look()?);
            if found.is_some() || Instant::now() >= deadline {
                return Ok(found);
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    pub fn press(&self, key: Key) -> Result<(), WireError> {
        self.server.run(&["send-keys", "-t", &self.id, &key.name()], "")?;
        Ok(())
    }

    /// The text travels on standard input, where tmux gives no character a meaning, and arrives as one
    /// bracketed paste.
    pub fn paste(&self, text: &Text) -> Result<(), WireError> {
        let buffer = self.buffer();
        let load = ["load-buffer", "-b", &buffer, "-", ";"];
        let paste = ["paste-buffer", "-p", "-d", "-b", &buffer, "-t", &self.id];
        self.server.run(&[&load[..], &paste[..]].concat(), text)?;
        Ok(())
    }

    /// One paste for each piece of a [`Text`], with no pause between them.
    pub(crate) fn paste_pieces(&self, pieces: &[&str]) -> Result<(), WireError> {
        if let [only] = pieces {
            return self.paste(&Text::new("the text", only)?);
        }
        let buffer = self.buffer();
        let mut commands = String::new();
        for piece in pieces {
            // Every byte is written in octal, so that tmux gives none a meaning.
            let escaped: String = piece.bytes().map(|byte| format!("\\{byte:03o}")).collect();
            commands += &format!("set-buffer -b {buffer} -- \"{escaped}\"\n");
            commands += &format!("paste-buffer -p -d -b {buffer} -t {}\n", self.id);
        }
        self.server.run(&["source-file", "-"], &commands)?;
        Ok(())
    }

    /// A name that no other typist uses.
    fn buffer(&self) -> String {
        format!("ccmsg-{}-{}", std::process::id(), self.pid)
    }
}

impl Key {
    /// As tmux spells it.
    fn name(self) -> String {
        let name = match self {
            Self::Digit(digit) => return digit.to_string(),
            Self::Enter => "Enter",
            Self::Escape => "Escape",
            Self::Tab => "Tab",
            Self::Space => "Space",
            Self::Backspace => "BSpace",
            Self::Up => "Up",
            Self::Down => "Down",
            Self::Left => "Left",
            Self::Right => "Right",
            Self::Stash => "C-s",
        };
        name.to_owned()
    }
}

/// The screen, for a caller that will type nothing and so need not wait for the pane.
pub(crate) fn peek(target: &Target) -> Result<Screen, WireError> {
    let (server, id) = locate(target)?;
    Ok(Screen::new(&server.run(&["capture-pane", "-p", "-t", &id], "")?, 0))
}

/// Whether a session seems to run in tmux. Its entry says so only if it could reach the server itself,
/// which a sandbox prevents.
pub(crate) fn is_named_by(session: &Running) -> bool {
    let has_terminal = !session.headless && session.job_id.is_none();
    let is_in_environment = || {
        let target = Target::open(session).ok().flatten();
        target.is_some_and(|target| locate(&target).is_ok())
    };
    session.tmux_pane.is_some() || (has_terminal && is_in_environment())
}

/// The server and the pane that the session's own environment names.
pub(crate) fn locate(target: &Target) -> Result<(Server, String), WireError> {
    if target.entry.headless {
        return Err(unknown_terminal("it runs with no terminal interface"));
    }
    let environment = target.environment()?;
    let id = environment.get("TMUX_PANE").filter(|id| is_pane_id(id));
    match (Server::named_in(&environment), id) {
        (Some(server), Some(id)) => Ok((server, id.clone())),
        _ => Err(unknown_terminal("it does not run inside tmux")),
    }
}

/// As [`locate`], and the session is really there.
pub(crate) fn locate_checked(target: &Target) -> Result<(Server, String), WireError> {
    let (server, id) = locate(target)?;
    let terminal = server.run(&["display-message", "-p", "-t", &id, "#{pane_tty}"], "")?;
    check_foreground(target.pid(), terminal.trim_end())?;
    Ok((server, id))
}

/// A program started from a pane inherits its variables, and so may name one that it is not in.
fn check_foreground(pid: u32, terminal: &str) -> Result<(), WireError> {
    if !platform::reads_from(pid, Path::new(terminal))? {
        return Err(unknown_terminal("it is not the program in the foreground of the pane that it names"));
    }
    Ok(())
}

fn is_pane_id(id: &str) -> bool {
    id.strip_prefix('%').is_some_and(|number| number.parse::<u32>().is_ok())
}

/// The error for a pane that is known, but in which keys could do something other than was asked.
pub fn refusal(reason: &str) -> WireError {
    ErrorCode::CapabilityUnavailable.because(format!("the session cannot be typed into now: {reason}"))
}

fn unknown_terminal(reason: &str) -> WireError {
    ErrorCode::NotFound.because(format!("the session's terminal is unknown: {reason}"))
}
