//! One line of JSON for each use of an op that the table has audited.

use std::{
    fs::File,
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use ccmsg_protocol::{WireError, now_ms};
use serde_json::json;

#[derive(Clone)]
pub(crate) struct Audit(Arc<Path>);

impl Audit {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path.into())
    }

    /// `summary` says what was done, and must hold no secret.
    pub(crate) fn record(
        &self,
        who: &str,
        op: &str,
        sid: Option<&str>,
        summary: &str,
        error: Option<&WireError>,
    ) {
        let result = match error {
            None => summary.to_owned(),
            Some(error) if summary.is_empty() => error.to_string(),
            Some(error) => format!("{summary}; then {error}"),
        };
        let line = json!({"at": now_ms(), "op": op, "who": who, "sid": sid, "ok": error.is_none(), "result": result});
        // Opened each time, so that the file can be rotated under a running broker.
        let file = File::options().append(true).create(true).mode(0o600).open(&self.0);
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())) {
            tracing::error!("cannot write to {} ({error}): {line}", self.0.display());
        }
    }
}
