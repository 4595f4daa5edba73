//! The notices of every reachable machine, and whose turn it is to run a command for one.

use std::{collections::BTreeMap, sync::Arc};

use ccmsg_protocol::{InstanceId, Notice, NoticesData, Topic};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{sync::watch, time::Instant};

use crate::{
    access::{Caller, Greeted},
    mesh::Mesh,
    streams::{Cell, Change, Sink},
};

#[derive(Clone, Default)]
pub(super) struct Heard {
    pub(super) by_instance: BTreeMap<InstanceId, NoticesData>,
    /// When a machine was last found or lost.
    pub(super) members_changed_at: Option<Instant>,
}

impl Heard {
    /// The most urgent first.
    pub(super) fn notices(&self) -> Vec<Notice> {
        let mut all: Vec<Notice> = self.by_instance.values().flat_map(|data| data.notices.clone()).collect();
        all.sort_by_key(|notice| (notice.state as u8, notice.since));
        all
    }

    /// Those that are not known to be over, as they read now. Of a machine that cannot be reached, nothing is known.
    pub(super) fn still_open(&self, notices: &[Notice]) -> Vec<Notice> {
        let current = |notice: &Notice| match self.by_instance.get(&notice.instance) {
            Some(data) => data.notices.iter().find(|open| open.id == notice.id).cloned(),
            None => Some(notice.clone()),
        };
        notices.iter().filter_map(current).collect()
    }

    pub(super) fn was_commanded(&self, notice: &Notice) -> bool {
        self.by_instance.values().any(|data| data.commanded.contains(&notice.id))
    }

    /// The session's own machine if that has a command, or else the first by name that has one.
    pub(super) fn runs_command_for(&self, notice: &Notice) -> Option<&InstanceId> {
        let own = self.by_instance.get_key_value(&notice.instance);
        let mut candidates = own.into_iter().chain(&self.by_instance);
        candidates.find(|(_, data)| data.has_command == Some(true)).map(|(instance, _)| instance)
    }
}

/// Keeps `heard` current, until it is dropped.
pub(super) async fn follow(
    heard: &watch::Sender<Heard>,
    instance: &InstanceId,
    own: Arc<Cell>,
    mesh: Option<&Mesh>,
) {
    let listen = async |instance: InstanceId, cell: Arc<Cell>| {
        cell.stream(&Listener { heard, instance }, None).await;
    };
    // A failure is the cell's problem, and the next sweep tries again.
    let _ = own.refresh().await;
    let Some(mesh) = mesh else { return listen(instance.clone(), own).await };

    let caller = Caller { greeted: Some(Greeted::User), ..Caller::new(None, "notifier".to_owned()) };
    let mut streams = FuturesUnordered::from_iter([listen(instance.clone(), own)]);
    let mut changes = mesh.changes();
    let mut followed = Vec::new();
    loop {
        for other in mesh.others() {
            if !followed.contains(&other.id) {
                followed.push(other.id.clone());
                streams.push(listen(other.id.clone(), mesh.cell(&other.id, &caller, &Topic::Notices)));
            }
        }
        tokio::select! {
            _ = streams.next() => {}
            _ = changes.changed() => {}
        }
    }
}

struct Listener<'a> {
    heard: &'a watch::Sender<Heard>,
    instance: InstanceId,
}

impl Sink for Listener<'_> {
    async fn turn(&self) -> impl Send {}

    fn send(&self, _: &Cell, change: &Change<'_>) {
        let value = change.value.filter(|_| change.problem.is_none());
        let data = value.and_then(|value| serde_json::from_slice::<NoticesData>(&value.data).ok());
        self.heard.send_modify(|heard| {
            let members = heard.by_instance.len();
            match data {
                Some(data) => heard.by_instance.insert(self.instance.clone(), data),
                None => heard.by_instance.remove(&self.instance),
            };
            if heard.by_instance.len() != members {
                heard.members_changed_at = Some(Instant::now());
            }
        });
    }
}
