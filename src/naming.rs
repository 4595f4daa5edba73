//! From what a person calls a session to its id.

use std::io::{self, IsTerminal};

use anyhow::anyhow;
use ccmsg_client::Client;
use ccmsg_protocol::{NamedBy, Op, SessionMarkSeenArgs, SessionResolveArgs, SessionResolveResult, Sid};

use crate::{
    context::Context,
    exit::Exit,
    output::{line, short},
};

#[derive(clap::Args)]
pub(crate) struct SessionName {
    /// The start of the session's id, its title or part of that, or its folder's name
    session: String,
}

/// A session, and the connection that reaches it.
pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) sid: Sid,
}

impl From<&str> for SessionName {
    fn from(name: &str) -> Self {
        Self { session: name.to_owned() }
    }
}

impl SessionName {
    pub(crate) async fn resolve(&self, context: &Context) -> anyhow::Result<Session> {
        self.resolve_by(context, |_| true).await
    }

    /// For what cannot be undone: part of a title, or a folder, is not enough.
    pub(crate) async fn resolve_exactly(&self, context: &Context) -> anyhow::Result<Session> {
        self.resolve_by(context, |how| matches!(how, NamedBy::Id | NamedBy::Title)).await
    }

    async fn resolve_by(&self, context: &Context, counts: fn(NamedBy) -> bool) -> anyhow::Result<Session> {
        let client = context.connect().await?;
        let name = self.session.trim();
        if name.is_empty() {
            Err(Exit::Usage("the session's name is empty".to_owned()))?;
        }
        if let Ok(sid) = name.to_lowercase().parse() {
            return Ok(Session { client, sid });
        }
        let resolved = client.call(SessionResolveArgs { name: name.to_owned() }).await?;
        match resolved.sid {
            Some(_) if !resolved.candidates.iter().all(|only| counts(only.named_by)) => {
                let listing = listing(&resolved);
                Err(Exit::Usage(format!(
                    "this cannot be undone, so give an id or a whole title. {name:?} fits:{listing}"
                ))
                .into())
            }
            Some(sid) => Ok(Session { client, sid }),
            None => Err(refusal(name, &resolved)),
        }
    }
}

impl Session {
    pub(crate) async fn call<A: Op>(&self, args: A) -> anyhow::Result<A::Result> {
        Ok(self.client.call(args).await?)
    }

    /// Clears the mark on its last turn, if a person and not a script is looking. A failure only leaves the mark.
    pub(crate) async fn mark_seen(&self) {
        if io::stdout().is_terminal() {
            let _ = self.call(SessionMarkSeenArgs { sid: self.sid.clone(), turn_at: None }).await;
        }
    }

    pub(crate) fn short(&self) -> &str {
        short(&self.sid)
    }
}

fn listing(resolved: &SessionResolveResult) -> String {
    let mut listing = String::new();
    for candidate in &resolved.candidates {
        let [title, cwd] =
            [&candidate.title, &candidate.cwd].map(|text| line(text.as_deref().unwrap_or_default()));
        let note = if candidate.running { "  (running)" } else { "" };
        listing += &format!("\n  {}  {title}  {cwd}{note}", *candidate.sid);
    }
    listing
}

fn refusal(name: &str, resolved: &SessionResolveResult) -> anyhow::Error {
    let listing = listing(resolved);
    let causes = resolved.cannot_tell.join("; ");
    match resolved.total {
        0 if causes.is_empty() => {
            Exit::Negative(format!("no session is named {name:?}. `ccmsg ls` and `ccmsg search` list them."))
                .into()
        }
        0 => anyhow!("cannot tell whether a session is named {name:?}: {causes}"),
        1 => anyhow!(
            "cannot tell whether {name:?} names only this session, since {causes}. Give its id:{listing}"
        ),
        total => Exit::Usage(format!("{name:?} names {total} sessions; give more of an id:{listing}")).into(),
    }
}
