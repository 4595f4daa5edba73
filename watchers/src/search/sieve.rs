//! Finds the places where a word may stand, however it is spelled, at nearly the speed of memory.
//!
//! A word is either there byte for byte, ASCII case aside, or it has an odd letter or a `\u` escape in
//! it. The first is a plain search. The second is rare, so only the text around those is normalised.
//! A sieve never decides that something matches: it only rules out the rest.

use memchr::memmem::Finder;
use regex_automata::{meta::Regex, util::syntax};
use wide::u8x16;

use super::normal::{Form, is_odd};
use crate::record::Json;

/// More of a word would rule out no more.
const WORD_BYTES: usize = 24;

/// Looks for any of some words.
pub(super) struct Sieve {
    plainly: Regex,
    words: Vec<Finder<'static>>,
}

/// How the bytes that are sieved are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Text,
    Json,
}

/// One pass of a sieve over some bytes.
pub(super) struct Pass<'a> {
    sieve: &'a Sieve,
    bytes: &'a [u8],
    encoding: Encoding,
    /// The next plain spelling, or the end. It is kept so that no stretch is searched twice.
    plain: Option<usize>,
    normal: String,
}

/// The longest stretch of a text in its loosest form that neither JSON nor markup can have split.
pub(super) fn longest_word(loosest: &str) -> &str {
    let words = loosest.split(|letter: char| letter.is_ascii() && !letter.is_ascii_alphanumeric());
    let longest = words.max_by_key(|word| word.len()).unwrap_or_default();
    &longest[..longest.floor_char_boundary(WORD_BYTES)]
}

impl Sieve {
    /// `None` if one of the words is empty, so that nothing can be ruled out.
    pub(super) fn new(words: &[&str]) -> Option<Self> {
        if words.iter().any(|word| word.is_empty()) {
            return None;
        }
        // A word has no ASCII punctuation, so it needs no escaping.
        let ascii_case = syntax::Config::new().case_insensitive(true).unicode(false).utf8(false);
        let plainly = Regex::builder().syntax(ascii_case).build(&words.join("|")).ok()?;
        Some(Self { plainly, words: words.iter().map(|word| Finder::new(word).into_owned()).collect() })
    }

    pub(super) fn over<'a>(&'a self, bytes: &'a [u8], encoding: Encoding) -> Pass<'a> {
        Pass { sieve: self, bytes, encoding, plain: None, normal: String::new() }
    }
}

impl Pass<'_> {
    /// A position in the first place at or after `from` where a word may stand.
    pub(super) fn next_from(&mut self, from: usize) -> Option<usize> {
        let plain = match self.plain {
            Some(plain) if plain >= from => plain,
            _ => {
                let ahead = self.bytes.get(from..)?;
                from + self.sieve.plainly.find(ahead).map_or(ahead.len(), |found| found.start())
            }
        };
        self.plain = Some(plain);
        self.oddly_spelled(from, plain).or((plain < self.bytes.len()).then_some(plain))
    }

    fn oddly_spelled(&mut self, from: usize, until: usize) -> Option<usize> {
        let mut checked = from;
        for start in (from..until).step_by(64) {
            let mut suspects = suspects(&self.bytes[start..]);
            while suspects != 0 {
                let at = start + suspects.trailing_zeros() as usize;
                suspects &= suspects - 1;
                if at < checked || at >= until || !self.is_odd_at(at) {
                    continue;
                }
                let before = self.bytes[checked..at].iter().rev().take_while(|byte| is_in_word(**byte));
                let token_start = at - before.count();
                checked = self.token_end(at);
                if self.holds_a_word(token_start, checked) {
                    return Some(at);
                }
            }
        }
        None
    }

    #[inline]
    fn is_odd_at(&self, at: usize) -> bool {
        let tail = |index: usize| self.bytes.get(at + index).map_or(0, |byte| u32::from(byte & 0x3f));
        let code = match u32::from(self.bytes[at]) {
            0..0x80 => return self.is_escape_at(at),
            lead @ 0x80..0xe0 => (lead & 0x1f) << 6 | tail(1),
            lead @ 0xe0..0xf0 => (lead & 0x0f) << 12 | tail(1) << 6 | tail(2),
            lead => (lead & 0x07) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3),
        };
        char::from_u32(code).is_some_and(is_odd)
    }

    fn is_escape_at(&self, at: usize) -> bool {
        let backslashes_before = || self.bytes[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
        self.encoding == Encoding::Json
            && self.bytes[at..].starts_with(b"\\u")
            && backslashes_before() % 2 == 0
    }

    fn token_end(&self, from: usize) -> usize {
        let ends_it = |at: &usize| !is_in_word(self.bytes[*at]) && !self.is_escape_at(*at);
        (from..self.bytes.len()).find(ends_it).unwrap_or(self.bytes.len())
    }

    fn holds_a_word(&mut self, start: usize, end: usize) -> bool {
        let token = &self.bytes[start..end];
        self.normal.clear();
        match str::from_utf8(token) {
            Ok(text) if !token.contains(&b'\\') => Form::LOOSEST.append(text, &mut self.normal, |_| {}),
            _ => {
                let quoted = [b"\"", token, b"\""].concat();
                let text = Json::parse(&quoted).and_then(Json::text).unwrap_or_default();
                Form::LOOSEST.append(&text, &mut self.normal, |_| {});
            }
        }
        self.sieve.words.iter().any(|word| word.find(self.normal.as_bytes()).is_some())
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// Bit `n` is set where byte `n` of the first 64 begins a letter outside ASCII, or `\u`.
#[inline(always)]
fn suspects(bytes: &[u8]) -> u64 {
    if let Some(block) = bytes.first_chunk() {
        return suspects_in(block);
    }
    let mut padded = [0; 65];
    padded[..bytes.len()].copy_from_slice(bytes);
    suspects_in(&padded)
}

#[inline(always)]
fn suspects_in(block: &[u8; 65]) -> u64 {
    let lane_at = |start: usize| u8x16::from_array(std::array::from_fn(|index| block[start + index]));
    let lanes = [0, 16, 32, 48].map(|start| {
        let lane = lane_at(start);
        let leads = lane.max(u8x16::splat(0xc0)).simd_eq(lane);
        leads | (lane.simd_eq(u8x16::splat(b'\\')) & lane_at(start + 1).simd_eq(u8x16::splat(b'u')))
    });
    lanes.iter().rev().fold(0, |bits, lane| bits << 16 | u64::from(lane.to_bitmask()))
}
