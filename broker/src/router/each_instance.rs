//! A topic with one whole value for each instance of the mesh.

use std::{collections::HashSet, sync::Arc};

use ccmsg_protocol::Topic;
use futures_util::{StreamExt, stream::FuturesUnordered};

use crate::{access::Caller, mesh::Mesh, outbound::Outbox, streams::Cell};

pub(crate) struct EachInstance {
    pub(super) mesh: Arc<Mesh>,
    pub(super) caller: Arc<Caller>,
    pub(super) topic: Topic,
    pub(super) own: Arc<Cell>,
}

impl EachInstance {
    /// Streams this instance's cell, and that of each other as it is found.
    pub(super) async fn stream(self, outbox: &Outbox) {
        let stream = async |cell: Arc<Cell>| cell.stream(outbox, None).await;
        let mut streams = FuturesUnordered::from_iter([stream(self.own)]);
        let mut changes = self.mesh.changes();
        let mut followed = HashSet::new();
        loop {
            for other in self.mesh.others() {
                if followed.insert(other.id.clone()) {
                    streams.push(stream(self.mesh.cell(&other.id, &self.caller, &self.topic)));
                }
            }
            tokio::select! {
                _ = streams.next() => {}
                _ = changes.changed() => {}
            }
        }
    }
}
