//! One task numbers and publishes everything, so that the numbers rise on the wire.

use std::sync::atomic::AtomicU64;

use async_nats::{Client, connection::State};
use tokio::sync::{mpsc, watch};

use super::seal::{Run, Seal};

/// Few and small, since a beat waits behind those that NATS's client has already taken.
pub(super) const QUEUED_PIECES: usize = 4;
const PIECE_BYTES: usize = 64 << 10;

pub(super) enum Outgoing {
    To(Run, Vec<u8>),
    /// To all. The queue closes once it is on the wire.
    Farewell(Vec<u8>),
}

pub(super) struct Publisher {
    client: Client,
    seal: Seal,
    counter: AtomicU64,
}

impl Publisher {
    pub(super) fn new(client: &Client, seal: &Seal) -> Self {
        Self { client: client.clone(), seal: seal.clone(), counter: 0.into() }
    }

    /// Beats pass the queue, or a broker on a slow uplink would seem lost.
    pub(super) async fn run(self, mut queue: mpsc::Receiver<Outgoing>, mut beats: watch::Receiver<Vec<u8>>) {
        loop {
            tokio::select! {
                biased;
                Ok(()) = beats.changed() => self.beat(&mut beats).await,
                next = queue.recv() => match next {
                    Some(Outgoing::To(run, message)) => self.send(run, &message, &mut beats).await,
                    Some(Outgoing::Farewell(message)) => {
                        self.broadcast(&message).await;
                        return drop(self.client.flush().await);
                    }
                    None => return,
                },
            }
        }
    }

    async fn send(&self, to: Run, message: &[u8], beats: &mut watch::Receiver<Vec<u8>>) {
        let subject = self.seal.subject(Some(to));
        let bounce = format!("{}.{to:x}", self.seal.subject(Some(self.seal.run)));
        for piece in self.pieces(&subject, message) {
            let _ = self.client.publish_with_reply(subject.clone(), bounce.clone(), piece.into()).await;
            if beats.has_changed().unwrap_or(false) {
                self.beat(beats).await;
            }
        }
    }

    async fn beat(&self, beats: &mut watch::Receiver<Vec<u8>>) {
        let beat = beats.borrow_and_update().clone();
        self.broadcast(&beat).await;
    }

    async fn broadcast(&self, message: &[u8]) {
        let subject = self.seal.subject(None);
        for piece in self.pieces(&subject, message) {
            let _ = self.client.publish(subject.clone(), piece.into()).await;
        }
    }

    /// Nothing is kept through an outage. Whatever matters is repeated or has failed by then.
    fn pieces(&self, subject: &str, message: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        let most = self.client.max_payload().min(PIECE_BYTES);
        let pieces = self.seal.pieces(subject, &self.counter, message, most).flatten();
        pieces.take_while(|_| self.client.connection_state() == State::Connected)
    }
}
