//! Finds the transcript of an agent below a session.

use std::path::{Path, PathBuf};

use ccmsg_protocol::{ErrorCode, TranscriptReadArgs, WireError};

use crate::{disk, record::Json};

pub(super) const AGENT_ID_RULE: &str =
    "that is no agent's id (`agent_id`); the session's status lists its agents, with ids like a3f9c2e1b";

/// An agent, named in a way that is safe to put in a path.
pub enum AgentName {
    Id { agent_id: String, run_id: Option<String> },
    Teammate(String),
}

impl AgentName {
    /// The agent that a read asks for, if any.
    pub fn of(args: &TranscriptReadArgs) -> Result<Option<Self>, WireError> {
        let invalid = |msg: &str| Err(ErrorCode::InvalidArgs.because(msg));
        match (args.agent_id.clone(), args.run_id.clone(), args.teammate.clone()) {
            (Some(_), _, Some(_)) => invalid("give `agent_id` or `teammate`, not both"),
            (None, Some(_), _) => invalid("`run_id` needs an `agent_id`"),
            (Some(id), _, _) if !is_agent_id(&id) => invalid(AGENT_ID_RULE),
            (_, Some(run), _) if !is_run_id(&run) => invalid("`run_id` must be like wf_0123abcd-4ef"),
            (Some(agent_id), run_id, None) => Ok(Some(Self::Id { agent_id, run_id })),
            (None, None, teammate) => Ok(teammate.map(Self::Teammate)),
        }
    }

    /// Its transcript, given the session's. No link is followed on the way down.
    pub(super) fn path(&self, session: &Path) -> Result<PathBuf, WireError> {
        let agents = session.with_extension("").join("subagents");
        let (path, field) = match self {
            Self::Id { agent_id, run_id } => {
                let folder = run_id.as_ref().map_or(agents.clone(), |run| agents.join("workflows").join(run));
                (Some(folder.join(format!("agent-{agent_id}.jsonl"))), "agent_id")
            }
            Self::Teammate(name) => (newest_teammate(&agents, name)?, "teammate"),
        };
        match path {
            Some(path) if !is_behind_a_link(&path, session) && disk::stamp(&path)?.is_some() => Ok(path),
            _ => {
                Err(ErrorCode::NotFound.because(format!("the session has no transcript for that `{field}`")))
            }
        }
    }
}

/// Whether a link lies on the way from a session's project folder down to `path`.
pub(crate) fn is_behind_a_link(path: &Path, session: &Path) -> bool {
    path.ancestors().take_while(|part| Some(*part) != session.parent()).any(Path::is_symlink)
}

fn newest_teammate(agents: &Path, name: &str) -> std::io::Result<Option<PathBuf>> {
    let mut matching = Vec::new();
    for meta_path in disk::list(agents)? {
        let Some(agent_id) = agent_id_of_meta(&meta_path) else { continue };
        let bytes = disk::if_present(disk::read(&meta_path))?.unwrap_or_default();
        if Json::parse(&bytes).is_some_and(|meta| is_teammate(meta) && meta.get("name").is(name)) {
            let transcript = agents.join(format!("agent-{agent_id}.jsonl"));
            matching.push((disk::stamp(&transcript)?.map(|stamp| stamp.modified), transcript));
        }
    }
    Ok(matching.into_iter().max().map(|(_, transcript)| transcript))
}

pub(crate) fn is_teammate(meta: Json<'_>) -> bool {
    meta.get("taskKind").is("in_process_teammate")
}

pub(crate) fn agent_id_of_meta(path: &Path) -> Option<&str> {
    disk::name(path).strip_prefix("agent-")?.strip_suffix(".meta.json").filter(|id| is_agent_id(id))
}

pub(crate) fn is_agent_id(id: &str) -> bool {
    id.starts_with('a')
        && (6..=121).contains(&id.len())
        && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

pub(crate) fn is_run_id(id: &str) -> bool {
    let is_hex =
        |part: &str, len| part.len() == len && part.bytes().all(|byte| b"0123456789abcdef".contains(&byte));
    id.strip_prefix("wf_")
        .and_then(|id| id.split_once('-'))
        .is_some_and(|(a, b)| is_hex(a, 8) && is_hex(b, 3))
}
