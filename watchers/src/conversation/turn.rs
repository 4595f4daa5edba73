//! Follows one message through a transcript: its arrival, and then the turn that it belongs to.

use std::io;

use ccmsg_protocol::{EntryBody, PromptForm, TurnState};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{
    entries::bodies,
    incoming::Delivery,
    markup::{join, texts},
    speech::speech,
};
use crate::{
    record::{Kind, Record, scan},
    source::Source,
    work::Cancel,
};

const UNKNOWN_COMMAND: &str = "Unknown command";

/// The characters by which a text is recognised again. Terminals and Claude Code change its white
/// space, its symbols and how its accents are encoded.
pub fn essence(text: &str) -> String {
    let is_kept = |letter: &char| {
        letter.is_ascii_graphic() || (letter.is_alphanumeric() && !is_combining_mark(*letter))
    };
    text.nfd().filter(is_kept).collect()
}

/// Looks out for a message that is about to be sent.
pub struct Lookout {
    essence: String,
    read_to: u64,
    /// What comes out of the queue was sent earlier, even if its words are the same.
    is_dequeuing: bool,
}

/// How a message first showed in the transcript.
#[derive(Debug, PartialEq)]
pub enum Arrival {
    Delivered { offset: u64 },
    Queued { offset: u64 },
    UnknownCommand,
}

impl Lookout {
    /// `from` is where the transcript ends before the message is sent.
    pub fn new(message: &str, from: u64) -> Self {
        Self { essence: essence(message), read_to: from, is_dequeuing: false }
    }

    /// Reads what was added since the last look.
    pub fn look(&mut self, source: &Source) -> io::Result<Option<Arrival>> {
        let end = source.lines_end()?;
        let mut arrival = None;
        scan(source, self.read_to.min(end)..end, &Cancel::default(), &mut |record: &Record<'_>| {
            if arrival.is_none() && !record.sidechain {
                arrival = self.arrival_in(record);
            }
        })?;
        self.read_to = end;
        Ok(arrival)
    }

    fn arrival_in(&mut self, record: &Record<'_>) -> Option<Arrival> {
        let offset = record.offset;
        let is_ours = || spellings(record).contains(&self.essence);
        match record.kind {
            Kind::QueueOperation if record.operation.is("dequeue") => self.is_dequeuing = true,
            Kind::QueueOperation if is_ours() => return Some(Arrival::Queued { offset }),
            Kind::Assistant => self.is_dequeuing = false,
            Kind::System if self.essence.starts_with('/') && is_unknown_command(record) => {
                return Some(Arrival::UnknownCommand);
            }
            Kind::User | Kind::System if !self.is_dequeuing && is_ours() => {
                return Some(Arrival::Delivered { offset });
            }
            _ => {}
        }
        None
    }
}

/// How far the turn of one message has come, by the transcript alone.
pub struct Turn {
    pub state: TurnState,
    /// The last thing that the session said, or that a command printed.
    pub reply: Option<String>,
    pub error: Option<String>,
    /// Where the message first showed.
    offset: u64,
    read_to: u64,
    /// The message's essence, if it had to wait.
    queued: Option<String>,
    is_command: bool,
    has_begun: bool,
    ends_in_reply: bool,
}

impl Turn {
    pub fn at(offset: u64) -> Self {
        Self {
            state: TurnState::Working,
            reply: None,
            error: None,
            offset,
            read_to: offset,
            queued: None,
            is_command: false,
            has_begun: false,
            ends_in_reply: false,
        }
    }

    /// The rest of whatever turn is running where the transcript now ends.
    pub fn from_here(end: u64) -> Self {
        Self { offset: u64::MAX, has_begun: true, ..Self::at(end) }
    }

    pub fn is_over(&self) -> bool {
        !matches!(self.state, TurnState::Queued | TurnState::Working)
    }

    /// Reads what was added since the last time.
    pub fn catch_up(&mut self, source: &Source, cancel: &Cancel) -> io::Result<()> {
        let end = source.lines_end()?;
        if end < self.read_to {
            return Err(io::Error::other("the transcript no longer holds that message"));
        }
        scan(source, self.read_to..end, cancel, &mut |record: &Record<'_>| {
            if !record.sidechain {
                self.apply(record);
            }
        })?;
        self.read_to = end;
        Ok(())
    }

    /// Ends a turn whose end was never written, once its session is known to do nothing. That is so after a
    /// command, after Escape before any reply, and when the process has ended.
    pub fn conclude(&mut self, is_running: bool) {
        self.state = match self.state {
            TurnState::Queued => TurnState::Abandoned,
            TurnState::Working if self.error.is_some() => TurnState::Failed,
            TurnState::Working if self.ends_in_reply || self.is_command => TurnState::Finished,
            TurnState::Working if is_running => TurnState::Interrupted,
            TurnState::Working => TurnState::Abandoned,
            over => over,
        };
    }

    fn apply(&mut self, record: &Record<'_>) {
        match self.state {
            _ if record.offset == self.offset => self.begin(record),
            TurnState::Queued => self.apply_while_queued(record),
            TurnState::Working if ends_turn(record) => {
                self.state = if self.error.is_some() { TurnState::Failed } else { TurnState::Finished };
            }
            TurnState::Working => {
                for body in bodies(record) {
                    self.apply_while_working(record, body);
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, record: &Record<'_>) {
        let spellings = spellings(record);
        // A command may leave no record of its own, or only once it is done.
        self.is_command = spellings.last().is_none_or(|typed| typed.starts_with(['/', '!']));
        if record.kind == Kind::QueueOperation {
            self.state = TurnState::Queued;
            self.queued = spellings.into_iter().next();
        }
    }

    fn apply_while_queued(&mut self, record: &Record<'_>) {
        let message = self.queued.as_deref().unwrap_or_default();
        if record.kind != Kind::QueueOperation {
            // A peer's message is delivered inside a preamble, and several prompts may be joined.
            if spellings(record).iter().any(|spelling| spelling.contains(message)) {
                self.state = TurnState::Working;
            }
        } else if record.operation.is("popAll") {
            self.state = TurnState::Abandoned;
        }
    }

    fn apply_while_working(&mut self, record: &Record<'_>, body: EntryBody) {
        match body {
            EntryBody::Reply(reply) => {
                self.reply = Some(reply.text);
                self.has_begun = true;
                self.ends_in_reply = true;
            }
            EntryBody::Call(_) | EntryBody::Thinking(_) => {
                self.has_begun = true;
                self.ends_in_reply = false;
            }
            EntryBody::Output(output) if self.is_command => self.reply = Some(output.text),
            EntryBody::Error(error) => self.error = Some(error.text),
            EntryBody::Interrupt(_) => self.state = TurnState::Interrupted,
            // Prompts that waited together begin one turn. Any other begins the next.
            EntryBody::Prompt(prompt)
                if record.kind == Kind::User
                    && prompt.form == PromptForm::Words
                    && (self.has_begun || self.queued.is_none()) =>
            {
                self.conclude(true);
            }
            _ => {}
        }
    }
}

/// How a transcript ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ending {
    /// A turn has begun, and its end is not written.
    pub in_turn: bool,
    /// The last that came from the model is an error.
    pub on_error: bool,
}

/// Reads backwards, only as far as the last word from the model.
pub fn ending(source: &Source) -> io::Result<Ending> {
    let end = source.lines_end()?;
    let mut window: u64 = 64 << 10;
    loop {
        let start = end.saturating_sub(window);
        let mut ending = Ending::default();
        let mut heard_the_model = false;
        scan(source, start..end, &Cancel::default(), &mut |record: &Record<'_>| {
            if !record.sidechain {
                heard_the_model |= record.is_real_reply() || record.api_error;
                ending.apply(record);
            }
        })?;
        if heard_the_model || start == 0 {
            return Ok(ending);
        }
        window *= 4;
    }
}

impl Ending {
    fn apply(&mut self, record: &Record<'_>) {
        if ends_turn(record) {
            self.in_turn = false;
        } else if record.api_error {
            *self = Self { in_turn: false, on_error: true };
        } else if record.is_real_reply() {
            *self = Self { in_turn: true, on_error: false };
        } else if record.kind == Kind::User {
            match bodies(record).last() {
                Some(EntryBody::Interrupt(_)) => self.in_turn = false,
                Some(EntryBody::Output(_) | EntryBody::Summary(_)) | None => {}
                Some(_) => self.in_turn = true,
            }
        }
    }
}

fn ends_turn(record: &Record<'_>) -> bool {
    record.kind == Kind::System && record.subtype.is("turn_duration")
}

fn is_unknown_command(record: &Record<'_>) -> bool {
    record.content.string().is_some_and(|text| text.starts_with(UNKNOWN_COMMAND))
}

/// The essence of the message that a record queues or delivers: as written, and then as it was typed.
fn spellings(record: &Record<'_>) -> Vec<String> {
    let Some(delivery) = Delivery::queued_by(record).or_else(|| Delivery::of(record)) else {
        return Vec::new();
    };
    let written = join(texts(&delivery.blocks));
    let typed = speech(record).map(|speech| speech.text);
    written.into_iter().chain(typed).map(|text| essence(&text)).collect()
}
