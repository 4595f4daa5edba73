//! Types a message into a session's input box, and submits it.
//!
//! Enter is pressed only while the box shows the message. Claude Code keeps a dialog from taking keys for
//! as long as the box holds text, so one that opens at the last moment does not get it.

use std::time::{Duration, Instant};

use ccmsg_protocol::WireError;
use ccmsg_watchers::{registry::Running, version};

use crate::{
    Target,
    ask::Dialog,
    message::{Message, pieces},
    pane::{InputBox, Key, Pane, Screen, refusal},
};

/// The first version that was seen to keep Enter from a dialog while the box holds text.
const SHIELDS_DIALOGS: &str = "2.1.358";
/// Only a tool's permission dialog, at rest, has this hint. It passes a paste on to the box.
const PASSES_PASTES: &str = "tab to amend";
/// Claude Code asks for a second Enter after it has removed invisible characters.
const REMOVED_INVISIBLES: &str = "invisible character";
/// That notice lingers, so one that was there before counts only once the first Enter has had this long.
const ENTER_TAKEN_WITHIN: Duration = Duration::from_secs(2);
/// A longer message can take seconds to go in, and is waited for as long as the box changes.
const SLOW_FROM_BYTES: usize = 10_000;

/// What to do when the session waits for permission to use a tool.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AtPermission {
    Refuse,
    /// The message waits in the session's queue, and the dialog stays.
    Queue,
}

/// A draft is set aside first, and Claude Code brings it back after the message.
pub(crate) fn submit(
    pane: &Pane,
    target: &Target,
    message: &Message,
    at_permission: AtPermission,
) -> Result<(), WireError> {
    let stashed = make_room(pane, target, at_permission)?;
    let typed = message.typed();
    let ready = || {
        pane.paste_pieces(&pieces(&typed))?;
        let screen = wait_until_shown(pane, &typed)?;
        Ok((screen, target.entry_now()?))
    };
    let (before, entry) = ready().map_err(|error: WireError| {
        let stash = if stashed { ", and Ctrl+S brings back its draft" } else { "" };
        error.code.because(format!("{}. Enter was not pressed; the text may be left there{stash}", error.msg))
    })?;
    pane.press(Key::Enter)?;

    // From here on a look fails if the message has ended the session, which is for the caller to find.
    if wants_enter_again(pane, &typed, &before).unwrap_or(false) {
        pane.press(Key::Enter)?;
    }
    if stashed {
        let _ = restore_draft(pane, &typed, &entry);
    }
    Ok(())
}

/// Waits until the box has let go of the message, or asks for Enter once more.
fn wants_enter_again(pane: &Pane, typed: &str, before: &Screen) -> Result<bool, WireError> {
    let pressed_at = Instant::now();
    let had_notice = before.says_near_box(REMOVED_INVISIBLES);
    let wanted = pane.wait_for(|screen| {
        if !screen.box_holds(typed) {
            return Some(false);
        }
        let is_fresh = !had_notice || pressed_at.elapsed() > ENTER_TAKEN_WITHIN;
        (is_fresh && screen.says_near_box(REMOVED_INVISIBLES)).then_some(true)
    })?;
    Ok(wanted == Some(true))
}

/// Waits for the draft's return, which would otherwise write over the next message.
fn restore_draft(pane: &Pane, typed: &str, entry: &Running) -> Result<(), WireError> {
    let is_empty = |screen: &Screen| screen.input_box() == Ok(InputBox::Empty);
    if pane.wait_for(|screen| (!screen.box_holds(typed)).then(|| is_empty(screen)))? != Some(true) {
        return Ok(());
    }
    // Under a dialog Claude Code leaves it stashed, and the box takes keys for only a moment longer.
    if entry.is_waiting() {
        pane.press(Key::Stash)?;
    }
    pane.wait_for(|screen| (!is_empty(screen)).then_some(()))?;
    Ok(())
}

/// Makes sure that a paste would go into an empty box. Says whether a draft had to be stashed.
fn make_room(pane: &Pane, target: &Target, at_permission: AtPermission) -> Result<bool, WireError> {
    let mut stashed = false;
    let mut obstacle = "";
    let room = pane.wait_for(|screen| {
        let step = target.entry_now().and_then(|now| next_step(screen, &now, at_permission));
        match step {
            Ok(Step::Paste) => Some(Ok(())),
            Ok(Step::Stash) if stashed => {
                obstacle = "its draft could not be set aside";
                None
            }
            Ok(Step::Stash) => {
                stashed = true;
                pane.press(Key::Stash).err().map(Err)
            }
            Ok(Step::LookAgain(reason)) => {
                obstacle = reason;
                None
            }
            Err(error) => Some(Err(error)),
        }
    });
    match room.and_then(|room| room.unwrap_or_else(|| Err(refusal(obstacle)))) {
        Ok(()) => Ok(stashed),
        Err(error) if stashed => {
            Err(error.code.because(format!("{}. Ctrl+S brings back its draft", error.msg)))
        }
        Err(error) => Err(error),
    }
}

enum Step {
    Paste,
    Stash,
    /// The screen may be behind the session. If it stays so, this is the reason for refusing.
    LookAgain(&'static str),
}

fn next_step(screen: &Screen, now: &Running, at_permission: AtPermission) -> Result<Step, WireError> {
    let may_open_a_dialog = if now.status.is_some() { !now.is_idle() } else { screen.shows_a_turn() };
    let running = version::numbers(now.version.as_deref().unwrap_or_default());
    let is_shielded = running >= version::numbers(SHIELDS_DIALOGS);
    if now.is_waiting() {
        let is_for_permission = now.waiting_for.as_deref() == Some("permission prompt");
        if at_permission == AtPermission::Refuse || !is_for_permission || !is_shielded {
            return Err(waiting(now));
        }
    } else if may_open_a_dialog && !is_shielded {
        return Err(refusal(
            "it is at work, and in its version of Claude Code a dialog that opened now would take the Enter. \
             Wait until it is idle, or update Claude Code",
        ));
    }

    let input = screen.input_box();
    if now.is_waiting() && input.is_err() {
        return match Dialog::on(screen) {
            Some(_) if screen.says_at_bottom(PASSES_PASTES) => Ok(Step::Paste),
            Some(_) => Err(waiting(now)),
            None => Ok(Step::LookAgain("it is waiting for an answer; give that first")),
        };
    }
    // The screen and the entry learn of a dialog's opening and closing a moment apart.
    if let Err(reason) = input
        && Dialog::on(screen).is_some()
    {
        return Ok(Step::LookAgain(reason));
    }
    match input.map_err(refusal)? {
        InputBox::Empty if now.is_waiting() => Ok(Step::LookAgain("a dialog is about to open")),
        InputBox::Empty => Ok(Step::Paste),
        // Once the draft is gone the dialog takes the keys, and a plan's would take the paste.
        InputBox::Draft { .. }
            if now.is_waiting() && !screen.rows.iter().any(|row| row.contains("Do you want")) =>
        {
            Err(waiting(now))
        }
        InputBox::Draft { stashed_before: false, .. } => Ok(Step::Stash),
        InputBox::Draft { .. } => {
            Ok(Step::LookAgain("it holds a draft, and setting that aside would overwrite an earlier one"))
        }
        InputBox::Blank => Ok(Step::LookAgain("its input box holds white space; clear that first")),
    }
}

fn wait_until_shown(pane: &Pane, typed: &str) -> Result<Screen, WireError> {
    let mut before = None;
    loop {
        let mut latest = None;
        let shown = pane.wait_for(|screen| {
            latest = screen.input_box().ok();
            screen.box_holds(typed).then(|| screen.clone())
        })?;
        match shown {
            Some(screen) => return Ok(screen),
            None if typed.len() > SLOW_FROM_BYTES && latest != before => before = latest,
            None => return Err(refusal("its input box does not show the text alone")),
        }
    }
}

fn waiting(now: &Running) -> WireError {
    let what = now.waiting_for.as_deref().unwrap_or("a dialog");
    refusal(&format!("it is waiting for an answer ({what}); give that first"))
}
