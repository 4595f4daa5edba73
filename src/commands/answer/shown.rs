//! The ask that a command last showed for each session.
//!
//! A person reads `ccmsg status` and answers some time later. If the session has moved on to another
//! call by then, their answer must not land on that.

use std::{fs, os::unix::fs::DirBuilderExt, path::PathBuf};

use ccmsg_protocol::{Ask, Sid};

use crate::{context::Context, output::remark};

/// `None` where the session was shown to ask nothing.
pub(crate) fn remember(context: &Context, sid: &Sid, ask: Option<&Ask>) {
    let Some(ask) = ask else { return forget(context, sid) };
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder(context));
    if let Err(error) = made.and_then(|()| fs::write(folder(context).join(sid.as_str()), &ask.id)) {
        remark!("What was shown cannot be noted ({error}), so give --ask to `ccmsg answer`.");
    }
}

pub(super) fn last(context: &Context, sid: &Sid) -> Option<String> {
    fs::read_to_string(folder(context).join(sid.as_str())).ok()
}

pub(super) fn forget(context: &Context, sid: &Sid) {
    // One that stays can only cause a refusal.
    let _ = fs::remove_file(folder(context).join(sid.as_str()));
}

fn folder(context: &Context) -> PathBuf {
    context.state_dir.join("shown")
}
