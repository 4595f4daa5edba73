//! The one table of ops and topics. Access checks, dispatch, budgets, the audit log, the mesh and
//! the protocol reference all read it. `columns.rs` says what each word means.

mod columns;
mod macros;

pub use columns::*;
use macros::{ops, optional, row, topics};

use crate::*;

ops! {
    // variant "name" arguments -> result:
    //     as a user, as a session, as a device, route, lane, reply size, effect[, capability];
    Hello "hello" HelloArgs -> HelloResult:
        Ungreeted, Ungreeted, Views, Connection, Inline, Small, Reads;
    InstancePing "instance_ping" InstancePingArgs -> InstancePingResult:
        Ungreeted, Ungreeted, Views, Here, Inline, Small, Reads;
    InstanceCheck "instance_check" InstanceCheckArgs -> InstanceCheckResult:
        Yes, No, No, Here, Scan, Small, Reads;
    InstanceShutdown "instance_shutdown" InstanceShutdownArgs -> InstanceShutdownResult:
        Yes, No, No, Here, Quick, Small, Changes;
    TopicSubscribe "topic_subscribe" TopicSubscribeArgs -> TopicSubscribeResult:
        Yes, Yes, Views, Connection, Inline, Small, Reads;
    TopicUnsubscribe "topic_unsubscribe" TopicUnsubscribeArgs -> TopicUnsubscribeResult:
        Yes, Yes, Views, Connection, Inline, Small, Reads;

    TranscriptRead "transcript_read" TranscriptReadArgs -> TranscriptReadResult:
        Yes, OwnTranscript, Views, BySid, Quick, Large, Reads;
    ConversationRead "conversation_read" ConversationReadArgs -> ConversationReadResult:
        Yes, OwnTranscript, Views, BySid, Scan, Large, Reads;
    ConversationEntryRead "conversation_entry_read" ConversationEntryReadArgs -> ConversationEntryReadResult:
        Yes, OwnTranscript, Views, BySid, Scan, Large, Reads;
    ConversationImageRead "conversation_image_read" ConversationImageReadArgs -> ConversationImageReadResult:
        Yes, OwnTranscript, Views, BySid, Scan, Large, Reads;
    SessionContextHistory "session_context_history" SessionContextHistoryArgs -> SessionContextHistoryResult:
        Yes, No, Views, BySid, Scan, Small, Reads;
    FileRead "file_read" FileReadArgs -> FileReadResult:
        Yes, OwnFiles, No, BySid, Scan, Large, Reads;
    DirList "dir_list" DirListArgs -> DirListResult:
        Yes, OwnFiles, No, BySid, Scan, Large, Reads;

    SessionKill "session_kill" SessionKillArgs -> SessionKillResult:
        Yes, No, No, WhereverRunning(AllTerminated), Wait, Small, Audited;
    SessionRename "session_rename" SessionRenameArgs -> SessionRenameResult:
        Yes, No, No, BySid, Wait, Small, Audited, Terminal;
    SessionAnswer "session_answer" SessionAnswerArgs -> SessionAnswerResult:
        Yes, No, Acts, BySid, Wait, Small, RunsCode;
    SessionEnvRead "session_env_read" SessionEnvReadArgs -> SessionEnvReadResult:
        Yes, No, No, BySid, Quick, Large, Audited;

    SessionSend "session_send" SessionSendArgs -> SessionSendResult:
        Yes, No, Acts, BySid, Wait, Small, RunsCode;
    SessionRetry "session_retry" SessionRetryArgs -> SessionRetryResult:
        Yes, No, Acts, BySid, Wait, Small, RunsCode;
    SessionInterrupt "session_interrupt" SessionInterruptArgs -> SessionInterruptResult:
        Yes, No, Acts, BySid, Wait, Small, RunsCode;
    SessionTurnRead "session_turn_read" SessionTurnReadArgs -> SessionTurnReadResult:
        Yes, No, Views, BySid, Scan, Small, Reads;
    SessionAttach "session_attach" SessionAttachArgs -> SessionAttachResult:
        Yes, No, No, BySid, Wait, Small, Reads;
    SessionNew "session_new" SessionNewArgs -> SessionNewResult:
        Yes, No, No, Here, Wait, Small, RunsCode;
    SessionResume "session_resume" SessionResumeArgs -> SessionResumeResult:
        Yes, No, No, BySid, Wait, Small, RunsCode;

    SessionSearch "session_search" SessionSearchArgs -> SessionSearchResult:
        Yes, No, Views, Everywhere(SearchHits), Search, Large, Reads;
    SessionFind "session_find" SessionFindArgs -> SessionFindResult: Yes, No, Views, BySid, Search, Large, Reads;
    SessionDumpWrite "session_dump_write" SessionDumpWriteArgs -> SessionDumpWriteResult:
        Yes, No, No, BySid, Scan, Small, Audited;
    SessionForkOrigin "session_fork_origin" SessionForkOriginArgs -> SessionForkOriginResult:
        Yes, No, Views, BySid, Scan, Small, Reads, Fork;
    SessionMarkSeen "session_mark_seen" SessionMarkSeenArgs -> SessionMarkSeenResult:
        Yes, No, Acts, BySid, Scan, Small, Changes;
    SessionLastLiveRemove "session_last_live_remove" SessionLastLiveRemoveArgs -> SessionLastLiveRemoveResult:
        Yes, No, No, Everywhere(AnyRemoved), Quick, Small, Changes;
    SessionResolve "session_resolve" SessionResolveArgs -> SessionResolveResult:
        Yes, No, Views, Everywhere(BestNamed), Scan, Small, Reads;

    ArchiveStatus "archive_status" ArchiveStatusArgs -> ArchiveState:
        Yes, No, No, Here, Scan, Small, Reads;
    ArchiveSync "archive_sync" ArchiveSyncArgs -> ArchiveState:
        Yes, No, No, Here, Wait, Small, Changes;
    ArchiveChoose "archive_choose" ArchiveChooseArgs -> ArchiveState:
        Yes, No, No, Here, Wait, Small, Audited;
    ArchiveRemove "archive_remove" ArchiveRemoveArgs -> ArchiveRemoveResult:
        Yes, No, No, BySid, Wait, Small, Audited;
    ArchiveRestore "archive_restore" ArchiveRestoreArgs -> ArchiveRestoreResult:
        Yes, No, No, BySid, Wait, Small, Audited;

    TokenCreate "token_create" TokenCreateArgs -> TokenCreateResult:
        Yes, No, No, Here, Quick, Small, Changes;
    TokenList "token_list" TokenListArgs -> TokenListResult:
        Yes, No, No, Here, Quick, Small, Reads;
    TokenRevoke "token_revoke" TokenRevokeArgs -> TokenRevokeResult:
        Yes, No, No, Here, Quick, Small, Changes;
    SignInCodeCreate "sign_in_code_create" SignInCodeCreateArgs -> SignInCodeCreateResult:
        Yes, No, No, Here, Quick, Small, RunsCode;
    DevicePair "device_pair" DevicePairArgs -> DevicePairResult:
        Yes, No, No, Here, Quick, Small, RunsCode;
    DeviceRevoke "device_revoke" DeviceRevokeArgs -> DeviceRevokeResult:
        Yes, No, No, Here, Quick, Small, Audited;
    DeviceLeave "device_leave" DeviceLeaveArgs -> DeviceRevokeResult:
        Yes, No, Views, Here, Quick, Small, Audited;

    PushStatus "push_status" PushStatusArgs -> PushStatusResult:
        Yes, No, Views, Here, Quick, Small, Changes;
    PushSubscribe "push_subscribe" PushSubscribeArgs -> PushSubscribeResult:
        Yes, No, Views, Here, Quick, Small, Audited;
    PushUnsubscribe "push_unsubscribe" PushUnsubscribeArgs -> PushUnsubscribeResult:
        Yes, No, Views, Here, Quick, Small, Changes;
    NotifyTest "notify_test" NotifyTestArgs -> NotifyTestResult:
        Yes, No, Views, Here, Wait, Small, Changes;

    LiveWorkspaceAdd "live_workspace_add" LiveWorkspaceAddArgs -> LiveWorkspaceAddResult:
        Yes, No, No, Here, Live, Small, Changes;
    LiveWorkspaceRemove "live_workspace_remove" LiveWorkspaceRemoveArgs -> LiveWorkspaceRemoveResult:
        Yes, No, No, Here, Live, Small, Changes;
    LiveWorkspaceList "live_workspace_list" LiveWorkspaceListArgs -> LiveWorkspaceListResult:
        Yes, Owner, No, Here, Quick, Small, Reads;
    LiveFiles "live_files" LiveFilesArgs -> LiveFilesResult:
        Yes, InWorkspace, No, ByWorkspace, Live, Large, Reads;
    LiveAssetRead "live_asset_read" LiveAssetReadArgs -> LiveAssetReadResult:
        Yes, No, No, ByWorkspace, Live, Large, Reads;
    LiveSnapshot "live_snapshot" LiveSnapshotArgs -> LiveSnapshotResult:
        Yes, InWorkspace, No, ByWorkspace, Live, Large, Reads;
    LiveRender "live_render" LiveRenderArgs -> LiveRenderResult:
        Yes, No, No, ByWorkspace, Live, Large, Reads;
    LiveAttach "live_attach" LiveAttachArgs -> LiveAttachResult:
        No, Attachable, No, ByWorkspace, Live, Small, Changes;
    LiveRequest "live_request" LiveRequestArgs -> LiveRequestResult:
        Yes, No, No, ByWorkspace, Live, Small, Changes;
    LiveReply "live_reply" LiveReplyArgs -> LiveReplyResult:
        No, Attached, No, ByWorkspace, Live, Small, Changes;
    LiveSubmitMarkdown "live_submit_markdown" LiveSubmitMarkdownArgs -> LiveSubmitMarkdownResult:
        No, Attached, No, ByWorkspace, Live, Small, Changes;
    LiveSubmitWeb "live_submit_web" LiveSubmitWebArgs -> LiveSubmitWebResult:
        No, Attached, No, ByWorkspace, Live, Small, Changes;
    LivePreviewRead "live_preview_read" LivePreviewReadArgs -> LivePreviewReadResult:
        Yes, Attached, No, ByWorkspace, Live, Large, Reads;
    LiveResolve "live_resolve" LiveResolveArgs -> LiveResolveResult:
        Yes, No, No, ByWorkspace, Live, Small, Changes;
    LiveCommit "live_commit" LiveCommitArgs -> LiveCommitResult:
        Yes, WriteGrant, No, ByWorkspace, Live, Small, Changes;
    LiveRevert "live_revert" LiveRevertArgs -> LiveRevertResult:
        Yes, No, No, ByWorkspace, Live, Small, Changes;
    LiveHistory "live_history" LiveHistoryArgs -> LiveHistoryResult:
        Yes, InWorkspace, No, ByWorkspace, Live, Large, Reads;
}

topics! {
    // variant(parameter) "name": as a user, as a session, as a device, route, carrier;
    Instances "instances": Yes, No, Views, Here, Cell;
    Agents "agents": Yes, No, Views, EachInstance, Cell;
    Peers "peers": Yes, Owner, Views, EachInstance, Cell;
    RunningSessions "running_sessions": Yes, No, Views, EachInstance, Cell;
    EndedSessions "ended_sessions": Yes, No, Views, EachInstance, Cell;
    Sessions "sessions": Yes, No, Views, EachInstance, Cell;
    SessionErrors "session_errors": Yes, No, Views, EachInstance, Cell;
    SearchProgress "search_progress": Yes, No, Views, Here, Cell;
    SessionSummary(sid: Sid) "session_summary": Yes, No, Views, BySid, Cell;
    SessionStatus(sid: Sid) "session_status": Yes, No, Views, BySid, Cell;
    Transcript(sid: Sid) "transcript": Yes, No, Views, BySid, Feed;
    Conversation(name: ConversationName) "conversation": Yes, No, Views, BySid, Feed;
    Devices "devices": Yes, No, No, Here, Cell;
    Notices "notices": Yes, No, Views, EachInstance, Cell;
    Alerts "alerts": Yes, No, Views, Here, Cell;
    LiveWorkspaces "live_workspaces": Yes, No, No, EachInstance, Cell;
    Live(workspace: WorkspaceName) "live": Yes, No, No, ByWorkspace, Cell;
    LiveRequests(workspace: WorkspaceName) "live_requests": No, Attached, No, ByWorkspace, Presence;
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
    let row = Row {
        name,
        user: Access::Unserved,
        session: Access::Unserved,
        device: DeviceAccess::No,
        route: Route::Here,
        capability: None,
    };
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
