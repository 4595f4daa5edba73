//! What holds for the whole session, whatever part of it is dumped: where it is, and its work.

use ccmsg_protocol::{BackgroundKind, SessionTodo, Sid};

use super::markdown::{inline, item, section};
use crate::{
    conversation::Index,
    digest::Digest,
    fold::Fold,
    record::{Kind, Record},
};

/// What is recorded in place of a branch's name, when there is none or it cannot be read.
const NO_BRANCH: [&str; 3] = ["", "HEAD", ".invalid"];

#[derive(Default)]
pub(super) struct State {
    pub(super) index: Index,
    fold: Fold,
    continued_in: Option<Sid>,
    branch: Option<String>,
}

impl Digest for State {
    fn apply(&mut self, record: &Record<'_>) {
        self.index.apply(record);
        self.fold.apply(record);
        if record.sidechain || self.index.is_repeat(record) {
            return;
        }
        self.continued_in = record.continued_in().or(self.continued_in.take());
        if matches!(record.kind, Kind::User | Kind::Assistant) && !record.holds_a_result() {
            self.branch = record.field("gitBranch").string().or(self.branch.take());
        }
    }
}

impl State {
    pub(super) fn heading(&self, sid: &Sid) -> String {
        let fold = &self.fold;
        let title = fold.title.as_ref().or(fold.made_up_title.as_ref()).unwrap_or(sid);
        let facts = [
            ("Session", Some(&**sid)),
            ("Went on as", self.continued_in.as_deref()),
            ("Directory", fold.cwd.as_ref()),
            ("Branch", self.branch.as_ref().filter(|branch| !NO_BRANCH.contains(&branch.as_str()))),
            ("Model", fold.context.model.as_ref()),
            ("Stopped on", fold.api_error.as_ref().map(|error| &error.text)),
        ];
        let facts =
            facts.into_iter().filter_map(|(label, value)| Some(item(&format!("{label}: {}", value?), "")));
        format!("# Hand-off: {}\n\n{}", inline(title), facts.collect::<String>())
    }

    /// Tasks, background work and teammates: what is open, and then what is finished.
    pub(super) fn work(&self, with_agents: bool) -> String {
        let mut open = String::new();
        let mut finished = String::new();
        let mut add = |is_open: bool, line: String, description: &str| {
            if is_open {
                open += &item(&line, description);
            } else {
                finished += &item(&line, "");
            }
        };
        for todo in self.fold.todos.list() {
            let description = self.fold.todos.description(&todo.id).unwrap_or_default();
            add(todo.status != "completed", task_line(&todo), description);
        }
        for job in self.fold.tasks.background() {
            if with_agents || job.kind != BackgroundKind::Agent {
                let line =
                    format!("Background {} {}: {} ({})", job.kind, job.task_id, job.description, job.status);
                add(job.status == "running", line, "");
            }
        }
        if with_agents {
            for run in self.fold.tasks.workflows() {
                let line =
                    format!("Workflow {}: {} ({})", run.name, run.summary.unwrap_or_default(), run.status);
                add(run.status == "running", line, "");
            }
            for teammate in self.fold.team.list() {
                add(
                    teammate.state != "stopped",
                    format!("Teammate {} ({})", teammate.name, teammate.state),
                    "",
                );
            }
        }
        section("Open work", &open) + &section("Finished work", &finished)
    }
}

fn task_line(todo: &SessionTodo) -> String {
    let mut notes = vec![todo.status.clone()];
    if let Some(owner) = &todo.owner {
        notes.push(format!("owner {owner}"));
    }
    if !todo.blocked_by.is_empty() {
        notes.push(format!("after {}", todo.blocked_by.join(" and ")));
    }
    format!("Task {}: {} ({})", todo.id, todo.subject, notes.join(", "))
}
