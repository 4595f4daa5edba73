//! Renames a session by typing into its tmux pane.
//!
//! Keys can do harm: Enter approves a permission prompt, and in shell mode the title would run as
//! a command. So the screen is read before every step, and any doubt ends in a refusal.

mod screen;
mod tmux;

use std::{
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, WireError, limits::TITLE_CHARS};
use parking_lot::Mutex;
use screen::InputBox;
use tmux::Pane;

use crate::{platform::Process, registry::Running};

const REDRAW_WITHIN: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(25);

/// The title as it would be typed.
pub fn checked_title(title: &str) -> Result<&str, WireError> {
    let title = title.trim();
    let problem = if title.is_empty() {
        "is blank".to_owned()
    } else if title.chars().any(|it| it.is_control() || matches!(it, '\u{2028}' | '\u{2029}')) {
        "holds a control character, such as a newline".to_owned()
    } else if title.chars().count() > TITLE_CHARS {
        format!("is longer than {TITLE_CHARS} characters")
    } else {
        return Ok(title);
    };
    Err(ErrorCode::InvalidArgs.because(format!("`title` {problem}")))
}

/// Types the rename command, and returns the pane's id. `title` must come from [`checked_title`].
pub fn rename(session: &Running, process: &Process, title: &str) -> Result<String, WireError> {
    // A second rename would take the first one's command for a draft.
    static TYPING: Mutex<()> = Mutex::new(());
    let _typing = TYPING.lock();

    let pane = Pane::of(session, process)?;
    let look = || {
        refuse_if_waiting(session)?;
        pane.input_box(process)
    };
    let draft = match look()? {
        InputBox::Empty => false,
        InputBox::Draft { stashed_before: false, .. } => true,
        InputBox::Draft { .. } => {
            return Err(refusal("it holds a draft, and stashing that would overwrite an earlier one"));
        }
        InputBox::Blank => return Err(refusal("its input box holds white space; clear that first")),
    };
    if draft {
        pane.press("C-s")?;
        await_box(&look, |input| *input == InputBox::Empty, "its draft could not be stashed")?;
    }
    // The space keeps a final backslash from swallowing Enter, and closes any completion menu.
    let command = format!("/rename {title} ");
    pane.paste(&command)?;
    await_box(&look, |input| input.holds(&command), "its input box does not show the command alone")
        .map_err(|error| {
            let stash = if draft { ", and the draft is stashed (Ctrl+S brings it back)" } else { "" };
            error.code.because(format!(
                "{}. Enter was not pressed; the command may be left in the box{stash}",
                error.msg
            ))
        })?;
    refuse_if_waiting(session)?;
    pane.press("Enter")?;
    // The keys have arrived either way. Waiting only spares the next rename a stale screen.
    let _ = await_box(&look, |input| !input.holds(&command) && (*input != InputBox::Empty) == draft, "");
    Ok(pane.id)
}

fn refuse_if_waiting(session: &Running) -> Result<(), WireError> {
    // The entry is rewritten in place, so one failed read means little.
    let reread = || Running::read(&session.home, session.claim.pid);
    let now = reread().or_else(|| {
        thread::sleep(POLL);
        reread()
    });
    match now.filter(|now| now.sid == session.sid) {
        None => Err(ErrorCode::SessionNotFound.because("the session of `sid` has just ended")),
        Some(now) if now.is_waiting() => {
            let what = now.waiting_for.unwrap_or_else(|| "a dialog".to_owned());
            Err(refusal(&format!("it is waiting for an answer ({what}), which Enter would give")))
        }
        Some(_) => Ok(()),
    }
}

fn await_box(
    look: &impl Fn() -> Result<InputBox, WireError>,
    wanted: impl Fn(&InputBox) -> bool,
    otherwise: &str,
) -> Result<(), WireError> {
    let deadline = Instant::now() + REDRAW_WITHIN;
    loop {
        thread::sleep(POLL);
        // A screen caught in mid-redraw shows no box, so a bad look is tried again too.
        match look() {
            Ok(input) if wanted(&input) => return Ok(()),
            seen if Instant::now() >= deadline => {
                return Err(seen.err().unwrap_or_else(|| refusal(otherwise)));
            }
            _ => {}
        }
    }
}

fn refusal(reason: &str) -> WireError {
    ErrorCode::CapabilityUnavailable.because(format!("the session cannot be renamed now: {reason}"))
}
