//! A hit as it is returned. Only the sessions on a page are described.

use std::cmp::Reverse;

use ccmsg_protocol::SessionSearchHit;

use super::{
    excerpt::excerpt,
    extract::Part,
    run::Run,
    session::{Place, Session},
};
use crate::{
    catalogue::{Facts, Listed},
    repo, resume,
};

const MATCHES_SHOWN: usize = 3;

/// `None` if its transcript has gone, or cannot be read.
pub(super) fn describe(run: &Run<'_>, listed: &Listed) -> Option<SessionSearchHit> {
    let mut session = Session::new(run, listed);
    let index = session.index(0, Part::Speech)?;
    let facts = &index.facts;
    let terms = match run.query.has_alternatives() {
        true => run.query.deciding_terms(&session.find_terms(true)),
        false => run.query.terms.iter().collect(),
    };
    let places = session.places(&terms);
    let matches = best(&places).iter().filter_map(|place| session.show(place, &terms)).collect();
    let title = facts.name().filter(|_| run.query.in_names).unwrap_or_default();
    let in_title = terms.iter().copied().filter(|term| term.is_in_title(title));

    let (repo, ws) = facts.cwd.as_deref().and_then(repo::by_layout).unwrap_or_default();
    Some(SessionSearchHit {
        sid: listed.sid.clone(),
        instance: run.search.instance.clone(),
        config_dir: listed.home.to_string_lossy().into_owned(),
        file: listed.file().to_string_lossy().into_owned(),
        archived: listed.archived.then_some(true),
        cwd: facts.cwd.clone(),
        repo,
        ws,
        title: facts.title.clone(),
        summary: facts.summary.clone().filter(|_| facts.title.is_none()),
        title_highlights: excerpt(title, in_title).highlights,
        created_at: facts.created_at.unwrap_or(listed.modified_at()),
        updated_at: listed.modified_at(),
        active_at: Some(active_at(facts, listed)),
        size: listed.len(),
        matches,
        match_count: Some(places.len() as u64),
        model: index.model.clone(),
        effort: index.effort.clone(),
        resume: Some(resume::of_listed(listed, facts.cwd.as_deref())),
    })
}

/// When someone last spoke in it. Touching the file does not move this.
pub(super) fn active_at(facts: &Facts, listed: &Listed) -> u64 {
    facts.last_conversation_at.or(facts.created_at).unwrap_or(listed.modified_at())
}

/// The message with the most terms, and then those that add the most, so that a hit explains itself.
/// Among equals, one that still stands comes before one that was rewound, and then the earliest.
fn best(places: &[Place]) -> Vec<Place> {
    let mut chosen: Vec<usize> = Vec::new();
    let mut shown_terms = 0;
    while chosen.len() < MATCHES_SHOWN {
        let others = places.iter().enumerate().filter(|(number, _)| !chosen.contains(number));
        let rank = |(_, place): &(usize, &Place)| {
            let new_terms = (place.terms & !shown_terms).count_ones();
            (Reverse(new_terms), Reverse(place.terms.count_ones()), place.rewound)
        };
        let Some((number, place)) = others.min_by_key(rank) else { break };
        shown_terms |= place.terms;
        chosen.push(number);
    }
    chosen.into_iter().map(|number| places[number]).collect()
}
