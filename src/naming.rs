//! From what a person calls a session to its id.

use ccmsg_client::Client;
use ccmsg_protocol::{Op, SessionSearchArgs, SessionState, Sid};

use crate::{
    context::{Context, Sessions},
    exit::Exit,
    output::{line, short},
};

const CANDIDATES_SHOWN: usize = 20;

#[derive(clap::Args)]
pub(crate) struct SessionName {
    /// The start of the session's id, or its title
    session: String,
}

/// A session, and the connection that reaches it.
pub(crate) struct Session {
    pub(crate) client: Client,
    pub(crate) sid: Sid,
}

struct Candidate {
    sid: Sid,
    title: String,
    cwd: String,
    is_running: bool,
}

impl From<&str> for SessionName {
    fn from(name: &str) -> Self {
        Self { session: name.to_owned() }
    }
}

impl SessionName {
    pub(crate) async fn resolve(&self, context: &Context) -> anyhow::Result<Session> {
        let client = context.connect().await?;

        let name = self.session.trim().to_lowercase();
        if let Ok(sid) = name.parse() {
            return Ok(Session { client, sid });
        }
        if name.is_empty() {
            Err(Exit::Usage("the session's name is empty".to_owned()))?;
        }
        let rows = Sessions::open(&client).await?.rows().into_iter();
        let mut known: Vec<Candidate> = rows
            .map(|it| Candidate {
                is_running: it.state != SessionState::Ended,
                sid: it.sid,
                title: it.title.unwrap_or_default(),
                cwd: it.cwd,
            })
            .collect();
        let has_title = |it: &Candidate| it.title.to_lowercase() == name;
        // Forks and /clear inherit a title, so a running session has first claim to it.
        let title_is_running = known.iter().any(|it| it.is_running && has_title(it));
        let by_sid = name
            .chars()
            .all(|it| it.is_ascii_hexdigit() || it == '-')
            .then(|| SessionSearchArgs { sid: Some(name.clone()), ..Default::default() });
        let by_title = (!title_is_running)
            .then(|| SessionSearchArgs { title: Some(name.clone()), ..Default::default() });
        for search in by_sid.into_iter().chain(by_title) {
            // Titles take reading the whole history, which an id is not worth.
            if search.title.is_some() && known.iter().any(|it| it.sid.starts_with(&name)) {
                break;
            }
            for hit in client.call(search).await?.hits {
                let (title, cwd) =
                    (hit.title.or(hit.summary).unwrap_or_default(), hit.cwd.unwrap_or_default());
                known.push(Candidate { sid: hit.sid, title, cwd, is_running: false });
            }
        }

        let named = distinct(&known, |it| {
            it.sid.starts_with(&name) || (has_title(it) && it.is_running == title_is_running)
        });
        match &named[..] {
            [only] => Ok(Session { sid: only.sid.clone(), client }),
            [] => {
                let similar = listing(&distinct(&known, |it| it.title.to_lowercase().contains(&name)));
                let advice = if similar.is_empty() {
                    " `ccmsg ls` and `ccmsg search` list them.".to_owned()
                } else {
                    format!(" Similar titles:{similar}")
                };
                Err(Exit::Negative(format!("no session is named {:?}.{advice}", self.session)))?
            }
            _ => Err(Exit::Usage(format!(
                "{:?} names {} sessions; give more of an id:{}",
                self.session,
                named.len(),
                listing(&named)
            )))?,
        }
    }
}

impl Session {
    pub(crate) async fn call<A: Op>(&self, args: A) -> anyhow::Result<A::Result> {
        Ok(self.client.call(args).await?)
    }

    pub(crate) fn short(&self) -> &str {
        short(&self.sid)
    }
}

fn distinct(known: &[Candidate], fits: impl Fn(&Candidate) -> bool) -> Vec<&Candidate> {
    let mut seen = std::collections::HashSet::new();
    known.iter().filter(|it| fits(it) && seen.insert(&it.sid)).collect()
}

fn listing(candidates: &[&Candidate]) -> String {
    let rows = candidates.iter().take(CANDIDATES_SHOWN);
    rows.map(|it| format!("\n  {}  {}  {}", *it.sid, line(&it.title), line(&it.cwd))).collect()
}
