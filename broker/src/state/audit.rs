//! One line of JSON for each kill, rename, environment read and dump.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::PathBuf};

use ccmsg_protocol::{Sid, WireError, now_ms};
use serde_json::json;

use crate::access::Caller;

pub(crate) struct Audit(PathBuf);

impl Audit {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Blocks. `result` must hold no secret.
    pub(crate) fn record(&self, caller: &Caller, op: &str, sid: &Sid, result: Result<String, &WireError>) {
        let (ok, result) = (result.is_ok(), result.unwrap_or_else(WireError::to_string));
        let line =
            json!({"at": now_ms(), "op": op, "who": caller.via, "sid": sid, "ok": ok, "result": result});
        // Opened each time, so that the file can be rotated under a running broker.
        let file = File::options().append(true).create(true).mode(0o600).open(&self.0);
        if let Err(error) = file.and_then(|mut file| file.write_all(format!("{line}\n").as_bytes())) {
            tracing::error!("cannot write to {} ({error}): {line}", self.0.display());
        }
    }
}
