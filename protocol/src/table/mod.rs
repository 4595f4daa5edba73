//! The one table of ops and topics. Access checks, dispatch, budgets, the audit log, the mesh and
//! the protocol reference all read it. `columns.rs` says what each word means.

mod columns;
mod macros;

pub use columns::*;
use macros::{ops, optional, row, topics};

use crate::*;

ops! {
    // variant "name" arguments -> result:
    //     as a user, as a session, route, lane, reply size, effect[, capability];
    Hello "hello" HelloArgs -> HelloResult:
        Ungreeted, Ungreeted, Connection, Inline, Small, Reads;
    InstancePing "instance_ping" InstancePingArgs -> InstancePingResult:
        Ungreeted, Ungreeted, Here, Inline, Small, Reads;
    InstanceCheck "instance_check" InstanceCheckArgs -> InstanceCheckResult:
        Yes, No, Here, Scan, Small, Reads;
    InstanceShutdown "instance_shutdown" InstanceShutdownArgs -> InstanceShutdownResult:
        Yes, No, Here, Quick, Small, Changes;
    TopicSubscribe "topic_subscribe" TopicSubscribeArgs -> TopicSubscribeResult:
        Yes, Yes, Connection, Inline, Small, Reads;
    TopicUnsubscribe "topic_unsubscribe" TopicUnsubscribeArgs -> TopicUnsubscribeResult:
        Yes, Yes, Connection, Inline, Small, Reads;

    TranscriptRead "transcript_read" TranscriptReadArgs -> TranscriptReadResult:
        Yes, OwnTranscript, BySid, Quick, Large, Reads;
    ConversationRead "conversation_read" ConversationReadArgs -> ConversationReadResult:
        Yes, OwnTranscript, BySid, Scan, Large, Reads;
    ConversationEntryRead "conversation_entry_read" ConversationEntryReadArgs -> ConversationEntryReadResult:
        Yes, OwnTranscript, BySid, Scan, Large, Reads;
    ConversationImageRead "conversation_image_read" ConversationImageReadArgs -> ConversationImageReadResult:
        Yes, OwnTranscript, BySid, Scan, Large, Reads;
    SessionContextHistory "session_context_history" SessionContextHistoryArgs -> SessionContextHistoryResult:
        Yes, No, BySid, Scan, Small, Reads;
    FileRead "file_read" FileReadArgs -> FileReadResult:
        Yes, OwnFiles, BySid, Scan, Large, Reads;
    DirList "dir_list" DirListArgs -> DirListResult:
        Yes, OwnFiles, BySid, Scan, Large, Reads;

    SessionKill "session_kill" SessionKillArgs -> SessionKillResult:
        Yes, No, WhereverRunning(AllTerminated), Wait, Small, Audited;
    SessionRename "session_rename" SessionRenameArgs -> SessionRenameResult:
        Yes, No, BySid, Wait, Small, Audited, Terminal;
    SessionAnswer "session_answer" SessionAnswerArgs -> SessionAnswerResult:
        Yes, No, BySid, Wait, Small, RunsCode;
    SessionEnvRead "session_env_read" SessionEnvReadArgs -> SessionEnvReadResult:
        Yes, No, BySid, Quick, Large, Audited;

    SessionSend "session_send" SessionSendArgs -> SessionSendResult:
        Yes, No, BySid, Wait, Small, RunsCode;
    SessionRetry "session_retry" SessionRetryArgs -> SessionRetryResult:
        Yes, No, BySid, Wait, Small, RunsCode;
    SessionInterrupt "session_interrupt" SessionInterruptArgs -> SessionInterruptResult:
        Yes, No, BySid, Wait, Small, RunsCode;
    SessionTurnRead "session_turn_read" SessionTurnReadArgs -> SessionTurnReadResult:
        Yes, No, BySid, Scan, Small, Reads;
    SessionAttach "session_attach" SessionAttachArgs -> SessionAttachResult:
        Yes, No, BySid, Wait, Small, Reads;
    SessionNew "session_new" SessionNewArgs -> SessionNewResult:
        Yes, No, Here, Wait, Small, RunsCode;
    SessionResume "session_resume" SessionResumeArgs -> SessionResumeResult:
        Yes, No, BySid, Wait, Small, RunsCode;

    SessionSearch "session_search" SessionSearchArgs -> SessionSearchResult:
        Yes, No, Everywhere(SearchHits), Search, Large, Reads;
    SessionFind "session_find" SessionFindArgs -> SessionFindResult: Yes, No, BySid, Search, Large, Reads;
    SessionDumpWrite "session_dump_write" SessionDumpWriteArgs -> SessionDumpWriteResult:
        Yes, No, BySid, Scan, Small, Audited;
    SessionForkOrigin "session_fork_origin" SessionForkOriginArgs -> SessionForkOriginResult:
        Yes, No, BySid, Scan, Small, Reads, Fork;
    SessionMarkSeen "session_mark_seen" SessionMarkSeenArgs -> SessionMarkSeenResult:
        Yes, No, BySid, Scan, Small, Changes;
    SessionLastLiveRemove "session_last_live_remove" SessionLastLiveRemoveArgs -> SessionLastLiveRemoveResult:
        Yes, No, Everywhere(AnyRemoved), Quick, Small, Changes;
    SessionResolve "session_resolve" SessionResolveArgs -> SessionResolveResult:
        Yes, No, Everywhere(BestNamed), Scan, Small, Reads;

    ArchiveStatus "archive_status" ArchiveStatusArgs -> ArchiveState:
        Yes, No, Here, Scan, Small, Reads;
    ArchiveSync "archive_sync" ArchiveSyncArgs -> ArchiveState:
        Yes, No, Here, Wait, Small, Changes;
    ArchiveChoose "archive_choose" ArchiveChooseArgs -> ArchiveState:
        Yes, No, Here, Wait, Small, Audited;
    ArchiveRemove "archive_remove" ArchiveRemoveArgs -> ArchiveRemoveResult:
        Yes, No, BySid, Wait, Small, Audited;
    ArchiveRestore "archive_restore" ArchiveRestoreArgs -> ArchiveRestoreResult:
        Yes, No, BySid, Wait, Small, Audited;

    TokenCreate "token_create" TokenCreateArgs -> TokenCreateResult:
        Yes, No, Here, Quick, Small, Changes;
    TokenList "token_list" TokenListArgs -> TokenListResult:
        Yes, No, Here, Quick, Small, Reads;
    TokenRevoke "token_revoke" TokenRevokeArgs -> TokenRevokeResult:
        Yes, No, Here, Quick, Small, Changes;
    SignInCodeCreate "sign_in_code_create" SignInCodeCreateArgs -> SignInCodeCreateResult:
        Yes, No, Here, Quick, Small, RunsCode;

    LiveWorkspaceAdd "live_workspace_add" LiveWorkspaceAddArgs -> LiveWorkspaceAddResult:
        Yes, No, Here, Live, Small, Changes;
    LiveWorkspaceRemove "live_workspace_remove" LiveWorkspaceRemoveArgs -> LiveWorkspaceRemoveResult:
        Yes, No, Here, Live, Small, Changes;
    LiveWorkspaceList "live_workspace_list" LiveWorkspaceListArgs -> LiveWorkspaceListResult:
        Yes, Owner, Here, Quick, Small, Reads;
    LiveFiles "live_files" LiveFilesArgs -> LiveFilesResult:
        Yes, InWorkspace, ByWorkspace, Live, Large, Reads;
    LiveAssetRead "live_asset_read" LiveAssetReadArgs -> LiveAssetReadResult:
        Yes, No, ByWorkspace, Live, Large, Reads;
    LiveSnapshot "live_snapshot" LiveSnapshotArgs -> LiveSnapshotResult:
        Yes, InWorkspace, ByWorkspace, Live, Large, Reads;
    LiveRender "live_render" LiveRenderArgs -> LiveRenderResult:
        Yes, No, ByWorkspace, Live, Large, Reads;
    LiveAttach "live_attach" LiveAttachArgs -> LiveAttachResult:
        No, Attachable, ByWorkspace, Live, Small, Changes;
    LiveRequest "live_request" LiveRequestArgs -> LiveRequestResult:
        Yes, No, ByWorkspace, Live, Small, Changes;
    LiveReply "live_reply" LiveReplyArgs -> LiveReplyResult:
        No, Attached, ByWorkspace, Live, Small, Changes;
    LiveSubmitMarkdown "live_submit_markdown" LiveSubmitMarkdownArgs -> LiveSubmitMarkdownResult:
        No, Attached, ByWorkspace, Live, Small, Changes;
    LiveSubmitWeb "live_submit_web" LiveSubmitWebArgs -> LiveSubmitWebResult:
        No, Attached, ByWorkspace, Live, Small, Changes;
    LivePreviewRead "live_preview_read" LivePreviewReadArgs -> LivePreviewReadResult:
        Yes, Attached, ByWorkspace, Live, Large, Reads;
    LiveResolve "live_resolve" LiveResolveArgs -> LiveResolveResult:
        Yes, No, ByWorkspace, Live, Small, Changes;
    LiveCommit "live_commit" LiveCommitArgs -> LiveCommitResult:
        Yes, WriteGrant, ByWorkspace, Live, Small, Changes;
    LiveRevert "live_revert" LiveRevertArgs -> LiveRevertResult:
        Yes, No, ByWorkspace, Live, Small, Changes;
    LiveHistory "live_history" LiveHistoryArgs -> LiveHistoryResult:
        Yes, InWorkspace, ByWorkspace, Live, Large, Reads;
}

topics! {
    // variant(parameter) "name": as a user, as a session, route, carrier;
    Instances "instances": Yes, No, Here, Cell;
    Agents "agents": Yes, No, EachInstance, Cell;
    Peers "peers": Yes, Owner, EachInstance, Cell;
    RunningSessions "running_sessions": Yes, No, EachInstance, Cell;
    EndedSessions "ended_sessions": Yes, No, EachInstance, Cell;
    Sessions "sessions": Yes, No, EachInstance, Cell;
    SessionErrors "session_errors": Yes, No, EachInstance, Cell;
    SearchProgress "search_progress": Yes, No, Here, Cell;
    SessionSummary(sid: Sid) "session_summary": Yes, No, BySid, Cell;
    SessionStatus(sid: Sid) "session_status": Yes, No, BySid, Cell;
    Transcript(sid: Sid) "transcript": Yes, No, BySid, Feed;
    Conversation(name: ConversationName) "conversation": Yes, No, BySid, Feed;
    LiveWorkspaces "live_workspaces": Yes, No, EachInstance, Cell;
    Live(workspace: WorkspaceName) "live": Yes, No, ByWorkspace, Cell;
    LiveRequests(workspace: WorkspaceName) "live_requests": No, Attached, ByWorkspace, Presence;
}

/// Ops of the protocol's generation that need a capability which is not announced here. They answer
/// `capability_unavailable`, since clients take `unknown_op` for a sign of another generation.
static UNSERVED_OPS: [OpRow; 8] = [
    unserved("launcher_config_read"),
    unserved("launcher_run"),
    unserved("dir_tree"),
    unserved("sandbox_grant"),
    unserved("sandbox_revoke"),
    unserved("translate_run"),
    unserved("llm_usage_read"),
    unserved("llm_stats_read"),
];

/// Likewise for topics.
pub const UNSERVED_TOPICS: [&str; 2] = ["llm_status", "llm_requests"];

/// Implemented by each op's arguments, to tie them to its name and result.
pub trait Op: serde::Serialize + serde::de::DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    type Result: serde::Serialize + serde::de::DeserializeOwned + Send + 'static;
}

/// The row of the op with this name.
pub fn op(name: &str) -> Option<&'static OpRow> {
    OPS.iter().find(|op| op.row.name == name)
}

pub(crate) fn unserved_op(name: &str) -> Option<&'static OpRow> {
    UNSERVED_OPS.iter().find(|op| op.row.name == name)
}

const fn unserved(name: &'static str) -> OpRow {
    let row =
        Row { name, user: Access::Unserved, session: Access::Unserved, route: Route::Here, capability: None };
    OpRow { row, lane: Lane::Inline, reply: ReplySize::Small, effect: Effect::Reads }
}

impl std::fmt::Display for Topic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.parameter() {
            Some(parameter) => write!(f, "{}:{parameter}", self.row().name),
            None => f.write_str(self.row().name),
        }
    }
}
