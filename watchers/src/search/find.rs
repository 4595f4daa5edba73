//! Every match in one session, a page at a time.

use ccmsg_protocol::{SessionFindArgs, SessionFindResult, SessionSearchArgs, WireError, limits};

use super::{
    Search,
    run::Run,
    session::{Place, Session},
};
use crate::work::Cancel;

impl Search {
    pub fn find(&self, args: &SessionFindArgs, cancel: &Cancel) -> Result<SessionFindResult, WireError> {
        let run = Run::new(self, &as_search(args), cancel)?;
        let listed = self.catalogue.require(&args.sid)?;
        let mut session = Session::new(&run, &listed);
        // As in a hit; but in a session that lacks one word, the others are still worth finding.
        let mut terms = Vec::new();
        if run.query.has_alternatives() {
            terms = run.query.deciding_terms(&session.find_terms(true));
        }
        if terms.is_empty() {
            terms = run.query.terms.iter().collect();
        }
        let places = session.places(&terms);

        let transcript = session.transcripts().position(|listed| listed.id.agent == args.from_agent_id);
        let from = (transcript.unwrap_or(0), args.from_offset.unwrap_or(0));
        let before = places.partition_point(|place: &Place| (place.transcript, place.offset) < from);
        let skipped = before.saturating_add(args.skip.unwrap_or(0) as usize).min(places.len());
        let limit = args.limit.unwrap_or(u64::MAX).min(limits::SEARCH_HITS) as usize;
        let page = places[skipped..].iter().take(limit);
        let matches = page.filter_map(|place| session.show(place, &terms)).collect();
        cancel.check()?;
        Ok(SessionFindResult {
            matches,
            skipped: skipped as u64,
            total: places.len() as u64,
            problems: run.problems(),
        })
    }
}

fn as_search(args: &SessionFindArgs) -> SessionSearchArgs {
    SessionSearchArgs {
        query: args.query.clone(),
        case_sensitive: args.case_sensitive,
        regex: args.regex,
        phrases: args.phrases,
        ignore_accents: args.ignore_accents,
        look_in: args.look_in.clone(),
        with_agents: args.with_agents,
        target_user: args.target_user,
        target_agent: args.target_agent,
        file: args.file.clone(),
        ..SessionSearchArgs::default()
    }
}
