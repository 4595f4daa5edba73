//! From what a person types to the options that they mean.

use ccmsg_protocol::{Choice, Question};

use crate::exit::Exit;

/// One argument for each question. A lone question that takes several options may have one argument for each.
pub(super) fn of_all(questions: &[Question], typed: &[String]) -> Result<Vec<Choice>, Exit> {
    match questions {
        [only] if only.multiple => {
            let (labels, words): (Vec<_>, Vec<_>) =
                typed.iter().map(|typed| of(only, typed)).map(|choice| (choice.labels, choice.text)).unzip();
            let words: Vec<String> = words.into_iter().flatten().collect();
            Ok(vec![Choice { labels: labels.concat(), text: (!words.is_empty()).then(|| words.join(", ")) }])
        }
        _ if questions.len() == typed.len() => {
            Ok(questions.iter().zip(typed).map(|(question, typed)| of(question, typed)).collect())
        }
        _ => Err(Exit::Usage(format!(
            "each question needs one answer, in quotes if it has spaces: {} asked, {} given",
            questions.len(),
            typed.len()
        ))),
    }
}

/// Labels in any case, and then the person's own words.
pub(super) fn of(question: &Question, typed: &str) -> Choice {
    let mut labels = Vec::new();
    let mut rest = typed.trim();
    while let Some((label, after)) = leading_label(question, rest) {
        labels.push(label);
        rest = after;
    }
    Choice { labels, text: (!rest.is_empty()).then(|| rest.to_owned()) }
}

pub(super) fn describe(choice: &Choice) -> String {
    let words = choice.text.iter().map(|text| format!("in your own words, \"{text}\""));
    choice.labels.iter().cloned().chain(words).collect::<Vec<_>>().join(", ")
}

/// The longest label that `text` begins with, and what follows its comma. A label may hold commas itself.
fn leading_label<'a>(question: &Question, text: &'a str) -> Option<(String, &'a str)> {
    let commas = text.rmatch_indices(',').map(|(at, _)| at).filter(|_| question.multiple);
    let mut ends = [text.len()].into_iter().chain(commas).filter(|end| *end > 0);
    ends.find_map(|end| {
        let typed = text[..end].trim();
        let labels = || question.options.iter().map(|option| &option.label);
        let exact = labels().find(|label| *label == typed);
        let label = exact.or_else(|| labels().find(|label| label.to_lowercase() == typed.to_lowercase()))?;
        Some((label.clone(), text.get(end + 1..).unwrap_or_default().trim_start()))
    })
}
