use ccmsg_protocol::{SessionState, SessionSummary};
use serde_json::json;

use crate::{
    context::{Context, Sessions, machine},
    output::{self, Cell, Table, age, clip, remark, resume_command, say, short, style::*},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also list the sessions that ended in the last 7 days, and how to resume each
    #[arg(short, long)]
    all: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let client = context.connect().await?;
    let (ended, running): (Vec<_>, Vec<_>) =
        Sessions::open(&client).await?.rows().into_iter().partition(|it| it.state == SessionState::Ended);
    let shown = running.iter().chain(ended.iter().filter(|_| args.all));
    if context.json {
        let rows = shown.map(|session| {
            let mut row = json!(session);
            row["resume"] = json!(resume(session));
            row
        });
        return Ok(output::json(&rows.collect::<Vec<_>>())?);
    }

    let instances = &client.hello().instances;
    let mut table =
        Table::new(&["ID", "STATE", "TITLE", "MACHINE", "WHERE", "TODOS", "CONTEXT", "ACTIVE", "NOTE"]);
    for session in shown {
        table.row([
            (ACCENT, short(&session.sid).to_owned()),
            state(session.state),
            (BOLD, clip(session.title.as_deref().unwrap_or_default(), 40)),
            (PLAIN, if instances.len() > 1 { machine(&session.instance).to_owned() } else { String::new() }),
            (PLAIN, clip(&place(session), 40)),
            (
                PLAIN,
                session
                    .todos
                    .as_ref()
                    .map(|todos| format!("{}/{}", todos.done, todos.total))
                    .unwrap_or_default(),
            ),
            (
                PLAIN,
                session
                    .context_tokens
                    .map(|tokens| format!("{}k", (tokens + 500) / 1000))
                    .unwrap_or_default(),
            ),
            (DIM, format!("{} ago", age(session.last_activity_at))),
            note(session),
        ]);
    }
    table.print()?;
    if running.is_empty() {
        remark!("No session is running.");
    }
    for lost in instances.iter().filter(|instance| !instance.reachable) {
        remark!(
            "{URGENT}{} is unreachable{URGENT:#}, so its sessions are not listed.",
            output::line(machine(&lost.id))
        );
    }
    if args.all && !ended.is_empty() {
        say!("\n{BOLD}To resume{BOLD:#}")?;
        ended
            .iter()
            .try_for_each(|session| say!("{ACCENT}{}{ACCENT:#}  {}", short(&session.sid), resume(session)))?;
    } else if !ended.is_empty() {
        remark!("{DIM}{} ended lately. `ccmsg ls --all` shows how to resume.{DIM:#}", ended.len());
    }
    Ok(())
}

pub(super) fn state(state: SessionState) -> Cell {
    let style = match state {
        SessionState::Waiting => URGENT,
        SessionState::Error => BAD,
        SessionState::Busy => GOOD,
        SessionState::Running | SessionState::Idle => PLAIN,
        SessionState::Ended => DIM,
    };
    (style, state.to_string())
}

/// Why the session needs a person, if it does.
pub(super) fn note(session: &SessionSummary) -> Cell {
    match (session.state, &session.api_error) {
        (SessionState::Waiting, _) => {
            let since = session.waiting_since.map(|since| format!(" for {}", age(since))).unwrap_or_default();
            (URGENT, format!("{}{since}", clip(session.waiting_for.as_deref().unwrap_or("an answer"), 60)))
        }
        (SessionState::Error, Some(error)) => (BAD, clip(&error.text, 60)),
        _ => (PLAIN, String::new()),
    }
}

fn place(session: &SessionSummary) -> String {
    match (&session.repo, &session.branch) {
        (Some(repo), Some(branch)) => format!("{repo} ({branch})"),
        (Some(repo), None) => repo.clone(),
        _ => session.cwd.clone(),
    }
}

fn resume(it: &SessionSummary) -> String {
    resume_command(&it.sid, &it.cwd, it.config_dir.as_deref(), it.model.as_deref(), it.effort.as_deref())
}
