//! What the mesh needs of a network: publish and subscribe by subject, in order, with no promise of delivery.

use bytes::Bytes;
use futures_util::{future::BoxFuture, stream::BoxStream};

pub(super) trait Transport: Send + Sync {
    /// If nobody listens on `subject`, an [`Event::Bounced`] may come back on `bounce_to`.
    fn publish(&self, subject: String, bounce_to: Option<String>, piece: Vec<u8>) -> BoxFuture<'_, ()>;

    /// Completes once all that was published is on the wire.
    fn flush(&self) -> BoxFuture<'_, ()>;

    fn max_piece_bytes(&self) -> usize;

    fn is_connected(&self) -> bool;
}

/// All that a broker hears of its transport, in order.
pub(super) type Events = BoxStream<'static, Event>;

pub(super) enum Event {
    Piece {
        subject: String,
        payload: Bytes,
    },
    Bounced {
        subject: String,
    },
    Connected,
    Disconnected,
    /// Why the transport does not work, in a person's terms. It holds until the next `Connected`.
    Problem(String),
}
