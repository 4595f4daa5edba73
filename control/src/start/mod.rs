//! Starts Claude Code in a tmux session of its own, and sees it through to its input box.

mod launch;

use std::{
    env, io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, Sid, WireError};
use launch::Launched;
pub(crate) use launch::config_home_arguments;
pub use launch::find_program;

use crate::{
    Target,
    pane::{Key, Screen, Typist, refusal},
};

const POLL: Duration = Duration::from_millis(40);
const STARTS_WITHIN: Duration = Duration::from_secs(40);
/// A screen that names keys and stays the same for this long is waiting for a person.
const SETTLED_AFTER: Duration = Duration::from_secs(3);
const TRUST_QUESTION: &str = "Trust this folder?";
const TRUST_OPTION: &str = "Yes, I trust this folder";

/// What to start.
pub struct Launch<'a> {
    pub sid: &'a Sid,
    /// Whether `sid` is an earlier session's, or else a new one's.
    pub resume: bool,
    /// From [`checked_folder`].
    pub cwd: &'a Path,
    pub config_home: &'a Path,
    /// The person has said that they trust `cwd`.
    pub is_trusted: bool,
}

pub enum Started {
    /// It takes input.
    Running { target: Box<Target>, attach_command: String },
    /// It asked whether the folder is trusted, and was closed again.
    NeedsTrust { screen: String },
    /// It stays open at something else.
    NeedsTerminal { screen: String, attach_command: String },
}

/// `find` gives the running session of `launch.sid`, if there is one this moment.
pub fn start(
    launch: &Launch<'_>,
    find: &dyn Fn() -> Result<Option<Target>, WireError>,
) -> Result<Started, WireError> {
    let _sole_starter = Typist::wait_for("", launch.sid)?;
    refuse_if_running(find()?)?;
    // A server whose last session has just ended may leave in the middle. A second try finds whatever
    // the first one did start.
    let launched = Launched::start(launch).or_else(|_| Launched::start(launch))?;
    let outcome = see_through(&launched, launch, find);
    match outcome {
        Ok(Started::Running { .. }) => launched.release(true)?,
        Ok(Started::NeedsTerminal { .. }) => launched.release(false)?,
        Ok(Started::NeedsTrust { .. }) | Err(_) => launched.close(),
    }
    outcome
}

/// Two processes of one session would write over each other.
pub fn refuse_if_running(running: Option<Target>) -> Result<(), WireError> {
    let Some(running) = running else { return Ok(()) };
    Err(ErrorCode::InvalidState.because(format!(
        "the session is already running, as process {}. Send it a message, or attach to it",
        running.pid()
    )))
}

fn see_through(
    launched: &Launched,
    launch: &Launch<'_>,
    find: &dyn Fn() -> Result<Option<Target>, WireError>,
) -> Result<Started, WireError> {
    let began = Instant::now();
    let mut shown = String::new();
    let mut shown_since = began;
    loop {
        let (screen, has_exited) = launched.look()?;
        let text = text_of(&screen);
        if has_exited {
            return Err(ErrorCode::InvalidState.because(format!("Claude Code left at once:\n{text}")));
        }
        if screen.input_box().is_ok() {
            if let Some(target) = find()? {
                return Ok(Started::Running {
                    target: Box::new(target),
                    attach_command: launched.attach_command(),
                });
            }
        } else if asks_for_trust(&screen) && find()?.is_none() {
            if !launch.is_trusted {
                return Ok(Started::NeedsTrust { screen: text });
            }
            accept_trust(launched)?;
        }

        if text != shown {
            shown = text;
            shown_since = Instant::now();
        }
        let names_keys = ["enter to ", "esc to "].iter().any(|hint| shown.to_lowercase().contains(hint));
        if (names_keys && shown_since.elapsed() > SETTLED_AFTER) || began.elapsed() > STARTS_WITHIN {
            return Ok(Started::NeedsTerminal { screen: shown, attach_command: launched.attach_command() });
        }
        thread::sleep(POLL);
    }
}

fn asks_for_trust(screen: &Screen) -> bool {
    screen.rows.iter().any(|row| row.trim() == TRUST_QUESTION) && screen.says_at_bottom(TRUST_OPTION)
}

/// The dialog opens on "No, exit", and takes no keys in its first moments.
fn accept_trust(launched: &Launched) -> Result<(), WireError> {
    const TRIES: u32 = 20;
    const KEY_SHOWS_WITHIN: Duration = Duration::from_millis(300);
    let pane = launched.pane()?;
    for _ in 0..TRIES {
        let screen = pane.look()?;
        if !asks_for_trust(&screen) {
            return Ok(());
        }
        if screen.says_at_bottom(&format!("❯ {TRUST_OPTION}")) {
            pane.press(Key::Enter)?;
            if pane.wait_for(|screen| (!asks_for_trust(screen)).then_some(()))?.is_some() {
                return Ok(());
            }
        } else {
            pane.press(Key::Down)?;
            thread::sleep(KEY_SHOWS_WITHIN);
        }
    }
    Err(refusal("its trust dialog takes no keys"))
}

fn text_of(screen: &Screen) -> String {
    let is_content =
        |row: &&String| !row.trim().is_empty() && !row.starts_with('─') && !row.starts_with("Pane is dead");
    screen.rows.iter().filter(is_content).map(|row| row.trim_end()).collect::<Vec<_>>().join("\n")
}

/// The folder as Claude Code will name it: absolute, and with links resolved.
pub fn checked_folder(cwd: &str) -> Result<PathBuf, WireError> {
    let path = match (Path::new(cwd).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(cwd),
    };
    if !path.is_absolute() {
        return Err(ErrorCode::InvalidArgs.because(format!("the folder {cwd} must begin with / or ~")));
    }
    match path.canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder),
        Ok(_) => Err(ErrorCode::InvalidArgs.because(format!("{cwd} is not a folder"))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(ErrorCode::NotFound.because(format!("there is no folder {cwd}; choose another")))
        }
        Err(error) => {
            Err(ErrorCode::InvalidArgs.because(format!("the folder {cwd} cannot be used: {error}")))
        }
    }
}

/// A random id for a new session.
pub fn new_sid() -> io::Result<Sid> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    let digits = hex::encode(bytes);
    let sid = format!(
        "{}-{}-4{}-8{}-{}",
        &digits[..8],
        &digits[8..12],
        &digits[13..16],
        &digits[17..20],
        &digits[20..]
    );
    Ok(sid.parse().expect("it has the shape of a UUID"))
}
