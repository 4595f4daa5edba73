//! One thing that a session must hold: a word or phrase, a regular expression, or the use of a file.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use ccmsg_protocol::MatchKind;
use memchr::memmem::Finder;

use super::{
    extract::Part,
    messages::Message,
    normal::{Form, original_range},
    pattern::Pattern,
    sieve::{Sieve, longest_word},
    signature::{Signature, grams},
};

/// As much of an id as is shown. Less would make hits of words such as "add" and "2024".
const ID_CHARS: usize = 8;
/// A path is compared letter for letter, but a Mac may have decomposed it.
const PATH_FORM: Form = Form { ignore_case: false, ignore_accents: false };

pub(super) struct Term {
    test: Test,
    reach: Reach,
    /// A text that holds the term shows one of these. Empty where nothing can be said.
    clues: Vec<Clue>,
    pub(super) sieve: Option<Sieve>,
}

/// The messages in which a term counts.
#[derive(Clone)]
pub(super) struct Reach {
    pub(super) kinds: Vec<MatchKind>,
    pub(super) with_agents: bool,
}

enum Test {
    /// In this order, with only white space between them.
    Words {
        form: Form,
        first: Box<Finder<'static>>,
        rest: Vec<String>,
    },
    Pattern(Pattern),
    File(String),
}

/// What a sieve and a signature can see of a literal text.
struct Clue {
    word: String,
    grams: Vec<u32>,
}

impl Term {
    pub(super) fn words(text: &str, form: Form, reach: &Reach) -> Self {
        let normal = form.of(text);
        let mut words = normal.split_whitespace();
        let first = Box::new(Finder::new(words.next().unwrap_or(text)).into_owned());
        let test = Test::Words { form, first, rest: words.map(str::to_owned).collect() };
        Self::new(test, reach, vec![Clue::of(text)])
    }

    pub(super) fn pattern(pattern: Pattern, reach: &Reach) -> Self {
        let clues = pattern.literals.iter().map(|literal| Clue::of(literal)).collect();
        Self::new(Test::Pattern(pattern), reach, clues)
    }

    /// An absolute path names a file or a folder above it. A relative one may begin at any folder.
    pub(super) fn file(path: &str, with_agents: bool) -> Self {
        let tidy: PathBuf = Path::new(path.trim_start_matches("./")).components().collect();
        let path = tidy.to_string_lossy();
        let reach = Reach { kinds: vec![MatchKind::Read, MatchKind::Changed], with_agents };
        Self::new(Test::File(PATH_FORM.of(&path)), &reach, vec![Clue::of(&path)])
    }

    fn new(test: Test, reach: &Reach, clues: Vec<Clue>) -> Self {
        let mut term = Self { test, reach: reach.clone(), clues, sieve: None };
        term.sieve = Self::sieve_for([&term]);
        term
    }

    /// One that finds any of these terms. `None` if one of them could be anywhere.
    pub(super) fn sieve_for<'a>(terms: impl IntoIterator<Item = &'a Self>) -> Option<Sieve> {
        let mut words = Vec::new();
        for term in terms {
            if term.shortest_word() == 0 {
                return None;
            }
            words.extend(term.clues.iter().map(|clue| clue.word.as_str()));
        }
        (!words.is_empty()).then(|| Sieve::new(&words))?
    }

    /// The longer it is, the more a sieve rules out.
    pub(super) fn shortest_word(&self) -> usize {
        self.clues.iter().map(|clue| clue.word.len()).min().unwrap_or(0)
    }

    pub(super) fn is_pattern(&self) -> bool {
        matches!(self.test, Test::Pattern(_))
    }

    pub(super) fn counts_in(&self, message: &Message<'_>) -> bool {
        self.reach.kinds.contains(&message.kind) && (self.reach.with_agents || !message.by_agent)
    }

    pub(super) fn looks_in(&self, part: Part) -> bool {
        self.reach.kinds.iter().any(|kind| Part::of(*kind) == part)
    }

    pub(super) fn may_be_in(&self, signature: &Signature) -> bool {
        self.clues.is_empty() || self.clues.iter().any(|clue| signature.may_hold(&clue.grams))
    }

    pub(super) fn is_in_id(&self, sid: &str) -> bool {
        let Test::Words { first, rest, .. } = &self.test else { return false };
        rest.is_empty() && first.needle().len() >= ID_CHARS && first.find(sid.as_bytes()).is_some()
    }

    pub(super) fn is_in_title(&self, title: &str) -> bool {
        !matches!(self.test, Test::File(_)) && self.is_in(title.as_bytes())
    }

    /// `text` is UTF-8, which a regular expression has no need to check.
    pub(super) fn is_in(&self, text: &[u8]) -> bool {
        let checked = || simdutf8::basic::from_utf8(text).unwrap_or_default();
        match &self.test {
            Test::Words { form, first, rest } => places(&form.of(checked()), first, rest).next().is_some(),
            Test::Pattern(pattern) => pattern.regex.is_match(text),
            Test::File(path) => is_named(&PATH_FORM.of(checked()), path),
        }
    }

    /// Where it stands in `text`, from its first place to `within` bytes after that.
    pub(super) fn ranges(&self, text: &str, within: usize) -> Vec<Range<usize>> {
        match &self.test {
            Test::Words { form, first, rest } => {
                let mut normal = String::with_capacity(text.len());
                let mut rewrites = Vec::new();
                form.append(text, &mut normal, |rewrite| rewrites.push(rewrite));
                first_few(places(&normal, first, rest).map(|place| original_range(&rewrites, place)), within)
            }
            Test::Pattern(pattern) => {
                let whole_letters = |found: regex_automata::Match| {
                    text.floor_char_boundary(found.start())..text.ceil_char_boundary(found.end())
                };
                first_few(pattern.regex.find_iter(text).map(whole_letters), within)
            }
            Test::File(_) => first_few(std::iter::once(0..text.len()), within),
        }
    }
}

impl Clue {
    fn of(literal: &str) -> Self {
        let loosest = Form::LOOSEST.of(literal);
        Self {
            word: longest_word(&loosest).to_owned(),
            grams: loosest.split_whitespace().flat_map(grams).collect(),
        }
    }
}

fn first_few(ranges: impl Iterator<Item = Range<usize>>, within: usize) -> Vec<Range<usize>> {
    let mut limit = None;
    ranges.take_while(|range| range.start < *limit.get_or_insert(range.start + within)).collect()
}

fn places<'a>(
    normal: &'a str,
    first: &'a Finder<'_>,
    rest: &'a [String],
) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    let starts = std::iter::from_fn(move || {
        let start = from + first.find(normal.as_bytes().get(from..)?)?;
        // A phrase may begin inside a first word that led nowhere.
        from = start + if rest.is_empty() { first.needle().len() } else { 1 };
        Some(start)
    });
    starts.filter_map(move |start| {
        let mut after = &normal[start + first.needle().len()..];
        for word in rest {
            after = after.strip_prefix(char::is_whitespace)?.trim_start().strip_prefix(word.as_str())?;
        }
        Some(start..normal.len() - after.len())
    })
}

fn is_named(used: &str, wanted: &str) -> bool {
    let used = Path::new(used);
    used.starts_with(wanted) || used.ancestors().any(|above| above.ends_with(wanted))
}
