//! The ask that each terminal or script was last shown of a session.
//!
//! A person reads `ccmsg status` and answers some time later, or repeats a command from their history.
//! If the session has moved on to another call by then, the answer must not land on that.

use std::{
    fs,
    io::{self, IsTerminal},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    time::Duration,
};

use ccmsg_protocol::{Ask, Sid};

use crate::{context::Context, output::remark};

const KEEP_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// `None` where the session was shown to ask nothing. A script then starts afresh.
pub(crate) fn remember(context: &Context, sid: &Sid, ask: Option<&Ask>) {
    match ask {
        Some(ask) => {
            if let Err(error) = write(context, sid, &ask.id) {
                remark!("What was shown cannot be noted ({error}), so give --ask to `ccmsg answer`.");
            }
        }
        // A note that stays can only cause a refusal.
        None if !is_typed() => drop(fs::remove_file(file(context, sid))),
        None => {}
    }
}

/// Keeps a person who repeats the command from answering the next call unseen.
pub(super) fn answered(context: &Context, sid: &Sid, ask: &Ask) {
    if is_typed() {
        remember(context, sid, Some(ask));
    }
}

pub(super) fn last(context: &Context, sid: &Sid) -> Option<String> {
    fs::read_to_string(file(context, sid)).ok()
}

fn write(context: &Context, sid: &Sid, id: &str) -> io::Result<()> {
    let folder = context.state_dir.join("shown");
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    for note in fs::read_dir(&folder)?.flatten() {
        let written = note.metadata().and_then(|note| note.modified());
        if written.is_ok_and(|written| written.elapsed().is_ok_and(|age| age > KEEP_FOR)) {
            let _ = fs::remove_file(note.path());
        }
    }
    fs::write(file(context, sid), id)
}

/// A shell gives each typed command a process group of its own, and those of one terminal share a
/// session. A script's commands are all in the script's group.
fn file(context: &Context, sid: &Sid) -> PathBuf {
    let (group, session) = group_and_session();
    let reader = if leads_its_group() { session } else { group };
    context.state_dir.join(format!("shown/{}.{reader}", sid.as_str()))
}

fn is_typed() -> bool {
    leads_its_group() && io::stdin().is_terminal()
}

fn leads_its_group() -> bool {
    group_and_session().0 as u32 == std::process::id()
}

/// Either is 0 in a container whose leader is outside it.
#[expect(unsafe_code, reason = "rustix's own wrappers take an id of 0 to be impossible")]
fn group_and_session() -> (i32, i32) {
    // SAFETY: both calls only return a number.
    unsafe { (libc::getpgrp(), libc::getsid(0)) }
}
