//! A query, and the messages of a session that satisfy it.

use std::{ops::Range, sync::LazyLock};

use ccmsg_protocol::{ErrorCode, SessionSearchArgs, SessionSearchMatch, Speaker, TextRange, WireError};
use regex::bytes::{Regex, RegexBuilder};

use super::speech::{Message, Speech};

const QUERY_BYTES: usize = 16 << 10;
const TERMS: usize = 256;
const MATCHES_SHOWN: usize = 3;
/// A longer message is cut to about this much, starting a little before the match.
const EXCERPT_BYTES: usize = 600;
const LEAD_BYTES: usize = 120;

/// Alternatives, each of which needs all its terms. With none, every session matches.
#[derive(Clone)]
pub(super) struct Query {
    clauses: Vec<Vec<Regex>>,
    is_regex: bool,
    user: bool,
    agent: bool,
}

impl Query {
    pub(super) fn new(args: &SessionSearchArgs) -> Result<Self, WireError> {
        let invalid = |problem: String| ErrorCode::InvalidArgs.because(format!("`query` {problem}"));
        let query = args.query.as_deref().unwrap_or_default();
        let (is_regex, fold_case) = (args.regex == Some(true), args.case_sensitive != Some(true));
        let terms = if is_regex { query.lines().count() } else { query.split_whitespace().count() };
        if query.len() > QUERY_BYTES || terms > TERMS {
            return Err(invalid(format!("is over the limit of {QUERY_BYTES} bytes or {TERMS} terms")));
        }
        let compile = |pattern: String| {
            let regex =
                RegexBuilder::new(&pattern).case_insensitive(fold_case).multi_line(true).crlf(true).build();
            regex.map_err(|error| invalid(format!("is not a usable regular expression: {error}")))
        };
        let clauses = query.lines().filter(|clause| !clause.trim().is_empty()).map(|clause| match is_regex {
            true => Ok(vec![compile(clause.to_owned())?]),
            false => clause.split_whitespace().map(|term| compile(literal(term, fold_case))).collect(),
        });
        Ok(Self {
            clauses: clauses.collect::<Result<_, _>>()?,
            is_regex,
            user: args.target_user != Some(false),
            agent: args.target_agent != Some(false),
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.clauses.is_empty()
    }

    /// A few of the messages that make the session a hit, or `None` if it is not one.
    /// `in_time` is asked now and then, and ends the look when it says no.
    pub(super) fn matches(
        &self,
        speech: &Speech,
        in_time: &dyn Fn() -> bool,
    ) -> Option<Vec<SessionSearchMatch>> {
        if self.is_empty() {
            return Some(Vec::new());
        }
        let (terms, found) = self.clauses.iter().find_map(|terms| {
            let found = terms.iter().map(|term| {
                let mut messages = self.holding(term, speech, in_time);
                Some((messages.next()?, messages))
            });
            Some((terms, found.collect::<Option<Vec<_>>>()?))
        })?;
        // Each term's first message comes before any second one, so that the hit explains itself.
        let (mut shown, later): (Vec<Message<'_>>, Vec<_>) = found.into_iter().unzip();
        earliest(&mut shown, MATCHES_SHOWN);
        let room = MATCHES_SHOWN - shown.len();
        let is_new = |it: &Message<'_>| shown.iter().all(|old| old.offset != it.offset);
        let mut others = later.into_iter().flat_map(|messages| messages.filter(is_new).take(room)).collect();
        earliest(&mut others, room);
        shown.extend(others);
        shown.sort_by_key(|message| message.offset);
        Some(shown.iter().map(|message| excerpt(message, terms)).collect())
    }

    fn holding<'a>(
        &self,
        term: &Regex,
        speech: &'a Speech,
        in_time: &dyn Fn() -> bool,
    ) -> impl Iterator<Item = Message<'a>> {
        // A literal is sought across many messages at once. A regex may be anchored to one's ends.
        let candidates = speech.messages(move |ahead| match in_time() {
            true if self.is_regex => Some(0),
            true => term.find(ahead).map(|found| found.start()),
            false => None,
        });
        candidates
            .filter(|it| if it.speaker == Speaker::User { self.user } else { self.agent })
            .filter(move |it| term.is_match(it.text))
    }
}

fn earliest(messages: &mut Vec<Message<'_>>, count: usize) {
    messages.sort_by_key(|message| message.offset);
    messages.dedup_by_key(|message| message.offset);
    messages.truncate(count);
}

/// A pattern for a literal term. The regex engine folds case one character to one, so those that
/// fold to several (ß to ss, ﬁ to fi) are spelled out.
pub(super) fn literal(term: &str, fold_case: bool) -> String {
    /// Longest first.
    static EXPANDING: LazyLock<Vec<(String, char)>> = LazyLock::new(|| {
        let letters = ('\u{df}'..='\u{587}').chain('\u{1e96}'..='\u{1ffc}').chain('\u{fb00}'..='\u{fb17}');
        let mut all: Vec<(String, char)> =
            letters.filter_map(|letter| Some((expansion(letter)?, letter))).collect();
        all.sort_by_key(|(folded, _)| std::cmp::Reverse(folded.chars().count()));
        all
    });
    let plain = regex::escape(term);
    if !fold_case {
        return plain;
    }
    let folded: String =
        term.chars().map(|it| expansion(it).unwrap_or_else(|| it.to_lowercase().collect())).collect();
    let (mut pattern, mut rest) = (String::new(), &*folded);
    while let Some(next) = rest.chars().next() {
        let spelled = EXPANDING.iter().find(|(folded, _)| rest.starts_with(folded));
        let len = spelled.map_or(next.len_utf8(), |(folded, _)| folded.len());
        let escaped = regex::escape(&rest[..len]);
        pattern += &spelled.map_or(escaped.clone(), |(_, letter)| format!("(?:{escaped}|{letter})"));
        rest = &rest[len..];
    }
    if term.is_ascii() { pattern } else { format!("{pattern}|{plain}") }
}

fn expansion(letter: char) -> Option<String> {
    let folded: String =
        letter.to_lowercase().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect();
    (folded.chars().count() > 1).then_some(folded)
}

fn excerpt(message: &Message<'_>, terms: &[Regex]) -> SessionSearchMatch {
    let text = simdutf8::basic::from_utf8(message.text).unwrap_or_default();
    let first = terms
        .iter()
        .filter_map(|term| term.find(text.as_bytes()))
        .map(|found| found.start())
        .min()
        .unwrap_or(0);
    let start = if text.len() <= EXCERPT_BYTES {
        0
    } else {
        text.floor_char_boundary(first.saturating_sub(LEAD_BYTES))
    };
    let end = text.floor_char_boundary(start + EXCERPT_BYTES);
    let lead = if start > 0 { "…" } else { "" };

    let mut found: Vec<Range<usize>> = Vec::new();
    for term in terms {
        let in_view = term.find_iter(text.as_bytes()).take_while(|found| found.start() < end);
        found.extend(in_view.map(|found| {
            text.floor_char_boundary(found.start())..text.floor_char_boundary(found.end().min(end))
        }));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        kept.end = if overlaps { kept.end.max(next.end) } else { kept.end };
        overlaps
    });
    let position = |at: usize| (lead.chars().count() + text[start..at].chars().count()) as u64;
    let highlights = found.iter().filter(|range| !range.is_empty());
    SessionSearchMatch {
        role: message.speaker,
        text: format!("{lead}{}{}", &text[start..end], if end < text.len() { "…" } else { "" }),
        said_at: message.said_at,
        offset: Some(message.offset),
        highlights: highlights
            .map(|range| TextRange { start: position(range.start), end: position(range.end) })
            .collect(),
    }
}
