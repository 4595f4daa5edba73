//! Who is calling, and whether the table lets them.

use std::sync::Arc;

use ccmsg_live::{Actor, Agent};
use ccmsg_protocol::{
    Allowed, Capability, DeviceGrant, ErrorCode, Inbound, Op, SessionSendArgs, Sid, TokenGrant, Topic,
    WireError,
    table::{Access, DeviceAccess, OPS, Row, TOPICS},
};
use serde::{Deserialize, Serialize};

use crate::budget::Share;

pub(crate) const CAPABILITIES: [Capability; 2] = [Capability::Fork, Capability::Terminal];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    /// Set for an agent token.
    pub(crate) grant: Option<TokenGrant>,
    /// Set for a paired device's token. With neither, the credential is the owner's.
    pub(crate) device: Option<DeviceGrant>,
    pub(crate) greeted: Option<Greeted>,
    /// The live workspace that the connection attached to.
    pub(crate) attached: Option<String>,
    /// Where the connection comes from, for the audit log.
    pub(crate) via: String,
    /// Its part of this broker's threads.
    #[serde(skip)]
    pub(crate) share: Arc<Share>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Greeted {
    User,
    Session(Sid),
}

impl Caller {
    pub(crate) fn new(grant: Option<TokenGrant>, via: String) -> Self {
        Self { grant, device: None, greeted: None, attached: None, via, share: Arc::default() }
    }

    /// Who the live engine takes this to be.
    pub(crate) fn actor(&self) -> Actor {
        self.agent().map_or(Actor::Person, Actor::Agent)
    }

    pub(crate) fn agent(&self) -> Result<Agent, WireError> {
        let Some(Greeted::Session(sid)) = &self.greeted else {
            return Err(ErrorCode::Forbidden.because("only a `session` can be an agent"));
        };
        Ok(Agent { sid: sid.clone(), token: self.grant.as_ref().map(|grant| grant.name.clone()) })
    }

    /// The checks from `hello_required` to `invalid_args`, in the contract's order.
    pub(crate) fn admit(&self, inbound: &Inbound) -> Result<(), WireError> {
        self.check(&inbound.op.row, inbound.text("sid"), inbound.text("workspace"))?;
        let is_command = inbound.name() == SessionSendArgs::NAME && inbound.frame["as_command"] == true;
        if is_command && !self.may_send_commands() {
            return Err(
                ErrorCode::Forbidden.because("a paired device may send messages, but no / or ! command")
            );
        }
        inbound.validate()
    }

    pub(crate) fn admit_topic(&self, topic: &Topic) -> Result<(), WireError> {
        self.check(topic.row(), topic.subject(), topic.subject())
    }

    /// For the reply to `hello`.
    pub(crate) fn allowed(&self) -> Allowed {
        let name_if_allowed = |row: &Row| self.check(row, None, None).is_ok().then(|| row.name.to_owned());
        Allowed {
            ops: OPS.iter().filter_map(|op| name_if_allowed(&op.row)).collect(),
            topics: TOPICS.iter().filter_map(name_if_allowed).collect(),
            commands: self.may_send_commands(),
        }
    }

    /// A command runs with nobody asked, so `!env` would undo a device's limits.
    fn may_send_commands(&self) -> bool {
        self.greeted == Some(Greeted::User) && self.device.is_none()
    }

    /// A `sid` or `workspace` that is missing passes here, since validation then refuses it.
    fn check(&self, row: &Row, sid: Option<&str>, workspace: Option<&str>) -> Result<(), WireError> {
        let (access, own_sid) = match &self.greeted {
            None if row.user == Access::Ungreeted => return Ok(()),
            None => {
                return Err(ErrorCode::HelloRequired.because(format!("send `hello` before `{}`", row.name)));
            }
            Some(Greeted::User) => (row.user, None),
            Some(Greeted::Session(sid)) => (row.session, Some(sid.as_str())),
        };
        let grant = self.grant.as_ref();
        let is_own = sid.is_none() || sid == own_sid;
        let is_attached = workspace.is_none() || workspace == self.attached.as_deref();
        let is_granted =
            |grant: &TokenGrant| workspace.is_none_or(|it| grant.workspaces.iter().any(|named| named == it));
        let (allowed, rule) = match access {
            Access::Yes | Access::Ungreeted => (true, ""),
            Access::Unserved => return Err(lacks_a_capability(row.name)),
            Access::No => (false, "is not for this role"),
            Access::Owner => (grant.is_none(), "is not for agent tokens"),
            Access::OwnTranscript => (
                is_own && grant.is_none_or(|grant| grant.sid.is_some()),
                "is only for the session's own `sid`, and an agent token must be issued for it",
            ),
            Access::OwnFiles => {
                (is_own && grant.is_none(), "is only for the session's own `sid`, and not for agent tokens")
            }
            Access::Attachable => (grant.is_none_or(is_granted), "needs a token that names this `workspace`"),
            Access::InWorkspace => (
                grant.map_or(is_attached, is_granted),
                "needs a token that names this `workspace`, or else `live_attach` to it first",
            ),
            Access::Attached => (is_attached, "needs `live_attach` to this `workspace` first"),
            Access::WriteGrant => (
                grant.is_some_and(|grant| grant.write && is_granted(grant)),
                "needs an agent token with the write grant for this `workspace`",
            ),
        };
        if !allowed {
            return Err(ErrorCode::Forbidden.because(format!("`{}` {rule}", row.name)));
        }
        self.check_device(row)?;
        match row.capability.filter(|needed| !CAPABILITIES.contains(needed)) {
            Some(missing) => {
                Err(ErrorCode::CapabilityUnavailable.because(format!("this broker lacks `{missing}`")))
            }
            None => Ok(()),
        }
    }

    fn check_device(&self, row: &Row) -> Result<(), WireError> {
        let Some(device) = &self.device else { return Ok(()) };
        let kind = match row.device {
            DeviceAccess::No => "a paired device",
            DeviceAccess::Acts if device.view_only => "a view-only device",
            DeviceAccess::Acts | DeviceAccess::Views => return Ok(()),
        };
        Err(ErrorCode::Forbidden.because(format!("`{}` is not for {kind}", row.name)))
    }
}

pub(crate) fn lacks_a_capability(name: &str) -> WireError {
    ErrorCode::CapabilityUnavailable.because(format!("`{name}` needs a capability that this broker lacks"))
}
