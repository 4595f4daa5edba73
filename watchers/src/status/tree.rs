//! The tree of agents below a session, from the `.meta.json` beside each one's transcript.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use ccmsg_protocol::{
    AgentKind, AgentTreeGroups, AgentTreeNode, AgentTreeWorkflowGroup, AgentTreeWorkflowPhase, Sid, now_ms,
};

use super::workflow::Run;
use crate::{
    digest::{Digest, Reading},
    disk::{self, Memo},
    fold::Fold,
    record::{Block, Json, Record},
    source::{Source, TranscriptId},
    transcript::agents::{agent_id_of_meta, is_teammate},
    work::Cancel,
};

/// An agent with no better evidence counts as active for this long after its last write.
const ACTIVE_MS: u64 = 120_000;
/// Deeper agents start again at the top, since clients' JSON parsers limit nesting.
const MOST_DEPTH: u64 = 24;

#[derive(Default)]
pub(super) struct Tree {
    metas: Memo<Meta>,
    spawns: HashMap<PathBuf, Reading<Spawns>>,
}

#[derive(Clone)]
struct Meta {
    node: AgentTreeNode,
    parent: Option<String>,
    spawn_call: Option<String>,
    finished: bool,
    transcript: PathBuf,
}

/// The calls by which one agent spawned others.
#[derive(Default)]
struct Spawns(HashSet<String>);

impl Digest for Spawns {
    fn apply(&mut self, record: &Record<'_>) {
        self.0.extend(record.blocks.iter().filter_map(|block| match block {
            Block::Call { id, tool, .. } if tool.is("Agent") || tool.is("Task") => id.string(),
            _ => None,
        }));
    }
}

pub(super) fn empty() -> AgentTreeGroups {
    AgentTreeGroups { teammates: Vec::new(), agents: Vec::new(), workflows: Vec::new() }
}

impl Tree {
    pub(super) fn read(
        &mut self,
        sid: &Sid,
        session: &Path,
        fold: &Fold,
        runs: &BTreeMap<String, Run>,
        cancel: &Cancel,
    ) -> io::Result<AgentTreeGroups> {
        let mut metas = self.read_folder(&session.join("subagents"))?;
        for meta in &mut metas {
            let observed = match &meta.node.teammate_name {
                Some(name) => fold.team.state(name),
                None => fold.tasks.status(&meta.node.agent_id),
            };
            meta.set_state(observed);
        }
        for (run_id, run) in runs {
            let states: HashMap<&str, &str> =
                run.agents.iter().map(|it| (&*it.agent_id, &*it.state)).collect();
            for mut meta in self.read_folder(&session.join("subagents/workflows").join(run_id))? {
                (meta.node.kind, meta.node.workflow_id) = (AgentKind::WorkflowMember, Some(run_id.clone()));
                meta.set_state(states.get(&*meta.node.agent_id).copied());
                metas.push(meta);
            }
        }
        self.find_unstated_parents(sid, &mut metas, fold, cancel)?;

        let mut groups = empty();
        let mut members: BTreeMap<String, Vec<AgentTreeNode>> = BTreeMap::new();
        for node in nest(metas) {
            match (node.kind, node.workflow_id.clone()) {
                (_, Some(run_id)) => members.entry(run_id).or_default().push(node),
                (AgentKind::Teammate, _) => groups.teammates.push(node),
                _ => groups.agents.push(node),
            }
        }
        groups
            .workflows
            .extend(members.into_iter().map(|(run_id, members)| group(&runs[&run_id], run_id, members)));
        groups.workflows.sort_by_key(|group| Reverse(group.last_activity_at));
        Ok(groups)
    }

    fn read_folder(&mut self, folder: &Path) -> io::Result<Vec<Meta>> {
        let mut metas = Vec::new();
        for path in disk::list(folder)? {
            let Some(agent_id) = agent_id_of_meta(&path) else { continue };
            // A damaged file still stands for an agent.
            let parse =
                |bytes: &[u8]| Some(Meta::new(folder, agent_id, Json::parse(bytes).unwrap_or_default()));
            metas.extend(self.metas.get(&path, parse)?.cloned());
        }
        Ok(metas)
    }

    /// Older versions do not name the parent. It is the agent whose transcript holds the spawning call.
    fn find_unstated_parents(
        &mut self,
        sid: &Sid,
        metas: &mut [Meta],
        fold: &Fold,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let is_orphan = |meta: &Meta| {
            meta.node.kind == AgentKind::Subagent
                && meta.parent.is_none()
                && meta.spawn_call.as_ref().is_some_and(|call| !fold.spawn_calls.contains(call))
        };
        if !metas.iter().any(is_orphan) {
            return Ok(());
        }
        let mut spawners = HashMap::new();
        for meta in metas.iter() {
            let id = TranscriptId::session(sid).agent(&meta.node.agent_id);
            let Some(source) = Source::open(&id, &meta.transcript)? else { continue };
            let reading = self.spawns.entry(meta.transcript.clone()).or_default();
            reading.catch_up(&source, cancel)?;
            spawners.extend(reading.digest.0.iter().map(|call| (call.clone(), meta.node.agent_id.clone())));
        }
        for meta in metas.iter_mut().filter(|meta| is_orphan(meta)) {
            meta.parent = meta.spawn_call.as_ref().and_then(|call| spawners.get(call).cloned());
        }
        Ok(())
    }
}

impl Meta {
    fn new(folder: &Path, agent_id: &str, meta: Json<'_>) -> Self {
        let text = |name| meta.get(name).string();
        let teammate = is_teammate(meta);
        let node = AgentTreeNode {
            agent_id: agent_id.to_owned(),
            kind: if teammate { AgentKind::Teammate } else { AgentKind::Subagent },
            teammate_name: text("name").filter(|_| teammate),
            // A teammate's `agentType` only repeats its name.
            agent_type: text("spawnedAgentType").filter(|_| teammate).or_else(|| text("agentType")),
            description: text("description"),
            color: text("color"),
            model: text("model"),
            team_name: text("teamName"),
            workflow_id: None,
            spawn_depth: 0,
            state: String::new(),
            last_activity_at: None,
            children: Vec::new(),
        };
        Self {
            node,
            parent: text("parentAgentId"),
            spawn_call: text("toolUseId"),
            finished: meta.get("finished").is_true(),
            transcript: folder.join(format!("agent-{agent_id}.jsonl")),
        }
    }

    fn set_state(&mut self, observed: Option<&str>) {
        let written_at = self.transcript.metadata().ok().map(|file| disk::modified_at(&file));
        let guess = match written_at {
            _ if self.finished => "completed",
            Some(at) if now_ms().saturating_sub(at) < ACTIVE_MS => "active",
            _ => "idle",
        };
        (self.node.state, self.node.last_activity_at) = (observed.unwrap_or(guess).to_owned(), written_at);
    }
}

/// The top-level nodes with their descendants. Every agent appears once, even in a cycle of parents.
fn nest(metas: Vec<Meta>) -> Vec<AgentTreeNode> {
    let known: HashSet<String> = metas.iter().map(|meta| meta.node.agent_id.clone()).collect();
    let mut top = Vec::new();
    let mut by_parent: BTreeMap<String, Vec<AgentTreeNode>> = BTreeMap::new();
    for Meta { node, parent, .. } in metas {
        match parent.filter(|parent| node.kind == AgentKind::Subagent && known.contains(parent)) {
            Some(parent) => by_parent.entry(parent).or_default().push(node),
            None => top.push(node),
        }
    }
    top.iter_mut().for_each(|node| adopt(node, &mut by_parent));
    while let Some((_, stranded)) = by_parent.pop_first() {
        for mut node in stranded {
            adopt(&mut node, &mut by_parent);
            top.push(node);
        }
    }
    top
}

fn adopt(parent: &mut AgentTreeNode, by_parent: &mut BTreeMap<String, Vec<AgentTreeNode>>) {
    if parent.spawn_depth < MOST_DEPTH {
        parent.children = by_parent.remove(&parent.agent_id).unwrap_or_default();
        for child in &mut parent.children {
            child.spawn_depth = parent.spawn_depth + 1;
            adopt(child, by_parent);
        }
    }
}

fn group(run: &Run, workflow_id: String, members: Vec<AgentTreeNode>) -> AgentTreeWorkflowGroup {
    let phases = (1..).zip(&run.phases).map(|(index, phase)| AgentTreeWorkflowPhase {
        index,
        title: phase.title.clone(),
        done: phase.done,
        total: phase.total,
        members: Vec::new(),
    });
    let mut group = AgentTreeWorkflowGroup {
        workflow_id,
        done: members.iter().filter(|member| member.state == "done").count() as u64,
        total: members.len() as u64,
        last_activity_at: members.iter().filter_map(|member| member.last_activity_at).max(),
        phases: phases.collect(),
        unassigned: Vec::new(),
    };
    let phase_of: HashMap<&str, Option<u64>> =
        run.agents.iter().map(|it| (&*it.agent_id, it.phase_index)).collect();
    for member in members {
        let index = phase_of.get(&*member.agent_id).copied().flatten();
        match group.phases.iter_mut().find(|phase| Some(phase.index) == index) {
            Some(phase) => phase.members.push(member),
            None => group.unassigned.push(member),
        }
    }
    group
}
