//! From a request that was admitted to its reply. Each op's handler is named after it.

mod control;
mod history;
pub(crate) mod instance;
mod reading;

use std::sync::Arc;

use ccmsg_protocol::{
    ErrorCode, FileReadArgs, InstancePingArgs, Op, Request, TokenListResult, TokenRevokeResult,
    TranscriptReadArgs, WireError,
    frame::{self, Inbound},
    table::Route,
};
use ccmsg_watchers::work::Cancel;

use crate::{
    access::Caller,
    broker::{Broker, blocking},
    mesh::Gather,
};

/// What a handler has to work with. Handlers may block.
pub(crate) struct Call<'a> {
    pub(crate) broker: &'a Arc<Broker>,
    pub(crate) caller: &'a Caller,
    pub(crate) cancel: &'a Cancel,
}

/// Whether the reply is ready at once, so that a task would only delay it.
pub(crate) fn is_immediate(inbound: &Inbound) -> bool {
    inbound.row.name == InstancePingArgs::NAME && inbound.text("to_instance").is_none()
}

/// Whether the reply is quick to make, yet can run to megabytes.
pub(crate) fn is_bulky(inbound: &Inbound) -> bool {
    [TranscriptReadArgs::NAME, FileReadArgs::NAME].contains(&inbound.row.name)
}

/// The reply line, from whichever instance should give it.
pub(crate) async fn answer(
    broker: &Arc<Broker>,
    caller: &Arc<Caller>,
    inbound: Inbound,
) -> Result<Vec<u8>, WireError> {
    let (route, to_instance) = (inbound.row.route, inbound.text("to_instance"));
    if let (Some(mesh), None) = (&broker.mesh, to_instance) {
        let gather = Gather { mesh, broker, caller, inbound: &inbound };
        if route == Route::Everywhere {
            return Box::pin(gather.everywhere()).await;
        }
        if route == Route::WhereverRunning
            && let Some(reply) = Box::pin(gather.wherever_running()).await
        {
            return reply;
        }
    }
    let name = inbound.text(if route == Route::ByWorkspace { "workspace" } else { "sid" });
    match broker.elsewhere(to_instance, route, name).await? {
        Some((mesh, instance)) => mesh.forward(broker, &instance, caller, &inbound).await,
        None => answer_here(broker, caller, inbound).await,
    }
}

pub(crate) async fn answer_here(
    broker: &Arc<Broker>,
    caller: &Arc<Caller>,
    inbound: Inbound,
) -> Result<Vec<u8>, WireError> {
    let id = inbound.request_id.clone();
    let on = Context { broker, caller, id: &id };
    match inbound.into_request()? {
        Request::InstancePing(_) => Ok(frame::reply(&id, &instance::instance_ping(broker, caller))),
        Request::InstanceShutdown(args) => on.run(args, instance::instance_shutdown).await,

        Request::TranscriptRead(args) => on.run(args, reading::transcript_read).await,
        Request::SessionContextHistory(args) => on.run(args, reading::session_context_history).await,
        Request::FileRead(args) => on.run(args, reading::file_read).await,
        Request::DirList(args) => on.run(args, reading::dir_list).await,

        Request::SessionKill(args) => on.run(args, control::session_kill).await,
        Request::SessionRename(args) => on.run(args, control::session_rename).await,
        Request::SessionEnvRead(args) => on.run(args, control::session_env_read).await,

        Request::SessionSearch(args) => {
            history::with_progress(broker, on.run(args, history::session_search)).await
        }
        Request::SessionDumpWrite(args) => on.run(args, history::session_dump_write).await,
        Request::SessionForkOrigin(args) => on.run(args, history::session_fork_origin).await,
        Request::SessionLastLiveRemove(args) => on.run(args, history::session_last_live_remove).await,

        Request::TokenCreate(args) => on.run(args, |call, args| call.broker.tokens.create(args)).await,
        Request::TokenList(args) => {
            on.run(args, |call, _| Ok(TokenListResult { tokens: call.broker.tokens.list() })).await
        }
        Request::TokenRevoke(args) => {
            on.run(args, |call, args| call.broker.tokens.revoke(&args.name).map(|()| TokenRevokeResult {}))
                .await
        }

        Request::LiveWorkspaceAdd(args) => {
            on.run(args, |call, args| call.broker.live.workspace_add(args)).await
        }
        Request::LiveWorkspaceRemove(args) => {
            on.run(args, |call, args| call.broker.live.workspace_remove(args)).await
        }
        Request::LiveWorkspaceList(args) => {
            on.run(args, |call, args| call.broker.live.workspace_list(args)).await
        }
        Request::LiveFiles(args) => on.run(args, |call, args| call.broker.live.files(args)).await,
        Request::LiveAssetRead(args) => on.run(args, |call, args| call.broker.live.asset_read(args)).await,
        Request::LiveSnapshot(args) => on.run(args, |call, args| call.broker.live.snapshot(args)).await,
        Request::LiveRequest(args) => on.run(args, |call, args| call.broker.live.request(args)).await,
        Request::LivePreviewRead(args) => {
            on.run(args, |call, args| call.broker.live.preview_read(args)).await
        }
        Request::LiveResolve(args) => on.run(args, |call, args| call.broker.live.resolve(args)).await,
        Request::LiveRevert(args) => on.run(args, |call, args| call.broker.live.revert(args)).await,
        Request::LiveHistory(args) => on.run(args, |call, args| call.broker.live.history(args)).await,
        Request::LiveCommit(args) => {
            on.run(args, |call, args| call.broker.live.commit(&call.caller.actor(), args)).await
        }
        Request::LiveAttach(args) => {
            on.run(args, |call, args| call.broker.live.attach(&call.caller.agent()?, args)).await
        }
        Request::LiveReply(args) => {
            on.run(args, |call, args| call.broker.live.reply(&call.caller.agent()?, args)).await
        }
        Request::LiveSubmitMarkdown(args) => {
            on.run(args, |call, args| call.broker.live.submit_markdown(&call.caller.agent()?, args)).await
        }
        Request::LiveSubmitWeb(args) => {
            on.run(args, |call, args| call.broker.live.submit_web(&call.caller.agent()?, args)).await
        }

        Request::Hello(_) | Request::TopicSubscribe(_) | Request::TopicUnsubscribe(_) => {
            Err(ErrorCode::BadRequest.because("this op belongs to a connection"))
        }
    }
}

struct Context<'a> {
    broker: &'a Arc<Broker>,
    caller: &'a Arc<Caller>,
    id: &'a str,
}

impl Context<'_> {
    /// Runs a handler and encodes its result, both off the async threads.
    async fn run<A: Op>(
        &self,
        args: A,
        handler: fn(&Call<'_>, A) -> Result<A::Result, WireError>,
    ) -> Result<Vec<u8>, WireError> {
        let (caller, id) = (self.caller.clone(), self.id.to_owned());
        blocking(self.broker, move |broker, cancel| {
            Ok(frame::reply(&id, &handler(&Call { broker, caller: &caller, cancel }, args)?))
        })
        .await
    }
}
