//! A topic with one whole value for each instance of the mesh.

use std::{collections::HashSet, sync::Arc};

use ccmsg_protocol::Topic;
use futures_util::{StreamExt, stream::FuturesUnordered};

use super::Cell;
use crate::{access::Caller, broker::Broker, connection::Outbox};

pub(crate) struct Everywhere {
    pub(super) broker: Arc<Broker>,
    pub(super) caller: Caller,
    pub(super) topic: Topic,
    pub(super) own: Arc<Cell>,
}

impl Everywhere {
    /// Streams this instance's cell, and that of each other as it is found.
    pub(super) async fn stream(self, outbox: &Outbox) {
        let Some(mesh) = &self.broker.mesh else { return };
        let stream = async |cell: Arc<Cell>| cell.stream(outbox, None).await;
        let mut streams = FuturesUnordered::from_iter([stream(self.own)]);
        let (mut changes, mut followed) = (mesh.changes(), HashSet::new());
        loop {
            let found = mesh.others().into_iter().filter(|other| followed.insert(other.id.clone()));
            streams.extend(found.map(|other| stream(mesh.cell(&other.id, &self.caller, &self.topic))));
            tokio::select! {
                _ = streams.next() => {}
                _ = changes.changed() => {}
            }
        }
    }
}
