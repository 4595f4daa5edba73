//! Runs a handler as its op's row says: in its lane, and with a line in the audit log.

use std::sync::Arc;

use ccmsg_protocol::{
    ErrorCode, Inbound, WireError, frame,
    table::{Effect, OpRow},
};
use ccmsg_watchers::work::Cancel;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;

use crate::{access::Caller, budget, state::Audit};

/// A reply's line, once it is made.
pub(crate) type Reply = BoxFuture<'static, Result<Vec<u8>, WireError>>;

/// One request that this machine answers.
pub(crate) struct Job {
    pub(crate) caller: Arc<Caller>,
    op: &'static OpRow,
    request_id: String,
    sid: Option<String>,
    /// Taken when the line is written. `None` from the start for an op that is not audited.
    audit: Mutex<Option<Audit>>,
    summary: Mutex<String>,
}

/// What a blocking handler knows of its request.
pub(crate) struct Call<'a> {
    job: &'a Job,
    pub(crate) caller: &'a Caller,
    /// Raised when the caller leaves.
    pub(crate) cancel: &'a Cancel,
}

impl Job {
    pub(crate) fn new(caller: &Arc<Caller>, inbound: &Inbound, audit: &Audit) -> Arc<Self> {
        let is_audited = matches!(inbound.op.effect, Effect::Audited | Effect::RunsCode);
        Arc::new(Self {
            caller: caller.clone(),
            op: inbound.op,
            request_id: inbound.request_id.clone(),
            sid: inbound.text("sid").map(str::to_owned),
            audit: Mutex::new(is_audited.then(|| audit.clone())),
            summary: Mutex::default(),
        })
    }

    /// Answers with a handler that may block. Its result is encoded on the same thread.
    pub(crate) fn blocking<R: Serialize>(
        self: Arc<Self>,
        handler: impl FnOnce(&Call<'_>) -> Result<R, WireError> + Send + 'static,
    ) -> Reply {
        Box::pin(async move { self.step(move |call| call.job.finish(handler(call))).await })
    }

    /// Answers with a handler that holds no thread while it waits. It does what blocks through [`Job::step`].
    pub(crate) fn waiting<R: Serialize, F>(self: Arc<Self>, handler: impl FnOnce(Arc<Self>) -> F) -> Reply
    where
        F: Future<Output = Result<R, WireError>> + Send + 'static,
    {
        let result = handler(self.clone());
        Box::pin(async move { self.finish(result.await) })
    }

    /// Answers with an error, and runs nothing.
    pub(crate) fn refuse(self: Arc<Self>, error: WireError) -> Reply {
        self.write_audit_line(Some(&error));
        Box::pin(async { Err(error) })
    }

    /// Runs blocking work in the op's lane, out of the caller's share.
    pub(crate) async fn step<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Call<'_>) -> Result<T, WireError> + Send + 'static,
    ) -> Result<T, WireError> {
        let job = self.clone();
        let work = move |cancel: &Cancel| work(&Call { job: &job, caller: &job.caller, cancel });
        budget::run_for(&self.caller.share, self.op.lane, work).await
    }

    /// Says what was done, for the audit log. It must hold no secret.
    pub(crate) fn note(&self, summary: String) {
        *self.summary.lock() = summary;
    }

    /// Encodes the outcome, and audits it.
    fn finish(&self, result: Result<impl Serialize, WireError>) -> Result<Vec<u8>, WireError> {
        self.write_audit_line(result.as_ref().err());
        Ok(frame::reply(&self.request_id, &result?))
    }

    fn write_audit_line(&self, error: Option<&WireError>) {
        let Some(audit) = self.audit.lock().take() else { return };
        audit.record(&self.caller.via, self.op.row.name, self.sid.as_deref(), &self.summary.lock(), error);
    }
}

/// An op that its caller abandoned may have had its effect all the same.
impl Drop for Job {
    fn drop(&mut self) {
        if self.audit.get_mut().is_some() {
            let error = ErrorCode::InternalError.because("the caller left before the answer");
            self.write_audit_line(Some(&error));
        }
    }
}

impl Call<'_> {
    /// See [`Job::note`].
    pub(crate) fn note(&self, summary: String) {
        self.job.note(summary);
    }
}
