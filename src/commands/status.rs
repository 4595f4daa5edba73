use std::io;

use ccmsg_protocol::{
    AgentTreeNode, SessionSearchArgs, SessionState, SessionStatusData, SessionSummary, Topic,
};

use super::ls;
use crate::{
    context::{Context, Sessions},
    naming::SessionName,
    output::{self, age, block, line, say, style::*},
};

pub(super) async fn run(name: SessionName, context: &Context) -> anyhow::Result<()> {
    let session = name.resolve(context).await?;
    let mut updates = session.client.subscribe(&Topic::SessionStatus(session.sid.clone())).await?;
    let status: SessionStatusData = updates.next().await?.data;
    if context.json {
        return Ok(output::json(&status)?);
    }
    let summary = Sessions::open(&session.client).await?.rows().into_iter().find(|it| it.sid == session.sid);
    let (title, cwd) = match &summary {
        Some(summary) => (summary.title.clone(), Some(summary.cwd.clone())),
        None => {
            let by_id = SessionSearchArgs { sid: Some(session.sid.to_string()), ..Default::default() };
            session
                .call(by_id)
                .await?
                .hits
                .pop()
                .map(|hit| (hit.title.or(hit.summary), hit.cwd))
                .unwrap_or_default()
        }
    };
    let title = title.map(|title| line(&title) + "  ").unwrap_or_default();
    say!("{BOLD}{title}{BOLD:#}{ACCENT}{}{ACCENT:#}", *status.sid)?;
    cwd.iter().try_for_each(|cwd| say!("Directory  {}", line(cwd)))?;
    print_state(&status, summary.as_ref())?;
    Ok(print_work(&status, summary.is_some_and(|it| it.state != SessionState::Ended))?)
}

fn print_state(status: &SessionStatusData, summary: Option<&SessionSummary>) -> io::Result<()> {
    let (style, state) = ls::state(summary.map_or(SessionState::Ended, |it| it.state));
    let waiting =
        summary.filter(|it| it.state == SessionState::Waiting).map(|it| format!(": {}", ls::note(it).1));
    say!("State      {style}{state}{}{style:#}", waiting.unwrap_or_default())?;

    if let Some(context) = &status.context {
        let effort = context.effort.as_ref().map(|effort| format!(", {effort} effort")).unwrap_or_default();
        say!("Context    {} tokens ({})", context.tokens, line(&format!("{}{effort}", context.model)))?;
    }
    if let Some(error) = &status.api_error {
        say!(
            "Stopped    {BAD}{}{BAD:#} ({} ago)",
            block(&error.text).replace('\n', "\n           "),
            age(error.occurred_at)
        )?;
    }
    Ok(())
}

fn print_work(status: &SessionStatusData, is_running: bool) -> io::Result<()> {
    // With its process gone, work that never reported an end is neither running nor done.
    let honest = |state: &str| match state {
        "running" | "active" | "spawned" | "start" if !is_running => "unfinished".to_owned(),
        state => state.to_owned(),
    };
    let is_open =
        |id: &&String| status.todos.iter().any(|todo| todo.id == **id && todo.status != "completed");
    section(
        "Todos",
        status.todos.iter().map(|todo| {
            let mark = match &*todo.status {
                "completed" => "✓",
                "in_progress" => "▶",
                _ => "·",
            };
            let blockers: Vec<&str> = todo.blocked_by.iter().filter(is_open).map(String::as_str).collect();
            let mut row = format!("{mark} {} {}", todo.id, todo.subject);
            row.extend(todo.owner.iter().map(|owner| format!(" @{owner}")));
            row.extend((!blockers.is_empty()).then(|| format!(" (blocked by {})", blockers.join(", "))));
            row
        }),
    )?;
    section(
        "Background",
        status
            .background
            .iter()
            .map(|it| format!("{:10} {:7} {}", honest(&it.status), it.kind.to_string(), it.description)),
    )?;
    section(
        "Workflows",
        status.workflows.iter().map(|it| {
            let phases =
                it.phases.iter().map(|phase| format!(", {} {}/{}", phase.title, phase.done, phase.total));
            format!(
                "{:10} {} ({} agents{})",
                honest(&it.status),
                it.name,
                it.agents.len(),
                phases.collect::<String>()
            )
        }),
    )?;
    section("Teammates", status.teammates.iter().map(|it| format!("{:10} {}", honest(&it.state), it.name)))?;

    let tree = &status.agent_tree;
    let members = tree
        .workflows
        .iter()
        .flat_map(|run| run.phases.iter().flat_map(|it| &it.members).chain(&run.unassigned));
    let mut agents = Vec::new();
    tree.teammates.iter().chain(&tree.agents).chain(members).for_each(|node| flatten(node, &mut agents));
    section(
        "Agents",
        agents.iter().map(|it| {
            let label = it.teammate_name.as_ref().or(it.description.as_ref()).map_or("", String::as_str);
            let run = it.workflow_id.as_ref().map(|run| format!(", run {run}")).unwrap_or_default();
            format!(
                "{:10} {}{label} ({}{run})",
                honest(&it.state),
                "  ".repeat(it.spawn_depth as usize),
                it.agent_id
            )
        }),
    )?;
    section("Files outside its root", status.external_files.iter().map(|file| file.path.clone()))?;
    section(
        "Workspace folders",
        status.workspace_folders.iter().map(|it| format!("{} ({})", it.path, it.name)),
    )
}

fn flatten<'a>(node: &'a AgentTreeNode, all: &mut Vec<&'a AgentTreeNode>) {
    all.push(node);
    node.children.iter().for_each(|child| flatten(child, all));
}

fn section(heading: &str, rows: impl Iterator<Item = String>) -> io::Result<()> {
    for (index, row) in rows.enumerate() {
        if index == 0 {
            say!("\n{BOLD}{heading}{BOLD:#}")?;
        }
        say!("  {}", line(&row))?;
    }
    Ok(())
}
