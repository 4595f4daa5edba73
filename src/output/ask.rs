//! What a session asks, for a person to decide on. Nothing is cut or joined.

use ccmsg_protocol::{Ask, AskedCall, CallDetail, Sid};

use super::{conversation::detail, line, short, style::*};

/// Whole lines, with styles. Empty for a dialog of which nothing is known.
pub(crate) fn text(ask: &Ask) -> String {
    let mut text = String::new();
    if let Some(call) = &ask.call {
        text += &asked("asks", call);
    }
    for call in &ask.candidates {
        text += &asked("may be asking", call);
    }
    if let Some(doubt) = &ask.cannot_tell {
        text += &warning(doubt);
    }
    text
}

/// As [`text`], with a last line of [`advice`].
pub(crate) fn with_advice(sid: &Sid, ask: &Ask) -> String {
    format!("{}{DIM}{}{DIM:#}", text(ask), advice(short(sid), ask))
}

/// How to answer, or why that cannot be done from here.
pub(crate) fn advice(session: &str, ask: &Ask) -> String {
    let answer = match ask.call.as_ref().map(|call| &call.detail) {
        _ if ask.route.is_none() => return line(ask.cannot_answer.as_deref().unwrap_or_default()),
        Some(CallDetail::Question(_)) => "ANSWER...",
        _ => "--allow (or --deny)",
    };
    format!("To answer: ccmsg answer {session} --ask {} {answer}", line(&ask.id))
}

fn asked(verb: &str, call: &AskedCall) -> String {
    let who = match call.agent_name.as_ref().or(call.agent_id.as_ref()) {
        Some(agent) => format!("Its agent \"{}\"", line(agent)),
        None => "It".to_owned(),
    };
    let what = match &call.detail {
        CallDetail::Command(_) => "to run".to_owned(),
        CallDetail::Edit(edit) if edit.everywhere == Some(true) => {
            "to edit every place that matches".to_owned()
        }
        CallDetail::Edit(_) => "to edit".to_owned(),
        CallDetail::Write(write) if write.diff.is_some() => "to overwrite".to_owned(),
        CallDetail::Write(_) => "to write".to_owned(),
        CallDetail::Read(_) => "to read".to_owned(),
        CallDetail::Question(_) => "you".to_owned(),
        CallDetail::Plan(_) => "you to approve a plan".to_owned(),
        _ => format!("to use {}", line(&call.tool)),
    };
    let caution = call.caution.as_deref().map(warning).unwrap_or_default();
    format!("{URGENT}{who} {verb} {what}:{URGENT:#}\n{}{caution}", detail(&call.detail))
}

fn warning(sentence: &str) -> String {
    format!("{BAD}{}{BAD:#}\n", line(sentence))
}
