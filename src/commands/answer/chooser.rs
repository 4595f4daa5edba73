//! Lets a person at a terminal choose an answer. An empty line chooses nothing.

use std::io::{self, Write};

use ccmsg_protocol::{CallDetail, Choice, Question};

use super::{Answer, choice};
use crate::output::line;

pub(super) fn choose(asked: &CallDetail) -> io::Result<Option<Answer>> {
    match asked {
        CallDetail::Question(asked) => {
            let choices = asked.questions.iter().map(pick).collect::<io::Result<Option<Vec<_>>>>()?;
            Ok(choices.map(Answer::Choices))
        }
        CallDetail::Plan(_) => decide("Approve it?"),
        _ => decide("Allow it this once?"),
    }
}

fn decide(question: &str) -> io::Result<Option<Answer>> {
    loop {
        let Some(typed) = prompt(&format!("{question} y: yes, n: no, r: no, with a reason"))? else {
            return Ok(None);
        };
        match &*typed.to_lowercase() {
            "y" | "yes" => return Ok(Some(Answer::Allow)),
            "n" | "no" => return Ok(Some(Answer::Deny(None))),
            "r" => return Ok(prompt("What should it do instead?")?.map(|reason| Answer::Deny(Some(reason)))),
            _ => {}
        }
    }
}

fn pick(question: &Question) -> io::Result<Option<Choice>> {
    let how = if question.multiple { "numbers or labels with commas between" } else { "a number or a label" };
    let typed = prompt(&format!("{} Give {how}, or your own words", line(&question.text)))?;
    Ok(typed.map(|typed| {
        let by_label = choice::of(question, &typed);
        match numbered(question, &typed) {
            Some(labels) if by_label.labels.is_empty() => Choice { labels, text: None },
            _ => by_label,
        }
    }))
}

/// The numbers are those that were just printed. Only labels are sent.
fn numbered(question: &Question, typed: &str) -> Option<Vec<String>> {
    let label = |number: &str| {
        let place = number.trim().parse::<usize>().ok()?.checked_sub(1)?;
        Some(question.options.get(place)?.label.clone())
    };
    typed.split(',').map(label).collect()
}

fn prompt(text: &str) -> io::Result<Option<String>> {
    write!(io::stderr(), "{text}\n> ")?;
    let mut typed = String::new();
    io::stdin().read_line(&mut typed)?;
    Ok(Some(typed.trim().to_owned()).filter(|typed| !typed.is_empty()))
}
