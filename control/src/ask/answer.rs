//! A person's answer, checked against what was asked.

use ccmsg_protocol::{CallDetail, Choice, Decision, ErrorCode, Question, SessionAnswerArgs, WireError};

use crate::text::Text;

#[derive(Debug, PartialEq)]
pub(crate) enum Answer {
    Allow,
    /// With a reason the turn goes on.
    Deny(Option<Text>),
    Choices(Vec<Chosen>),
}

/// The answer to one question.
#[derive(Debug, PartialEq)]
pub(crate) struct Chosen {
    pub(crate) question: Question,
    /// Places among the question's options, in rising order.
    pub(crate) options: Vec<usize>,
    pub(crate) text: Option<Text>,
}

impl Answer {
    pub(super) fn new(args: &SessionAnswerArgs, asked: &CallDetail) -> Result<Self, WireError> {
        let reason = words("the reason", args.reason.as_deref())?;
        let questions = match asked {
            CallDetail::Question(detail) => Some(&detail.questions),
            _ => None,
        };
        match (args.decision, questions) {
            (Decision::Allow, _) if reason.is_some() => Err(invalid("a reason goes only with a denial")),
            (Decision::Allow, Some(questions)) => Self::choices(questions, &args.answers),
            (_, None) if !args.answers.is_empty() => {
                Err(invalid("the session asks no question: allow or deny what it asks"))
            }
            (Decision::Allow, None) => Ok(Self::Allow),
            (Decision::Deny, Some(_)) if reason.is_some() || !args.answers.is_empty() => {
                Err(invalid("a question is declined without words; to say something, give it as the answer"))
            }
            (Decision::Deny, _) => Ok(Self::Deny(reason)),
        }
    }

    fn choices(questions: &[Question], choices: &[Choice]) -> Result<Self, WireError> {
        if questions.len() != choices.len() {
            let (asked, given) = (questions.len(), choices.len());
            return Err(invalid(format!("each question needs one answer: {asked} asked, {given} given")));
        }
        let chosen = questions.iter().zip(choices).map(|(question, choice)| Chosen::new(question, choice));
        Ok(Self::Choices(chosen.collect::<Result<_, _>>()?))
    }
}

impl Chosen {
    fn new(question: &Question, choice: &Choice) -> Result<Self, WireError> {
        let labels: Vec<&str> = question.options.iter().map(|option| option.label.as_str()).collect();
        let mut options = Vec::new();
        for label in &choice.labels {
            let Some(place) = labels.iter().position(|offered| offered == label) else {
                return Err(invalid(format!("{label:?} is not among the options, which are {labels:?}")));
            };
            options.push(place);
        }
        options.sort_unstable();
        options.dedup();
        let text = words("the answer", choice.text.as_deref())?;
        match options.len() + usize::from(text.is_some()) {
            0 => Err(invalid(format!("{:?} has no answer", question.text))),
            2.. if !question.multiple => Err(invalid(format!("{:?} takes only one answer", question.text))),
            _ => Ok(Self { question: question.clone(), options, text }),
        }
    }
}

fn words(what: &str, text: Option<&str>) -> Result<Option<Text>, WireError> {
    let text = text.map(|text| Text::new(what, text.trim())).transpose()?;
    Ok(text.filter(|text| !text.trim().is_empty()))
}

fn invalid(problem: impl Into<String>) -> WireError {
    ErrorCode::InvalidArgs.because(problem)
}
