//! Stops a session's turn, as Escape does.
//!
//! Escape is pressed only in a turn, and once: two of them at rest open the rewind picker, or clear a draft.
//! There is no other way in. SIGINT ends the process, and an urgent message to the inbox leaves a
//! command running that nothing can stop.

use std::{thread, time::Duration};

use ccmsg_protocol::{ErrorCode, WireError};
use ccmsg_watchers::{
    catalogue::{Catalogue, Locator},
    conversation::{Turn, ending},
    work::Cancel,
};

use crate::{
    Target,
    ask::Dialog,
    pane::{Key, Pane, Screen, refusal},
    send::transcript_of,
};

/// The transcript is about a tenth of a second behind the session.
const FILES_CATCH_UP: Duration = Duration::from_millis(400);
/// In this mode of Vim's, Escape only leaves the mode.
const VIM_INSERT: &str = "-- INSERT --";

/// False if no turn was running.
pub fn interrupt(target: &Target, catalogue: &Catalogue) -> Result<bool, WireError> {
    let pane = Pane::take(target).map_err(|error| match error.code {
        ErrorCode::NotFound => ErrorCode::CapabilityUnavailable
            .because(format!("only Escape in its terminal stops a turn, and {}", error.msg)),
        _ => error,
    })?;
    let mut transcript = transcript_of(target, catalogue);
    if !is_in_turn(target, &mut transcript)? {
        return Ok(false);
    }
    // The entry learns of a dialog a moment before or after the screen.
    let entry_waits = || target.entry_now().is_ok_and(|now| now.is_waiting());
    pane.wait_for(|screen| (Dialog::on(screen).is_none() || entry_waits()).then_some(()))?;
    let before = target.entry_now()?;
    let mut screen = pane.look()?;
    if before.waiting_for.as_deref() == Some("dialog open") {
        return Err(refusal("a menu is open there, which Escape would only close"));
    }
    // With no box and no dialog, some other view is open.
    if !before.is_waiting() && !screen.is_in_shell_mode() {
        screen.input_box().map_err(refusal)?;
    }

    let from = transcript.open(true)?.map_or(Ok(0), |source| source.lines_end())?;
    if screen.says_at_bottom(VIM_INSERT) {
        pane.press(Key::Escape)?;
        let left = pane.wait_for(|screen| (!screen.says_at_bottom(VIM_INSERT)).then_some(()))?;
        left.ok_or_else(|| refusal("it stays in Vim's insert mode"))?;
        if target.entry_now()?.is_idle() {
            return Ok(true);
        }
        screen = pane.look()?;
    }
    let showed_turn = screen.shows_a_turn();
    pane.press(Key::Escape)?;

    // With a queued message or background work, the session stays busy.
    let mut turn = Turn::from_here(from);
    let mut has_stopped = |screen: &Screen| -> Result<bool, WireError> {
        if let Some(source) = transcript.open(false)? {
            turn.catch_up(&source, &Cancel::default())?;
        }
        let now = target.entry_now()?;
        let left_dialog = before.is_waiting() && !now.is_waiting();
        let left_turn = showed_turn && !now.is_waiting() && !screen.shows_a_turn();
        Ok(now.is_idle() || turn.is_over() || left_dialog || left_turn)
    };
    let stopped = pane.wait_for(|screen| match has_stopped(screen) {
        Ok(false) => None,
        outcome => Some(outcome),
    })?;
    stopped.unwrap_or_else(|| {
        Err(ErrorCode::InvalidState.because("Escape was pressed, but the session has not stopped its turn"))
    })
}

/// A session also counts as busy while only its background agents work. Either its entry or its transcript
/// may be behind, so where they disagree both are read again.
fn is_in_turn(target: &Target, transcript: &mut Locator) -> Result<bool, WireError> {
    for pause in [Duration::ZERO, FILES_CATCH_UP] {
        thread::sleep(pause);
        let now = target.entry_now()?;
        if now.is_waiting() && now.waiting_for.as_deref() != Some("dialog open") {
            return Ok(true);
        }
        let source = transcript.open(true)?;
        let is_in_turn = source.as_ref().map(ending).transpose()?.is_some_and(|ending| ending.in_turn);
        if is_in_turn != now.is_idle() {
            return Ok(is_in_turn);
        }
    }
    Ok(false)
}
