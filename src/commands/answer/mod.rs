mod choice;
mod chooser;
pub(super) mod shown;

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use ccmsg_protocol::{
    Ask, AskedCall, CallDetail, Choice, Decision, SessionAnswerArgs, SessionSummary, SessionSummaryData,
    Topic,
};
use tokio::time::{Instant, timeout_at};

use crate::{
    context::Context,
    exit::Exit,
    naming::{Session, SessionName},
    output::{self, ask, line, remark, say},
};

/// A session shows as waiting just before its call reaches the transcript.
pub(super) const CALL_FOLLOWS_WITHIN: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// For each question, an option's label or your own words. Separate several labels by commas
    #[arg(value_name = "ANSWER", conflicts_with_all = ["allow", "deny"])]
    answers: Vec<String>,
    /// Allow this one call, or approve the plan
    #[arg(long, conflicts_with = "deny")]
    allow: bool,
    /// Refuse. With a reason the turn goes on, and without one it ends
    #[arg(long, value_name = "REASON", num_args = 0..=1)]
    deny: Option<Option<String>>,
    /// Do nothing unless this is the id of what it asks [default: the one last shown in this terminal or script]
    #[arg(long, value_name = "ID")]
    ask: Option<String>,
}

enum Answer {
    Allow,
    Deny(Option<String>),
    Choices(Vec<Choice>),
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let row = settled_row(&session).await?;
    let session = Session { sid: row.sid, ..session };
    let Some(ask) = row.ask else {
        shown::remember(context, &session.sid, None);
        return Err(
            Exit::Negative(format!("{} asks nothing now, so no answer was given", session.short())).into()
        );
    };

    let is_given = args.allow || args.deny.is_some() || !args.answers.is_empty();
    let seen = args.ask.clone().or_else(|| shown::last(context, &session.sid).filter(|_| is_given));
    if seen.is_some_and(|seen| seen != ask.id) {
        show(context, &session, &ask);
        anyhow::bail!(
            "that is no longer what the session asks, so the answer was not given. It now asks the above"
        );
    }
    let Some(call) = ask.call.as_ref().filter(|_| is_given || ask.route.is_some()) else {
        show(context, &session, &ask);
        anyhow::bail!("{}", ask.cannot_answer.unwrap_or_default());
    };
    let answer = if is_given { args.answer(call)? } else { choose(context, &session, &ask, call)? };

    let outcome = answer.describe(call);
    let result = session.call(answer.request(&session, &ask)).await?;
    shown::answered(context, &session.sid, &ask);
    if context.json {
        return Ok(output::json(&result)?);
    }
    Ok(say!("{}", line(&outcome))?)
}

async fn settled_row(session: &Session) -> anyhow::Result<SessionSummary> {
    let topic = Topic::SessionSummary(session.sid.clone());
    let mut rows = session.client.subscribe::<SessionSummaryData>(&topic).await?;
    let mut row = rows.next().await?.data.session;
    let deadline = Instant::now() + CALL_FOLLOWS_WITHIN;
    while lacks_call(&row)
        && let Ok(update) = timeout_at(deadline, rows.next()).await
    {
        row = update?.data.session;
    }
    Ok(row)
}

pub(super) fn lacks_call(row: &SessionSummary) -> bool {
    row.ask.as_ref().is_some_and(|ask| ask.call.is_none())
}

fn choose(context: &Context, session: &Session, ask: &Ask, call: &AskedCall) -> anyhow::Result<Answer> {
    show(context, session, ask);
    if !io::stdin().is_terminal() {
        return Err(Exit::Usage(format!("no answer was given. {}", ask::advice(session.short(), ask))).into());
    }
    chooser::choose(&call.detail)?.ok_or_else(|| Exit::Negative("left unanswered".to_owned()).into())
}

fn show(context: &Context, session: &Session, ask: &Ask) {
    shown::remember(context, &session.sid, Some(ask));
    remark!("{}", ask::text(ask).trim_end());
}

impl Args {
    fn answer(&self, call: &AskedCall) -> Result<Answer, Exit> {
        match (&self.deny, &call.detail) {
            (Some(reason), _) => Ok(Answer::Deny(reason.clone())),
            (None, CallDetail::Question(_)) if self.allow => {
                Err(Exit::Usage("it asks a question: give an option's label or your own words".to_owned()))
            }
            (None, CallDetail::Question(asked)) => {
                Ok(Answer::Choices(choice::of_all(&asked.questions, &self.answers)?))
            }
            (None, _) if self.allow => Ok(Answer::Allow),
            (None, _) => Err(Exit::Usage("it asks no question: give --allow or --deny".to_owned())),
        }
    }
}

impl Answer {
    fn request(self, session: &Session, ask: &Ask) -> SessionAnswerArgs {
        let (decision, reason, answers) = match self {
            Self::Allow => (Decision::Allow, None, Vec::new()),
            Self::Deny(reason) => (Decision::Deny, reason, Vec::new()),
            Self::Choices(choices) => (Decision::Allow, None, choices),
        };
        SessionAnswerArgs {
            sid: session.sid.clone(),
            ask_id: ask.id.clone(),
            decision,
            reason,
            answers,
            idempotency_key: None,
        }
    }

    fn describe(&self, call: &AskedCall) -> String {
        match self {
            Self::Allow => format!("Allowed {}: {}", call.tool, call.summary),
            Self::Deny(_) => format!("Denied {}: {}", call.tool, call.summary),
            Self::Choices(choices) => {
                format!("Answered: {}", choices.iter().map(choice::describe).collect::<Vec<_>>().join("; "))
            }
        }
    }
}
