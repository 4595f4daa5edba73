use std::{collections::HashSet, time::Duration};

use ccmsg_client::{Event, Subscription};
use ccmsg_protocol::{SessionState, SessionSummary, SessionSummaryData, Topic};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use super::answer::{CALL_FOLLOWS_WITHIN, lacks_call, shown};
use crate::{
    context::Context,
    exit::Exit,
    listing::Listing,
    naming::{Session, SessionName},
    output::{self, line, remark, row, say, short, style::*},
    when,
};

/// A turn that fails shows as idle just before its error reaches the transcript.
const ERROR_FOLLOWS_WITHIN: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The start of the session's id, its title or part of that, or its folder's name
    #[arg(required_unless_present = "any")]
    session: Option<String>,
    /// Print the id of a session that is waiting or stopped on an error, or else of the next that is, or that
    /// finishes a turn
    #[arg(long, conflicts_with = "session")]
    any: bool,
    /// Give up after this long, such as 90s or 10m, with exit code 1
    #[arg(long, value_name = "TIME", value_parser = when::duration)]
    timeout: Option<Duration>,
}

/// What cannot be told at present. Each cause is said when it arises.
#[derive(Default)]
struct Doubts(Vec<String>);

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let patience = args.timeout.unwrap_or(Duration::MAX);
    let mut doubts = Doubts::default();
    let Some(name) = &args.session else {
        let listing = Listing::open(&context.connect().await?, Topic::RunningSessions).await?;
        let found = timeout(patience, next_in_need(listing, &mut doubts)).await;
        let found = found.map_err(|_| doubts.give_up("no session needs you", "a session needs you"))??;
        return report_any(&found, context);
    };
    let session = SessionName::from(name.as_str()).resolve(context).await?;
    let rows = session.client.subscribe(&Topic::SessionSummary(session.sid.clone())).await?;
    let rested = timeout(patience, until_at_rest(rows, &mut doubts)).await;
    let working = format!("{} is still working", session.short());
    let rested = rested.map_err(|_| doubts.give_up(&working, &working))??;
    report(&session, &rested, context)
}

/// The session's row, under its newest id, once it is not working.
async fn until_at_rest(
    mut rows: Subscription<SessionSummaryData>,
    doubts: &mut Doubts,
) -> anyhow::Result<SessionSummary> {
    let mut is_first = true;
    // A row that stands unless the transcript soon adds to it, and until when that may happen.
    let mut settling: Option<(SessionSummary, Instant)> = None;
    loop {
        let event = match &settling {
            None => rows.next_event().await?,
            Some((row, deadline)) => match timeout_at(*deadline, rows.next_event()).await {
                Ok(event) => event?,
                Err(_) => return Ok(row.clone()),
            },
        };
        match event {
            Event::Update(update) => {
                let row = update.data.session;
                doubts.set(row.cannot_tell.iter().cloned().collect());
                let hold = match row.state {
                    SessionState::Busy | SessionState::Running => None,
                    SessionState::Idle if !is_first => Some(ERROR_FOLLOWS_WITHIN),
                    SessionState::Waiting if lacks_call(&row) => Some(CALL_FOLLOWS_WITHIN),
                    _ => return Ok(row),
                };
                let earlier_deadline = settling.map(|(_, deadline)| deadline);
                settling = hold.map(|hold| (row, earlier_deadline.unwrap_or(Instant::now() + hold)));
                is_first = false;
            }
            Event::Problem { error, .. } => doubts.set(vec![error.msg]),
            Event::Recovered { .. } => doubts.set(Vec::new()),
        }
    }
}

async fn next_in_need(mut listing: Listing, doubts: &mut Doubts) -> anyhow::Result<SessionSummary> {
    // By time alone, since a turn keeps its time when its session moves to the background.
    let finished_before: HashSet<u64> = listing.rows().iter().filter_map(|row| row.unseen_turn_at).collect();
    let is_in_need = |row: &&SessionSummary| {
        row.needs_you == Some(true) || row.unseen_turn_at.is_some_and(|at| !finished_before.contains(&at))
    };
    let mut call_due: Option<Instant> = None;
    loop {
        doubts.set([listing.unreadable(), listing.missing_machines()].concat());
        let Some(row) = listing.rows().into_iter().find(is_in_need).cloned() else {
            call_due = None;
            listing.changed().await?;
            continue;
        };
        if !lacks_call(&row) {
            return Ok(row);
        }
        let deadline = *call_due.get_or_insert(Instant::now() + CALL_FOLLOWS_WITHIN);
        let Ok(changed) = timeout_at(deadline, listing.changed()).await else { return Ok(row) };
        changed?;
    }
}

fn report(session: &Session, row: &SessionSummary, context: &Context) -> anyhow::Result<()> {
    shown::remember(context, &row.sid, row.ask.as_ref());
    let state = if row.state == SessionState::Ended { "gone".to_owned() } else { row.state.to_string() };
    if context.json {
        let mut report = json!(row);
        report["state"] = json!(state);
        return Ok(output::json(&report)?);
    }
    if row.sid != session.sid {
        remark!("ccmsg: the session went on as {}", short(&row.sid));
    }
    say!("{state}")?;
    explain(row);
    Ok(())
}

/// Only the id goes to standard output, so that it can be handed to another command.
fn report_any(row: &SessionSummary, context: &Context) -> anyhow::Result<()> {
    shown::remember(context, &row.sid, row.ask.as_ref());
    if context.json {
        return Ok(output::json(row)?);
    }
    say!("{}", *row.sid)?;
    let (style, state) = row::state(row.state);
    remark!("{style}{state}{style:#}  {BOLD}{}{BOLD:#}", line(row.title.as_deref().unwrap_or(&row.cwd)));
    explain(row);
    Ok(())
}

fn explain(row: &SessionSummary) {
    if let Some(ask) = &row.ask {
        remark!("{}", output::ask::with_advice(&row.sid, ask));
    } else if let Some(error) = row.api_error.as_ref().filter(|_| row.state == SessionState::Error) {
        remark!("{BAD}{}{BAD:#}", output::block(&error.text));
    }
}

impl Doubts {
    fn set(&mut self, causes: Vec<String>) {
        for cause in causes.iter().filter(|cause| !self.0.contains(cause)) {
            remark!("{URGENT}ccmsg:{URGENT:#} {}", line(cause));
        }
        self.0 = causes;
    }

    /// `known` is what to say if nothing is in doubt, and `question` what cannot be told otherwise.
    fn give_up(&self, known: &str, question: &str) -> Exit {
        if self.0.is_empty() {
            return Exit::Negative(known.to_owned());
        }
        Exit::Negative(format!("cannot tell whether {question}: {}", self.0.join("; ")))
    }
}
