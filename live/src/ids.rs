//! Random ids and content hashes.

use sha2::{Digest, Sha256};

pub(crate) fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", getrandom::u64().expect("the system has a source of randomness"))
}

pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
