//! Finds the places where a word may stand, however it is spelled, at nearly the speed of memory.
//!
//! A word is either there byte for byte, ASCII case aside, or it has an odd letter or a `\u` escape in
//! it. The first is a plain search. The second is rare, so only the text around those is normalised.
//! A sieve never decides that something matches: it only rules out the rest.

use memchr::{arch::all::packedpair::Pair, memmem::Finder};
use regex_automata::{meta::Regex, util::syntax};
use wide::u8x16;

use super::normal::{Form, is_odd};
use crate::record::Json;

/// More of a word would rule out no more.
const WORD_BYTES: usize = 24;
/// Bytes that are judged in one step.
const BLOCK: usize = 64;
/// A step also looks this far into the next block.
const LOOK_AHEAD: usize = 32;
/// Set in a lower-case ASCII letter, and clear in its capital.
const CASE_BIT: u8 = 0x20;

/// Looks for any of some words.
pub(super) struct Sieve {
    words: Vec<Finder<'static>>,
    plainly: Plainly,
}

/// How plain spellings are found.
enum Plainly {
    /// One word, by two of its rarer bytes, in the same pass as the odd letters.
    Pair([Anchor; 2]),
    Several(Regex),
}

#[derive(Clone, Copy)]
struct Anchor {
    index: usize,
    byte: u8,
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
    /// The next plain spelling of several words, or the end. It is kept so that no stretch is searched twice.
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
        let plainly = match words {
            [word] => {
                let rarest = Pair::new(word.as_bytes()).map_or([0, 0], |pair| [pair.index1(), pair.index2()]);
                let anchor = |index: usize| Anchor { index, byte: word.as_bytes()[index] | CASE_BIT };
                Plainly::Pair(rarest.map(usize::from).map(anchor))
            }
            _ => {
                // A word has no ASCII punctuation, so it needs no escaping.
                let ascii_case = syntax::Config::new().case_insensitive(true).unicode(false).utf8(false);
                Plainly::Several(Regex::builder().syntax(ascii_case).build(&words.join("|")).ok()?)
            }
        };
        Some(Self { plainly, words: words.iter().map(|word| Finder::new(word).into_owned()).collect() })
    }

    pub(super) fn over<'a>(&'a self, bytes: &'a [u8], encoding: Encoding) -> Pass<'a> {
        Pass { sieve: self, bytes, encoding, plain: None, normal: String::new() }
    }
}

impl Pass<'_> {
    /// A position in the first place at or after `from` where a word may stand.
    pub(super) fn next_from(&mut self, from: usize) -> Option<usize> {
        let regex = match &self.sieve.plainly {
            Plainly::Pair(anchors) => return self.first_between(from, self.bytes.len(), *anchors),
            Plainly::Several(regex) => regex,
        };
        let plain = match self.plain {
            Some(plain) if plain >= from => plain,
            _ => {
                let ahead = self.bytes.get(from..)?;
                from + regex.find(ahead).map_or(ahead.len(), |found| found.start())
            }
        };
        self.plain = Some(plain);
        // No byte is 0 once its case bit is set.
        let odd = self.first_between(from, plain, [Anchor { index: 0, byte: 0 }; 2]);
        odd.or((plain < self.bytes.len()).then_some(plain))
    }

    fn first_between(&mut self, from: usize, until: usize, anchors: [Anchor; 2]) -> Option<usize> {
        let mut checked = from;
        let mut start = from;
        while start < until {
            let (skipped, mut suspects) = next_suspects(&self.bytes[start..], until - start, anchors);
            start += skipped;
            while suspects != 0 {
                let at = start + suspects.trailing_zeros() as usize;
                suspects &= suspects - 1;
                if at < checked || at >= until {
                    continue;
                }
                if self.begins_plainly_at(at) {
                    return Some(at);
                }
                if self.is_odd_at(at) {
                    let before = self.bytes[checked..at].iter().rev().take_while(|byte| is_in_word(**byte));
                    let token_start = at - before.count();
                    checked = self.token_end(at);
                    if self.holds_a_word(token_start, checked) {
                        return Some(at);
                    }
                }
            }
            start += BLOCK;
        }
        None
    }

    #[inline]
    fn begins_plainly_at(&self, at: usize) -> bool {
        let word = self.sieve.words[0].needle();
        self.bytes[at] | CASE_BIT == word[0] | CASE_BIT
            && self.bytes[at..].get(..word.len()).is_some_and(|here| here.eq_ignore_ascii_case(word))
    }

    #[inline]
    fn is_odd_at(&self, at: usize) -> bool {
        let tail = |index: usize| self.bytes.get(at + index).map_or(0, |byte| u32::from(byte & 0x3f));
        let code = match u32::from(self.bytes[at]) {
            0..0x80 => return self.is_escape_at(at),
            0x80..0xc0 => return false,
            lead @ 0xc0..0xe0 => (lead & 0x1f) << 6 | tail(1),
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

/// Passes over whole blocks, until one has suspects or `limit` is reached. Gives the bytes passed over,
/// and a bit for each byte of that block that begins a letter outside ASCII, a `\u`, or perhaps the word.
#[inline(always)]
fn next_suspects(bytes: &[u8], limit: usize, anchors: [Anchor; 2]) -> (usize, u64) {
    let mut skipped = 0;
    while let Some(window) = bytes[skipped..].first_chunk() {
        let suspects = suspects_in(window, anchors);
        if suspects != 0 || skipped + BLOCK >= limit {
            return (skipped, suspects);
        }
        skipped += BLOCK;
    }
    let mut padded = [0; BLOCK + LOOK_AHEAD];
    padded[..bytes.len() - skipped].copy_from_slice(&bytes[skipped..]);
    (skipped, suspects_in(&padded, anchors))
}

// Closures and `map` are not inlined here, which makes this ten times slower.
#[inline(always)]
fn suspects_in(window: &[u8; BLOCK + LOOK_AHEAD], [first, second]: [Anchor; 2]) -> u64 {
    let mut suspects = 0;
    for start in [0, 16, 32, 48] {
        let bytes = lane(window, start);
        let leads = bytes.max(u8x16::splat(0xc0)).simd_eq(bytes);
        let escapes =
            bytes.simd_eq(u8x16::splat(b'\\')) & lane(window, start + 1).simd_eq(u8x16::splat(b'u'));
        let words = anchored(window, start, first) & anchored(window, start, second);
        suspects |= u64::from((leads | escapes | words).to_bitmask()) << start;
    }
    suspects
}

#[inline(always)]
fn anchored(window: &[u8; BLOCK + LOOK_AHEAD], start: usize, anchor: Anchor) -> u8x16 {
    // The remainder changes nothing, and spares a bounds check.
    let bytes = lane(window, start + anchor.index % LOOK_AHEAD);
    (bytes | u8x16::splat(CASE_BIT)).simd_eq(u8x16::splat(anchor.byte))
}

#[inline(always)]
fn lane(window: &[u8; BLOCK + LOOK_AHEAD], start: usize) -> u8x16 {
    u8x16::from_array(window[start..].first_chunk().copied().unwrap_or_default())
}
