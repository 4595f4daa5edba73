//! Getting frames to a client.

mod frame;
mod outbox;
mod socket;

pub(crate) use frame::Frame;
pub(crate) use outbox::{Flush, Outbox};
pub(crate) use socket::Socket;
