//! What a session's row says. Every rule about state, order and resuming is here.

use std::io;

use ccmsg_protocol::{SessionState, SessionSummary, Sid, TodoProgress, now_ms};
use ccmsg_watchers::{
    catalogue::Listed,
    fold::{Outline, Turn},
    registry::{Activity, Running},
    resume,
    status::Overview,
};

use super::{Sessions, ledger::Past, presence::Presence};
use crate::state::sessions::StoredSession;

/// How long a process in the background may take to begin the turn that it was started for.
const BEGINS_WITHIN_MS: u64 = 15_000;

pub(super) const DELETED: &str = "its transcript has been deleted";

/// `problem` is why its transcript cannot be read.
pub(super) fn connected(
    sessions: &Sessions,
    session: &StoredSession,
    presence: &Presence,
    overview: &Overview,
    problem: Option<&str>,
) -> SessionSummary {
    let outline = &overview.outline;
    let running = presence.running.as_deref();
    let state = state(presence, outline);
    let waiting = presence.waiting.as_deref().filter(|_| state == SessionState::Waiting);
    let deleted = overview.was_deleted.then_some(DELETED);
    let unseen_turn_at = unseen_turn_at(presence, outline).filter(|_| state == SessionState::Idle);
    let mut row = SessionSummary {
        state,
        needs_you: matches!(state, SessionState::Waiting | SessionState::Error).then_some(true),
        cannot_tell: presence.doubt.as_deref().or(problem).or(deleted).map(str::to_owned),
        previous_sids: presence.previous_sids.clone(),
        pid: running.map(|running| running.claim.pid.into()),
        tmux: running.and_then(|running| running.tmux.clone()),
        in_background: running.is_some_and(|running| running.job_id.is_some()).then_some(true),
        waiting_for: waiting.and_then(|waiting| waiting.waiting_for.clone()),
        waiting_since: waiting.and_then(|waiting| waiting.status_since),
        ask: waiting.map(|waiting| sessions.asks.of(waiting)),
        api_error: outline.api_error.clone(),
        can_retry: outline.can_retry,
        unseen_turn_at,
        turn_began_at: unseen_turn_at.and(outline.turn_began_at),
        last_activity_at: overview.modified_at.max(session.connected_at).unwrap_or(0),
        ..base(sessions, session)
    };
    match running {
        Some(running) if is_resumable(session) => {
            row.resume = Some(resume::command(&session.sid, Some(&session.cwd), &running.home));
        }
        _ => add_resume(session, &mut row, |sid| sessions.catalogue.find(sid)),
    }
    row.order = Some(order(&row));
    row
}

pub(super) fn ended(
    sessions: &Sessions,
    session: &StoredSession,
    past: &Past,
    find: impl Fn(&Sid) -> io::Result<Option<Listed>>,
) -> SessionSummary {
    let mut row =
        SessionSummary { previous_sids: past.previous_sids(&session.sid), ..base(sessions, session) };
    add_resume(session, &mut row, find);
    row.order = Some(order(&row));
    row
}

fn base(sessions: &Sessions, session: &StoredSession) -> SessionSummary {
    let todos = TodoProgress { done: session.todos_done, total: session.todos_total };
    SessionSummary {
        sid: session.sid.clone(),
        instance: sessions.instance.clone(),
        state: SessionState::Ended,
        title: session.title.clone(),
        cwd: session.cwd.clone(),
        repo: (!session.repo.is_empty()).then(|| session.repo.clone()),
        branch: session.branch.clone(),
        config_dir: session.config_dir.clone(),
        last_reply: session.last_reply.clone(),
        todos: (todos.total > 0).then_some(todos),
        context_tokens: session.context_tokens,
        model: session.model.clone(),
        effort: session.effort.clone(),
        last_activity_at: session.last_seen_at,
        order: None,
        needs_you: None,
        cannot_tell: None,
        previous_sids: Vec::new(),
        pid: None,
        tmux: None,
        in_background: None,
        waiting_for: None,
        waiting_since: None,
        ask: None,
        api_error: None,
        can_retry: None,
        unseen_turn_at: None,
        turn_began_at: None,
        resume: None,
        archived: None,
    }
}

fn state(presence: &Presence, outline: &Outline) -> SessionState {
    let running = presence.running.as_deref();
    let is_on_its_way = running.is_some_and(|running| running.parked.is_some());
    if presence.doubt.is_some() || is_on_its_way {
        return SessionState::Running;
    }
    if presence.waiting.is_some() {
        return SessionState::Waiting;
    }
    if outline.api_error.as_ref().is_some_and(|error| !tries_again(running, outline, error.occurred_at)) {
        return SessionState::Error;
    }
    match running.and_then(Running::activity) {
        Some(Activity::Busy) => SessionState::Busy,
        Some(_) if is_about_to_begin(presence, outline) => SessionState::Running,
        Some(_) => SessionState::Idle,
        None if running.is_some() && outline.turn.is_over() => SessionState::Idle,
        None => SessionState::Running,
    }
}

/// A process in the background calls itself idle until it has taken up the prompt that it was given.
/// One that took over a session from a terminal was given none, but carries on with an open turn.
fn is_about_to_begin(presence: &Presence, outline: &Outline) -> bool {
    let Some(running) = &presence.running else { return false };
    let has_work = match outline.turn {
        Turn::Open => true,
        Turn::NotBegun => presence.previous_sids.is_empty(),
        Turn::Replied { .. } | Turn::Stopped => false,
    };
    has_work && running.job_id.is_some() && running.claim.started_at.abs_diff(now_ms()) < BEGINS_WITHIN_MS
}

/// Whether a new turn is under way after an error. Background work makes a process busy too.
fn tries_again(running: Option<&Running>, outline: &Outline, failed_at: u64) -> bool {
    let Some(running) = running.filter(|running| running.activity().is_some()) else {
        return outline.turn == Turn::Open;
    };
    // The registry tells of a new turn a moment before the transcript does.
    let was_prompted = running.prompted_at.is_some_and(|at| at > failed_at);
    let was_busy_before = running.status_since.is_some_and(|since| since <= failed_at);
    let has_other_reason = outline.has_background_work || was_busy_before;
    running.activity() == Some(Activity::Busy)
        && (outline.turn == Turn::Open || was_prompted || !has_other_reason)
}

fn unseen_turn_at(presence: &Presence, outline: &Outline) -> Option<u64> {
    let Turn::Replied { at, .. } = outline.turn else { return None };
    let running = presence.running.as_ref()?;
    // Whoever resumes a session in a terminal has its last turn before them.
    let was_resumed_since = at < running.claim.started_at && running.job_id.is_none();
    (!was_resumed_since && presence.seen_turn_at != Some(at)).then_some(at)
}

fn is_resumable(session: &StoredSession) -> bool {
    session.transcript_path.is_some() && !session.is_empty
}

/// Asks the catalogue, since the transcript may have been deleted or archived.
fn add_resume(
    session: &StoredSession,
    row: &mut SessionSummary,
    find: impl Fn(&Sid) -> io::Result<Option<Listed>>,
) {
    if !is_resumable(session) {
        return;
    }
    match find(&session.sid) {
        Ok(Some(listed)) => {
            row.resume = Some(resume::of_listed(&listed, Some(&session.cwd)));
            row.config_dir.get_or_insert_with(|| listed.home.to_string_lossy().into_owned());
            row.archived = listed.archived.then_some(true);
        }
        Ok(None) => {}
        Err(error) => row.cannot_tell = Some(error.to_string()),
    }
}

/// By state; then the longest wait, or else the latest activity. The id keeps equal rows from swapping.
fn order(row: &SessionSummary) -> String {
    /// The last millisecond of twelve hex digits, in the year 10889.
    const LATEST: u64 = (1 << 48) - 1;
    let time = match row.state {
        SessionState::Waiting => row.waiting_since.unwrap_or(0).min(LATEST),
        _ => LATEST.saturating_sub(row.last_activity_at),
    };
    format!("{}{time:012x}{}", row.state as u8, &row.sid[..8])
}
