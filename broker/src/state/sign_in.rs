//! Codes that a browser trades for the owner's token, so that the token is in no command line.

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::tokens::{hash, new_secret};

/// Long enough for a browser to start cold.
const VALID_FOR: Duration = Duration::from_secs(60);

pub(crate) struct SignInCodes {
    owner_token: String,
    /// When each expires, by its hash.
    unused: Mutex<HashMap<[u8; 32], Instant>>,
}

impl SignInCodes {
    pub(crate) fn new(owner_token: &str) -> Self {
        Self { owner_token: owner_token.to_owned(), unused: Mutex::default() }
    }

    pub(crate) fn issue(&self, now: Instant) -> io::Result<String> {
        let code = new_secret()?;
        let mut unused = self.unused.lock();
        unused.retain(|_, expiry| now < *expiry);
        unused.insert(hash(&code), now + VALID_FOR);
        Ok(code)
    }

    /// The owner's token, the first time that a code is shown in time.
    pub(crate) fn redeem(&self, code: &str, now: Instant) -> Option<&str> {
        let expiry = self.unused.lock().remove(&hash(code))?;
        (now < expiry).then_some(&self.owner_token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_expires() {
        let codes = SignInCodes::new("token");
        let start = Instant::now();
        let [early, late] = [(); 2].map(|()| codes.issue(start).unwrap());
        assert_eq!(codes.redeem(&early, start + VALID_FOR / 2), Some("token"));
        assert_eq!(codes.redeem(&late, start + VALID_FOR), None);
    }
}
