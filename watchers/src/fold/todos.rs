//! The task list, from either family of tools.

use ccmsg_protocol::{SessionTodo, TodoProgress};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::record::Json;

/// Tasks in the order in which they appeared.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Todos(IndexMap<String, SessionTodo>);

/// The input of a `TaskUpdate`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Update {
    id: String,
    subject: Option<String>,
    status: Option<String>,
    owner: Option<String>,
    blocked_by: Vec<String>,
    blocks: Vec<String>,
}

impl Update {
    pub(super) fn of(input: Json<'_>) -> Option<Self> {
        Some(Self {
            id: input.get("taskId").id()?,
            subject: input.get("subject").string(),
            status: input.get("status").string(),
            owner: input.get("owner").string(),
            blocked_by: ids(input.get("addBlockedBy")),
            blocks: ids(input.get("addBlocks")),
        })
    }
}

impl Todos {
    pub fn list(&self) -> Vec<SessionTodo> {
        self.0.values().cloned().collect()
    }

    /// `None` for an empty list.
    pub fn progress(&self) -> Option<TodoProgress> {
        let done = self.0.values().filter(|todo| todo.status == "completed").count() as u64;
        (!self.0.is_empty()).then_some(TodoProgress { done, total: self.0.len() as u64 })
    }

    pub(super) fn create(&mut self, task: Json<'_>, asked_subject: Option<String>) {
        if let Some(id) = task.get("id").id() {
            self.put(todo(id, task.get("subject").string().or(asked_subject), None));
        }
    }

    pub(super) fn update(&mut self, update: Update) {
        let Some(todo) = self.0.get_mut(&update.id) else { return };
        if update.status.as_deref() == Some("deleted") {
            return self.delete(&update.id);
        }
        todo.subject = update.subject.unwrap_or_else(|| std::mem::take(&mut todo.subject));
        todo.status = update.status.unwrap_or_else(|| std::mem::take(&mut todo.status));
        todo.owner = update.owner.or(todo.owner.take()).filter(|owner| !owner.is_empty());
        update.blocked_by.iter().for_each(|blocker| self.link(blocker, &update.id));
        update.blocks.iter().for_each(|blocked| self.link(&update.id, blocked));
    }

    /// A reminder may list only some tasks, so it never removes the others.
    pub(super) fn remind(&mut self, tasks: Json<'_>) {
        for task in tasks.items() {
            let Some(id) = task.get("id").id() else { continue };
            if task.get("status").is("deleted") {
                self.delete(&id);
                continue;
            }
            self.put(SessionTodo {
                owner: task.get("owner").string().filter(|owner| !owner.is_empty()),
                blocked_by: ids(task.get("blockedBy")),
                blocks: ids(task.get("blocks")),
                ..todo(id, task.get("subject").string(), task.get("status").string())
            });
        }
    }

    /// `TodoWrite` gives the whole list each time, with no ids.
    pub(super) fn replace(&mut self, list: Json<'_>) {
        if list.exists() {
            self.0.clear();
            for (number, item) in (1u64..).zip(list.items()) {
                self.put(todo(number.to_string(), item.get("content").string(), item.get("status").string()));
            }
        }
    }

    fn put(&mut self, todo: SessionTodo) {
        self.0.insert(todo.id.clone(), todo);
    }

    fn link(&mut self, blocker: &str, blocked: &str) {
        let add = |ids: &mut Vec<String>, id: &str| {
            if !ids.iter().any(|known| known == id) {
                ids.push(id.to_owned());
            }
        };
        if self.0.contains_key(blocker) && self.0.contains_key(blocked) {
            add(&mut self.0[blocker].blocks, blocked);
            add(&mut self.0[blocked].blocked_by, blocker);
        }
    }

    fn delete(&mut self, id: &str) {
        self.0.shift_remove(id);
        for todo in self.0.values_mut() {
            todo.blocked_by.retain(|other| other != id);
            todo.blocks.retain(|other| other != id);
        }
    }
}

fn todo(id: String, subject: Option<String>, status: Option<String>) -> SessionTodo {
    SessionTodo {
        id,
        subject: subject.unwrap_or_default(),
        status: status.unwrap_or_else(|| "pending".to_owned()),
        owner: None,
        blocked_by: Vec::new(),
        blocks: Vec::new(),
    }
}

fn ids(list: Json<'_>) -> Vec<String> {
    list.items().into_iter().filter_map(Json::id).collect()
}
