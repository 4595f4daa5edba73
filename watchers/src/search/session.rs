//! One session under one query: whether it is a hit, and where its matches are.

use std::{collections::HashSet, io, ops::ControlFlow, sync::Arc};

use ccmsg_protocol::{MatchKind, SessionSearchMatch, Speaker};

use super::{
    excerpt::excerpt, extract::Part, index::Index, messages::Message, raw, run::Run, sieve::Sieve, term::Term,
};
use crate::{
    catalogue::Listed,
    record::{Kind, Record},
};

pub(super) struct Session<'a> {
    run: &'a Run<'a>,
    listed: &'a Listed,
    agents: Vec<Listed>,
    /// For each transcript and part, once it has been needed.
    indexes: Vec<[Option<Arc<Index>>; Part::ALL.len()]>,
}

/// A message that matched.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// 0 for the session's own, and then its agents'.
    pub(super) transcript: usize,
    pub(super) offset: u64,
    /// A bit for each term that it holds. Terms after the 64th share the last.
    pub(super) terms: u64,
    pub(super) rewound: bool,
    part: Part,
    /// Among the messages of its index.
    number: usize,
}

impl<'a> Session<'a> {
    pub(super) fn new(run: &'a Run<'a>, listed: &'a Listed) -> Self {
        let wants_agents = run.query.with_agents && !run.query.is_empty();
        let agents = wants_agents.then(|| run.noting(listed, run.search.catalogue.agents(listed)));
        let mut agents = agents.flatten().unwrap_or_default();
        agents.sort_by(|one, other| one.id.agent.cmp(&other.id.agent));
        Self { run, listed, indexes: vec![Default::default(); agents.len() + 1], agents }
    }

    pub(super) fn transcripts(&self) -> impl Iterator<Item = &Listed> {
        std::iter::once(self.listed).chain(&self.agents)
    }

    /// `None` if the transcript has gone, or cannot be read, which the run is told.
    pub(super) fn index(&mut self, transcript: usize, part: Part) -> Option<Arc<Index>> {
        if self.indexes[transcript][part as usize].is_none() {
            let listed = self.transcript(transcript);
            let index = self.run.search.store.get(part, listed, &self.run.budget.cancel);
            self.indexes[transcript][part as usize] = self.run.noting(listed, index)?;
        }
        self.indexes[transcript][part as usize].clone()
    }

    /// Whether sieving its transcripts shows that it is no hit. That is tried where there is no index
    /// yet, since it takes a fraction of the time to build one.
    pub(super) fn is_sieved_out(&self) -> bool {
        let query = &self.run.query;
        let is_indexed = query.parts.iter().all(|part| self.run.search.store.has(*part, &self.listed.id));
        if is_indexed || !self.run.sieving_pays() || self.terms_in_id().contains(&true) {
            return false;
        }
        let is_sign = |record: &Record<'_>| {
            let mut is_sign = query.in_names && matches!(record.kind, Kind::CustomTitle | Kind::MadeUpTitle);
            for part in &query.parts {
                part.extract(record, |message| is_sign |= self.is_telling(&message));
            }
            if is_sign { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let shows_a_sign = |transcript| self.read(transcript, 0, query.sieve.as_ref(), is_sign);
        let ruled_out = !(0..self.indexes.len()).any(shows_a_sign);
        self.run.count_sieved(ruled_out);
        ruled_out
    }

    /// Says of each term whether the session holds it. Unless `thorough`, it stops once that makes a hit.
    pub(super) fn find_terms(&mut self, thorough: bool) -> Vec<bool> {
        let run = self.run;
        let is_settled = |found: &[bool]| !thorough && run.query.is_satisfied(found);
        let mut found = self.terms_in_id();
        if run.query.in_names
            && let Some(index) = self.index(0, Part::Speech)
            && let Some(title) = index.facts.name()
        {
            self.note_missing(&mut found, |term| term.is_in_title(title));
        }
        for part in &run.query.parts {
            for transcript in 0..self.indexes.len() {
                if is_settled(&found) {
                    return found;
                }
                if *part == Part::Output {
                    self.each_output(transcript, |message| {
                        self.note_missing(&mut found, |term| run.finds(term, message));
                        is_settled(&found) || !found.contains(&false)
                    });
                } else if let Some(index) = self.index(transcript, *part) {
                    self.note_missing(&mut found, |term| {
                        term.looks_in(*part) && index.messages.holds(term, &run.budget)
                    });
                }
            }
        }
        found
    }

    /// Every message that holds one of the terms, in the order of the conversation.
    pub(super) fn places(&mut self, terms: &[&Term]) -> Vec<Place> {
        let run = self.run;
        let rewinds = self.index(0, Part::Speech);
        let mut places = Vec::new();
        for transcript in 0..self.indexes.len() {
            let mut add = |part: Part, number: usize, offset: u64, term: usize| {
                let rewound =
                    transcript == 0 && rewinds.as_ref().is_some_and(|it| it.rewinds.is_rewound(offset));
                places.push(Place { transcript, offset, terms: 1 << term.min(63), rewound, part, number });
            };
            for part in run.query.parts.iter().copied() {
                let terms_here = || terms.iter().enumerate().filter(|(_, term)| term.looks_in(part));
                if part == Part::Output {
                    let mut ids = HashSet::new();
                    self.each_output(transcript, |message| {
                        if ids.insert(message.id) || message.id == 0 {
                            for (term, _) in terms_here().filter(|(_, term)| run.finds(term, message)) {
                                add(part, 0, message.offset, term);
                            }
                        }
                        false
                    });
                } else if let Some(index) = self.index(transcript, part) {
                    for (term_number, term) in terms_here() {
                        let _ = index.messages.each_with(term, &run.budget, |number| {
                            add(part, number, index.messages.get(number).offset, term_number);
                            ControlFlow::Continue(())
                        });
                    }
                }
            }
        }
        let position = |place: &Place| (place.transcript, place.offset, place.part as usize, place.number);
        places.sort_by_key(position);
        places.dedup_by(|next, kept| {
            let is_same = position(next) == position(kept);
            if is_same {
                kept.terms |= next.terms;
            }
            is_same
        });
        places
    }

    /// `None` if its transcript has changed or gone meanwhile.
    pub(super) fn show(&mut self, place: &Place, terms: &[&Term]) -> Option<SessionSearchMatch> {
        let agent_id = self.transcript(place.transcript).id.agent.clone();
        let shown = |message: Message<'_>| {
            let text = simdutf8::basic::from_utf8(message.text).unwrap_or_default();
            let excerpt = excerpt(text, terms.iter().copied().filter(|term| term.counts_in(&message)));
            let by_person = matches!(message.kind, MatchKind::Person | MatchKind::Queued);
            SessionSearchMatch {
                role: if by_person { Speaker::User } else { Speaker::Agent },
                kind: Some(message.kind),
                text: excerpt.text,
                highlights: excerpt.highlights,
                said_at: message.said_at,
                offset: Some(message.offset),
                agent_id: agent_id.clone(),
                rewound: place.rewound.then_some(true),
            }
        };
        if place.part != Part::Output {
            return Some(shown(self.index(place.transcript, place.part)?.messages.get(place.number)));
        }
        let mut found = None;
        self.read(place.transcript, place.offset, None, |record| {
            Part::Output.extract(record, |message| found = Some(shown(message)));
            ControlFlow::Break(())
        });
        found
    }

    fn transcript(&self, transcript: usize) -> &Listed {
        transcript.checked_sub(1).map_or(self.listed, |agent| &self.agents[agent])
    }

    fn terms_in_id(&self) -> Vec<bool> {
        let query = &self.run.query;
        query.terms.iter().map(|term| query.in_names && term.is_in_id(&self.listed.sid)).collect()
    }

    /// A first prompt may be the title, so any speech counts where titles do.
    fn is_telling(&self, message: &Message<'_>) -> bool {
        let query = &self.run.query;
        let may_be_title = query.in_names && message.kind == MatchKind::Person;
        may_be_title || query.terms.iter().any(|term| self.run.finds(term, message))
    }

    fn note_missing(&self, found: &mut [bool], holds: impl Fn(&Term) -> bool) {
        for (found, term) in found.iter_mut().zip(&self.run.query.terms) {
            *found = *found || holds(term);
        }
    }

    /// Shows `is_enough` each output that may hold one of the terms.
    fn each_output(&self, transcript: usize, mut is_enough: impl FnMut(&Message<'_>) -> bool) {
        self.read(transcript, 0, self.run.query.output_sieve.as_ref(), |record| {
            let mut stop = self.run.budget.ran_out();
            Part::Output.extract(record, |message| stop |= is_enough(&message));
            if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    /// Says whether `look` stopped it.
    fn read(
        &self,
        transcript: usize,
        offset: u64,
        sieve: Option<&Sieve>,
        look: impl FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> bool {
        let listed = self.transcript(transcript);
        let read = || -> io::Result<bool> {
            let Some(source) = listed.open()? else { return Ok(false) };
            raw::each_record(&source, offset, sieve, &self.run.budget.cancel, look)
        };
        self.run.noting(listed, read()).unwrap_or(false)
    }
}
