//! What a record does to the turn: begins it, carries it on or ends it.

use super::{
    incoming::{Delivery, Incoming},
    speech::request,
};
use crate::record::{Block, Kind, Record};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    /// Something that the model will answer, or a part of its answer with more to come.
    Work,
    /// Words of a reply. Older versions do not say whether they are its last.
    Reply {
        is_last: bool,
    },
    /// Claude Code's note that the turn is over.
    End,
    Failure,
    /// A command of the person's, which asks nothing of the model.
    Command,
    /// The person cut the turn short, or a command has finished.
    Halt,
}

pub(crate) fn step(record: &Record<'_>) -> Option<Step> {
    match record.kind {
        Kind::Assistant if record.api_error => Some(Step::Failure),
        Kind::Assistant if record.is_real_reply() => Some(reply(record)),
        Kind::User if record.holds_a_result() => Some(Step::Work),
        Kind::System if record.subtype.is("turn_duration") => Some(Step::End),
        Kind::User | Kind::System => match Delivery::of(record)?.read()? {
            Incoming::Prompt(..) if request(record).is_none() => Some(Step::Command),
            Incoming::Prompt(..) | Incoming::Messages(_) | Incoming::Notification(_) => Some(Step::Work),
            Incoming::Interrupt | Incoming::Output(_) => Some(Step::Halt),
            Incoming::Summary(_) => None,
        },
        _ => None,
    }
}

fn reply(record: &Record<'_>) -> Step {
    let reason = record.stop_reason;
    let goes_on = reason.is("tool_use") || reason.is("pause_turn");
    match record.blocks.last() {
        Some(Block::Text(_)) if !goes_on => Step::Reply { is_last: reason.exists() },
        _ => Step::Work,
    }
}

/// Whether trying again can help with the error in this record. `None` if it does not say of what kind it is.
pub(crate) fn can_retry(record: &Record<'_>) -> Option<bool> {
    let kind = record.field("error").text();
    match (kind.as_deref(), record.field("apiErrorStatus").number()) {
        (Some("authentication_failed" | "billing_error" | "invalid_request"), _) => Some(false),
        (_, Some(status)) => Some(matches!(status, 408 | 409 | 429 | 500..)),
        (Some(_), None) => Some(true),
        (None, None) => None,
    }
}
