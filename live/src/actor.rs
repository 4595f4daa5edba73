//! Who is calling.

use ccmsg_protocol::{LiveAuthor, LiveSession, Role, Sid};

/// The caller of an op that both roles may use.
#[derive(Clone, Debug, PartialEq)]
pub enum Actor {
    /// A connection that greeted as `user`.
    Person,
    /// A connection that greeted as `session`.
    Agent(Agent),
}

/// A connection that greeted as `session`.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    /// The sid that it greeted as.
    pub sid: Sid,
    /// The name of its agent token; `None` with the owner's credential.
    pub token: Option<String>,
}

impl Agent {
    pub(crate) fn owns(&self, session: &LiveSession) -> bool {
        self.sid == session.sid && self.token == session.token
    }
}

impl Actor {
    pub(crate) fn author(&self) -> LiveAuthor {
        match self {
            Self::Person => LiveAuthor { role: Role::User, sid: None, token: None, agent_name: None },
            Self::Agent(Agent { sid, token }) => LiveAuthor {
                role: Role::Session,
                sid: Some(sid.clone()),
                token: token.clone(),
                agent_name: None,
            },
        }
    }

    /// Whose idempotency keys these are. A token outlives the sids that use it, so it comes first.
    pub(crate) fn key_owner(&self) -> String {
        match self {
            Self::Person => "user".into(),
            Self::Agent(Agent { token: Some(token), .. }) => format!("token:{token}"),
            Self::Agent(Agent { sid, .. }) => format!("sid:{}", sid.as_str()),
        }
    }
}

pub(crate) fn author_of(session: &LiveSession) -> LiveAuthor {
    let LiveSession { sid, token, agent_name, .. } = session.clone();
    LiveAuthor { role: Role::Session, sid: Some(sid), token, agent_name }
}
