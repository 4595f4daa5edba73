//! The one table of ops and topics: who may use each, what it needs and which instance answers.
//!
//! Dispatch, the mesh and the protocol reference all read it.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::*;

ops! {
    // variant, name, arguments -> result: user, session, route, capability
    Hello "hello" HelloArgs -> HelloResult: Ungreeted, Ungreeted, Connection;
    InstancePing "instance_ping" InstancePingArgs -> InstancePingResult: Ungreeted, Ungreeted, Here;
    InstanceShutdown "instance_shutdown" InstanceShutdownArgs -> InstanceShutdownResult: Yes, No, Here;
    TopicSubscribe "topic_subscribe" TopicSubscribeArgs -> TopicSubscribeResult: Yes, Yes, Connection;
    TopicUnsubscribe "topic_unsubscribe" TopicUnsubscribeArgs -> TopicUnsubscribeResult: Yes, Yes, Connection;

    TranscriptRead "transcript_read" TranscriptReadArgs -> TranscriptReadResult: Yes, OwnTranscript, BySid;
    SessionContextHistory "session_context_history" SessionContextHistoryArgs -> SessionContextHistoryResult:
        Yes, No, BySid;
    SessionKill "session_kill" SessionKillArgs -> SessionKillResult: Yes, No, WhereverRunning;
    SessionRename "session_rename" SessionRenameArgs -> SessionRenameResult: Yes, No, BySid, Terminal;
    SessionEnvRead "session_env_read" SessionEnvReadArgs -> SessionEnvReadResult: Yes, No, BySid;
    SessionSearch "session_search" SessionSearchArgs -> SessionSearchResult: Yes, No, Everywhere;
    SessionDumpWrite "session_dump_write" SessionDumpWriteArgs -> SessionDumpWriteResult: Yes, No, BySid;
    SessionForkOrigin "session_fork_origin" SessionForkOriginArgs -> SessionForkOriginResult:
        Yes, No, BySid, Fork;
    SessionLastLiveRemove "session_last_live_remove" SessionLastLiveRemoveArgs -> SessionLastLiveRemoveResult:
        Yes, No, Everywhere;
    FileRead "file_read" FileReadArgs -> FileReadResult: Yes, OwnFiles, BySid;
    DirList "dir_list" DirListArgs -> DirListResult: Yes, OwnFiles, BySid;

    TokenCreate "token_create" TokenCreateArgs -> TokenCreateResult: Yes, No, Here;
    TokenList "token_list" TokenListArgs -> TokenListResult: Yes, No, Here;
    TokenRevoke "token_revoke" TokenRevokeArgs -> TokenRevokeResult: Yes, No, Here;

    LiveWorkspaceAdd "live_workspace_add" LiveWorkspaceAddArgs -> LiveWorkspaceAddResult: Yes, No, Here;
    LiveWorkspaceRemove "live_workspace_remove" LiveWorkspaceRemoveArgs -> LiveWorkspaceRemoveResult:
        Yes, No, Here;
    LiveWorkspaceList "live_workspace_list" LiveWorkspaceListArgs -> LiveWorkspaceListResult: Yes, Owner, Here;
    LiveFiles "live_files" LiveFilesArgs -> LiveFilesResult: Yes, InWorkspace, ByWorkspace;
    LiveAssetRead "live_asset_read" LiveAssetReadArgs -> LiveAssetReadResult: Yes, No, ByWorkspace;
    LiveSnapshot "live_snapshot" LiveSnapshotArgs -> LiveSnapshotResult: Yes, InWorkspace, ByWorkspace;
    LiveAttach "live_attach" LiveAttachArgs -> LiveAttachResult: No, Attachable, ByWorkspace;
    LiveRequest "live_request" LiveRequestArgs -> LiveRequestResult: Yes, No, ByWorkspace;
    LiveReply "live_reply" LiveReplyArgs -> LiveReplyResult: No, Attached, ByWorkspace;
    LiveSubmitMarkdown "live_submit_markdown" LiveSubmitMarkdownArgs -> LiveSubmitMarkdownResult:
        No, Attached, ByWorkspace;
    LiveSubmitWeb "live_submit_web" LiveSubmitWebArgs -> LiveSubmitWebResult: No, Attached, ByWorkspace;
    LivePreviewRead "live_preview_read" LivePreviewReadArgs -> LivePreviewReadResult: Yes, Attached, ByWorkspace;
    LiveResolve "live_resolve" LiveResolveArgs -> LiveResolveResult: Yes, No, ByWorkspace;
    LiveCommit "live_commit" LiveCommitArgs -> LiveCommitResult: Yes, WriteGrant, ByWorkspace;
    LiveRevert "live_revert" LiveRevertArgs -> LiveRevertResult: Yes, No, ByWorkspace;
    LiveHistory "live_history" LiveHistoryArgs -> LiveHistoryResult: Yes, InWorkspace, ByWorkspace;
}

topics! {
    // variant(parameter), name: user, session, route
    Instances "instances": Yes, No, Here;
    Agents "agents": Yes, No, Everywhere;
    Peers "peers": Yes, Owner, Everywhere;
    Sessions "sessions": Yes, No, Everywhere;
    SessionErrors "session_errors": Yes, No, Everywhere;
    SearchProgress "search_progress": Yes, No, Here;
    SessionStatus(sid: Sid) "session_status": Yes, No, BySid;
    Transcript(sid: Sid) "transcript": Yes, No, BySid;
    LiveWorkspaces "live_workspaces": Yes, No, Everywhere;
    Live(workspace: WorkspaceName) "live": Yes, No, ByWorkspace;
    LiveRequests(workspace: WorkspaceName) "live_requests": No, Attached, ByWorkspace;
}

/// What the table says of one op or topic.
#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    pub user: Access,
    pub session: Access,
    pub route: Route,
    pub capability: Option<Capability>,
}

/// How far a role may use an op or topic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    No,
    Yes,
    /// Even before `hello`.
    Ungreeted,
    /// Only with the owner's credential.
    Owner,
    /// For the sid that it greeted as; an agent token must have been issued for that sid.
    OwnTranscript,
    /// For the sid that it greeted as, with the owner's credential.
    OwnFiles,
    /// For a workspace that its credential may attach to.
    Attachable,
    /// For a workspace that its token names or, with the owner's credential, the one it attached to.
    InWorkspace,
    /// For the workspace that this connection attached to.
    Attached,
    /// For a workspace that its token names, with the write grant.
    WriteGrant,
}

/// Which instance answers when `to_instance` does not say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    /// It concerns the connection itself, so it never travels.
    Connection,
    /// The one that the client is connected to.
    Here,
    /// The one that has the session, preferably running.
    BySid,
    /// Each one that runs the session; if none does, as `BySid`.
    WhereverRunning,
    /// The one that serves the workspace.
    ByWorkspace,
    /// All of them.
    Everywhere,
}

/// Implemented by each op's arguments, to tie them to its name and result.
pub trait Op: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    type Result: Serialize + DeserializeOwned + Send + 'static;
}

/// The row of the op with this name.
pub fn op(name: &str) -> Option<&'static Row> {
    OPS.iter().find(|row| row.name == name)
}

macro_rules! row {
    ($name:literal, $user:ident, $session:ident, $route:ident $(, $capability:ident)?) => {
        Row {
            name: $name,
            user: Access::$user,
            session: Access::$session,
            route: Route::$route,
            capability: [$(Some(Capability::$capability),)? None][0],
        }
    };
}

macro_rules! ops {
    ($($variant:ident $name:literal $args:ident -> $result:ident: $($column:ident),+;)+) => {
        /// Every op.
        pub static OPS: &[Row] = &[$(row!($name, $($column),+)),+];

        /// A request whose arguments are valid.
        #[derive(Debug)]
        pub enum Request {
            $($variant($args)),+
        }

        impl Request {
            pub(crate) fn decode(name: &str, frame: Value) -> serde_json::Result<Self> {
                match name {
                    $($name => serde_json::from_value(frame).map(Self::$variant),)+
                    _ => Err(serde::de::Error::custom("no such op")),
                }
            }
        }

        $(impl Op for $args {
            const NAME: &'static str = $name;
            type Result = $result;
        })+
    };
}

macro_rules! topics {
    ($($variant:ident $(($parameter:ident: $type:ty))? $name:literal: $($column:ident),+;)+) => {
        /// Every topic family.
        pub static TOPICS: &[Row] = &[$(row!($name, $($column),+)),+];

        /// A topic's name, parsed.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum Topic {
            $($variant $(($type))?),+
        }

        impl Topic {
            /// `None` for an unknown family, and for a parameter that is missing, surplus or malformed.
            pub fn parse(name: &str) -> Option<Self> {
                let parts: Vec<&str> = name.splitn(2, ':').collect();
                match parts[..] {
                    $([$name $(, $parameter)?] => Some(Self::$variant $(($parameter.parse().ok()?))?),)+
                    _ => None,
                }
            }

            /// What the table says of this topic's family.
            pub fn row(&self) -> &'static Row {
                match self {
                    $(Self::$variant { .. } => const { &row!($name, $($column),+) }),+
                }
            }

            /// The sid or workspace after the colon.
            pub fn parameter(&self) -> Option<&str> {
                match self {
                    $(Self::$variant $(($parameter))? => [$(Some($parameter.as_str()),)? None][0]),+
                }
            }
        }
    };
}

use {ops, row, topics};

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().name)?;
        self.parameter().map_or(Ok(()), |parameter| write!(f, ":{parameter}"))
    }
}
