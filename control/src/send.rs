//! Gives a session a message, and waits for its transcript to show it.

use std::{
    thread,
    time::{Duration, Instant},
};

use ccmsg_protocol::{Delivery, DeliveryRoute, ErrorCode, WireError};
use ccmsg_watchers::{
    catalogue::{Catalogue, Locator},
    conversation::{Arrival, Lookout, ending},
    registry::Running,
};

use crate::{
    Target, inbox, inbox_setting,
    message::Message,
    pane::{Pane, Typist},
    typing::{self, AtPermission},
};

const POLL: Duration = Duration::from_millis(4);
const ARRIVES_WITHIN: Duration = Duration::from_secs(20);
/// Some commands write nothing, and others only once they are done.
const COMMAND_SHOWS_WITHIN: Duration = Duration::from_secs(2);
/// How long a session must have waited, with no trace of the message, for that to be what it waits about.
const HELD_AFTER: Duration = Duration::from_secs(2);
const RETRY: &str = "Please continue.";

/// In tmux as the person's own prompt, and otherwise as a peer's message. Must run on a blocking thread of
/// a Tokio runtime.
pub fn send(target: &Target, catalogue: &Catalogue, message: &Message) -> Result<Delivery, WireError> {
    deliver(target, catalogue, message, &|| Ok(()))
}

/// Tells a session that is stopped on an error to continue.
pub fn retry(target: &Target, catalogue: &Catalogue) -> Result<Delivery, WireError> {
    deliver(target, catalogue, &Message::new(RETRY, false)?, &|| {
        let source = transcript_of(target, catalogue).open(true)?;
        let ending = source.as_ref().map(ending).transpose()?.unwrap_or_default();
        let is_at_work = ending.in_turn && !target.entry_now()?.is_idle();
        if !ending.on_error || is_at_work {
            return Err(ErrorCode::InvalidState.because("the session is not stopped on an error"));
        }
        Ok(())
    })
}

/// `check` runs once no other request can be sending to the session.
fn deliver(
    target: &Target,
    catalogue: &Catalogue,
    message: &Message,
    check: &dyn Fn() -> Result<(), WireError>,
) -> Result<Delivery, WireError> {
    let no_terminal = match Pane::take(target).and_then(|pane| pane.look().map(|_| pane)) {
        Ok(pane) => {
            check()?;
            let sending = Sending::begin(target, catalogue, &message.typed(), DeliveryRoute::Terminal)?;
            typing::submit(&pane, target, message, AtPermission::Queue)?;
            return sending.confirm(message);
        }
        Err(error) if error.code == ErrorCode::NotFound => error.msg,
        Err(error) => return Err(error),
    };

    let unavailable =
        |reason: &str| ErrorCode::CapabilityUnavailable.because(format!("{reason}, and {no_terminal}"));
    if message.is_command() {
        return Err(unavailable("a command has to be typed"));
    }
    let Some(path) = &target.entry.inbox else { return Err(unavailable("this Claude Code has no inbox")) };
    if let Some(setting) = inbox_setting::obstacle(&target.entry) {
        return Err(unavailable(&format!("it takes no peer's message, since {setting}")));
    }
    let _typist = Typist::wait_for(&path.to_string_lossy(), "")?;
    check()?;
    let sending = Sending::begin(target, catalogue, message.text(), DeliveryRoute::Inbox)?;
    tokio::runtime::Handle::current()
        .block_on(inbox::send(&sending.before, message.text()))
        .map_err(|error| unavailable(&format!("its inbox takes nothing ({error})")))?;
    sending.confirm(message)
}

pub(crate) fn transcript_of(target: &Target, catalogue: &Catalogue) -> Locator {
    Locator::new(catalogue, &target.entry.sid, Some(target.entry.likely_transcript()))
}

/// A message on its way.
struct Sending<'a> {
    target: &'a Target,
    /// The session's entry just before.
    before: Running,
    route: DeliveryRoute,
    transcript: Locator,
    /// Where the transcript ended just before.
    from: u64,
    lookout: Lookout,
}

impl<'a> Sending<'a> {
    fn begin(
        target: &'a Target,
        catalogue: &Catalogue,
        text: &str,
        route: DeliveryRoute,
    ) -> Result<Self, WireError> {
        let mut transcript = transcript_of(target, catalogue);
        let from = transcript.open(true)?.map_or(Ok(0), |source| source.lines_end())?;
        Ok(Self {
            target,
            before: target.entry_now()?,
            route,
            transcript,
            from,
            lookout: Lookout::new(text, from),
        })
    }

    fn confirm(mut self, message: &Message) -> Result<Delivery, WireError> {
        let began = Instant::now();
        loop {
            // Looked at first, so that whatever an ending session wrote is read afterwards.
            let has_ended = self.target.process.ends_within(Duration::ZERO);
            let source = self.transcript.open(false).map_err(|error| unconfirmed(&error.to_string()))?;
            let arrival = source.map_or(Ok(None), |source| self.lookout.look(&source));
            match arrival.map_err(|error| unconfirmed(&error.to_string()))? {
                Some(Arrival::Delivered { offset }) => return Ok(self.delivery(offset, false)),
                // Even an idle session takes a peer's message through its queue.
                Some(Arrival::Queued { offset }) => return Ok(self.delivery(offset, !self.before.is_idle())),
                Some(Arrival::UnknownCommand) => {
                    return Err(ErrorCode::InvalidArgs.because("the session knows no such command"));
                }
                None => {}
            }

            let now = Running::read(&self.before.home, self.target.pid());
            if message.is_command() {
                if let Some(now) = now.as_ref().filter(|now| now.sid != self.before.sid) {
                    return Ok(Delivery { sid: now.sid.clone(), ..self.delivery(0, false) });
                }
                if has_ended || began.elapsed() > COMMAND_SHOWS_WITHIN {
                    return Ok(self.delivery(self.from, false));
                }
            }
            if has_ended {
                return Err(unconfirmed("the session has ended"));
            }
            let began_to_wait = !self.before.is_waiting() && now.is_some_and(|now| now.is_waiting());
            if self.route == DeliveryRoute::Inbox && began_to_wait && began.elapsed() > HELD_AFTER {
                return Err(ErrorCode::InvalidState.because(
                    "the session holds the message until someone lets it in at its terminal, as one that bypasses \
                     permissions does. To spare that, set \"crossSessionInbound\" to \"accept\" in its settings",
                ));
            }
            if began.elapsed() > ARRIVES_WITHIN {
                return Err(unconfirmed(match self.route {
                    DeliveryRoute::Terminal => "a hook may have blocked it",
                    DeliveryRoute::Inbox => {
                        "its setting \"crossSessionInbound\" may refuse or hold such messages"
                    }
                }));
            }
            thread::sleep(POLL.max(began.elapsed() / 50));
        }
    }

    fn delivery(&self, offset: u64, queued: bool) -> Delivery {
        Delivery { sid: self.before.sid.clone(), route: self.route, queued, offset }
    }
}

fn unconfirmed(reason: &str) -> WireError {
    ErrorCode::InvalidState.because(format!(
        "the message was sent, but the session's transcript does not show it: {reason}. Look before you send it again"
    ))
}
