//! Codes that a browser trades for a token, once, so that no token is in a command line or a link.
//!
//! A link's code is too long to guess, and is always looked at. A device's invitation also has a short
//! code, which is not looked at after too many wrong ones. So whoever guesses can hold up typing for as
//! long as they keep at it, but never a link.

use std::{
    io,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::tokens::{hash, random};

/// Long enough for a browser to start cold.
const OWNER_VALID_FOR: Duration = Duration::from_secs(60);
/// Long enough to fetch a phone.
const DEVICE_VALID_FOR: Duration = Duration::from_secs(300);
const WRONG_CODES_ALLOWED: u32 = 10;
const WRONG_CODES_COUNT_FOR: Duration = Duration::from_secs(60);
/// Crockford's base 32, which has no two characters that look alike.
const SHORT_ALPHABET: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";

/// What a code is traded for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Offer {
    OwnerToken,
    Device { name: String, view_only: bool },
}

/// The two ways to take up one offer to a device.
pub(crate) struct Invitation {
    pub(crate) code: String,
    pub(crate) short_code: String,
    pub(crate) valid_for: Duration,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Rejection {
    /// Wrong, used or expired.
    Unknown,
    TooManyWrong {
        retry_after: Duration,
    },
}

#[derive(Default)]
pub(crate) struct SignInCodes(Mutex<Codes>);

#[derive(Default)]
struct Codes {
    unused: Vec<Unused>,
    /// Of all peers together, since behind a proxy they have one address.
    wrong: u32,
    wrong_count_until: Option<Instant>,
}

struct Unused {
    code_hash: [u8; 32],
    short_code_hash: Option<[u8; 32]>,
    offer: Offer,
    expiry: Instant,
}

impl SignInCodes {
    pub(crate) fn issue_for_owner(&self, now: Instant) -> io::Result<String> {
        let code = new_code()?;
        let mut codes = self.0.lock();
        codes.forget_expired(now);
        codes.unused.push(Unused {
            code_hash: hash(&code),
            short_code_hash: None,
            offer: Offer::OwnerToken,
            expiry: now + OWNER_VALID_FOR,
        });
        Ok(code)
    }

    /// It takes the place of an earlier invitation of that name.
    pub(crate) fn invite(&self, name: &str, view_only: bool, now: Instant) -> io::Result<Invitation> {
        let code = new_code()?;
        let short_code = new_short_code()?;
        let mut codes = self.0.lock();
        codes.forget_expired(now);
        codes.withdraw(name);
        codes.unused.push(Unused {
            code_hash: hash(&code),
            short_code_hash: Some(hash(&as_issued(&short_code))),
            offer: Offer::Device { name: name.to_owned(), view_only },
            expiry: now + DEVICE_VALID_FOR,
        });
        // Nobody can have been guessing at this one.
        codes.wrong = 0;
        codes.wrong_count_until = None;
        Ok(Invitation { code, short_code, valid_for: DEVICE_VALID_FOR })
    }

    /// Whether a device of that name had an invitation.
    pub(crate) fn withdraw(&self, name: &str, now: Instant) -> bool {
        let mut codes = self.0.lock();
        codes.forget_expired(now);
        codes.withdraw(name)
    }

    /// The offer, the first time that one of its codes is shown in time.
    pub(crate) fn redeem(&self, code: &str, now: Instant) -> Result<Offer, Rejection> {
        let mut codes = self.0.lock();
        codes.forget_expired(now);
        let has_guesses_left = codes.wrong < WRONG_CODES_ALLOWED;
        let code_hash = hash(code);
        let short_code_hash = Some(hash(&as_issued(code)));
        let is_meant = |unused: &Unused| {
            unused.code_hash == code_hash || (has_guesses_left && unused.short_code_hash == short_code_hash)
        };
        if let Some(at) = codes.unused.iter().position(is_meant) {
            return Ok(codes.unused.swap_remove(at).offer);
        }
        let until = *codes.wrong_count_until.get_or_insert(now + WRONG_CODES_COUNT_FOR);
        if !has_guesses_left {
            return Err(Rejection::TooManyWrong { retry_after: until - now });
        }
        codes.wrong += 1;
        Err(Rejection::Unknown)
    }
}

impl Codes {
    fn forget_expired(&mut self, now: Instant) {
        self.unused.retain(|unused| now < unused.expiry);
        if self.wrong_count_until.is_some_and(|until| until <= now) {
            self.wrong = 0;
            self.wrong_count_until = None;
        }
    }

    fn withdraw(&mut self, device: &str) -> bool {
        let before = self.unused.len();
        self.unused.retain(|unused| !matches!(&unused.offer, Offer::Device { name, .. } if name == device));
        self.unused.len() < before
    }
}

/// 128 bits, which keeps a QR code small enough for a terminal.
fn new_code() -> io::Result<String> {
    Ok(hex::encode(random::<16>()?))
}

/// 40 bits, as in `7K2M-Q9XD`.
fn new_short_code() -> io::Result<String> {
    let letters = random::<8>()?.map(|byte| char::from(SHORT_ALPHABET[usize::from(byte % 32)]));
    let mut code = String::from_iter(letters);
    code.insert(4, '-');
    Ok(code)
}

/// A short code without what people vary in typing it.
fn as_issued(typed: &str) -> String {
    typed.to_ascii_uppercase().replace(['-', ' '], "").replace('O', "0").replace(['I', 'L'], "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn phone() -> Result<Offer, Rejection> {
        Ok(Offer::Device { name: "phone".to_owned(), view_only: false })
    }

    #[test]
    fn a_code_expires() {
        let codes = SignInCodes::default();
        let start = Instant::now();
        let [early, late] = [(); 2].map(|()| codes.issue_for_owner(start).unwrap());
        let on_time = codes.invite("phone", false, start).unwrap();
        let too_late = codes.invite("tablet", false, start).unwrap();
        assert_eq!(codes.redeem(&early, start + OWNER_VALID_FOR / 2), Ok(Offer::OwnerToken));
        assert_eq!(codes.redeem(&late, start + OWNER_VALID_FOR), Err(Rejection::Unknown));
        assert_eq!(codes.redeem(&on_time.code, start + DEVICE_VALID_FOR - SECOND), phone());
        for code in [too_late.code, too_late.short_code] {
            assert_eq!(codes.redeem(&code, start + DEVICE_VALID_FOR), Err(Rejection::Unknown));
        }
    }

    #[test]
    fn guessing_without_pause_gets_few_guesses_and_holds_up_typing_only_while_it_lasts() {
        let codes = SignInCodes::default();
        let start = Instant::now();
        let invitation = codes.invite("phone", false, start).unwrap();
        let times = (0..1800).map(|tenths| start + SECOND * tenths / 10);
        let looked_at = times.filter(|now| codes.redeem("wrong", *now) == Err(Rejection::Unknown)).count();
        assert_eq!(looked_at, 30);
        assert_eq!(
            codes.redeem(&invitation.short_code, start + SECOND * 179),
            Err(Rejection::TooManyWrong { retry_after: SECOND })
        );
        assert_eq!(codes.redeem(&invitation.short_code, start + SECOND * 180), phone());
    }

    #[test]
    fn a_short_code_survives_the_ways_in_which_people_type_it() {
        let codes = SignInCodes::default();
        let now = Instant::now();
        for _ in 0..200 {
            let code = codes.invite("phone", false, now).unwrap().short_code;
            let typed = code.to_lowercase().replace('-', " ").replace('0', "o").replace('1', "l");
            assert_eq!(codes.redeem(&typed, now), phone(), "{code}");
        }
    }
}
