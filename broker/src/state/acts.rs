//! Keeps a retried request from acting twice, across a restart too.
//!
//! Each idempotency key is a file, made before the act and locked until its outcome is written. A
//! file with no outcome and no lock is the trace of a broker that died in the middle.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use ccmsg_protocol::{ErrorCode, IdempotencyKey, Op, WireError};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

const KEEP_FOR: Duration = Duration::from_secs(24 * 3600);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

pub(crate) struct Acts {
    folder: PathBuf,
    /// Held from making a file to locking it, so that nobody finds it in between.
    next_tidying: Mutex<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Done {
    /// A hash of the op and its arguments. The person's text is not kept.
    request: String,
    outcome: Result<Value, WireError>,
}

enum Claimed {
    First(File),
    Repeated(File),
}

impl Acts {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, next_tidying: Mutex::new(Instant::now()) }
    }

    /// Runs `act`, unless a request came under this key before: then it gives that one's outcome. Blocks.
    pub(crate) fn once<A: Op>(
        &self,
        key: Option<&IdempotencyKey>,
        args: &A,
        act: impl FnOnce() -> Result<A::Result, WireError>,
    ) -> Result<A::Result, WireError> {
        let Some(key) = key else { return act() };
        let request = hash(&serde_json::to_vec(&(A::NAME, args)).map_err(io::Error::from)?);
        let claimed = self.claim(key).map_err(|error| {
            let msg = format!(
                "nothing was done, since the broker cannot note the request in its state folder: {error}"
            );
            ErrorCode::InternalError.because(msg)
        })?;
        match claimed {
            Claimed::First(mut file) => {
                let outcome = act();
                let stored = outcome.as_ref().map(|result| serde_json::json!(result)).map_err(Clone::clone);
                // If this fails, a retry is told that the outcome is unknown, and still does nothing.
                let _ = file
                    .write_all(serde_json::json!(Done { request, outcome: stored }).to_string().as_bytes());
                outcome
            }
            Claimed::Repeated(file) => {
                let result = first_outcome(file, &request)?;
                Ok(serde_json::from_value(result).map_err(io::Error::from)?)
            }
        }
    }

    fn claim(&self, key: &IdempotencyKey) -> io::Result<Claimed> {
        let mut next_tidying = self.next_tidying.lock();
        fs::create_dir_all(&self.folder)?;
        if Instant::now() >= *next_tidying {
            *next_tidying = Instant::now() + TIDY_EVERY;
            self.tidy()?;
        }
        let path = self.folder.join(hash(key.as_bytes()));
        match File::create_new(&path) {
            Ok(file) => file.lock().map(|()| Claimed::First(file)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                File::open(path).map(Claimed::Repeated)
            }
            Err(error) => Err(error),
        }
    }

    fn tidy(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let age = entry.metadata()?.modified()?.elapsed().unwrap_or_default();
            if age > KEEP_FOR {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}

/// Waits for the first request, should it still be at work.
fn first_outcome(mut file: File, request: &str) -> Result<Value, WireError> {
    file.lock_shared()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let Ok(done) = serde_json::from_slice::<Done>(&bytes) else {
        return Err(ErrorCode::InvalidState.because(
            "the broker stopped in the middle of this request, and cannot tell whether it took effect. \
             Look at the session before you ask again",
        ));
    };
    if done.request != request {
        return Err(ErrorCode::IdempotencyKeyReused.because("`idempotency_key` was used for another request"));
    }
    done.outcome
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
