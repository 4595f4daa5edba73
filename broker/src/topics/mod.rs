//! Topics. There are two mechanisms and no third: a [`Cell`] holds a whole value, and a [`Feed`]
//! streams a transcript. Each exists only while someone listens.

mod cell;
mod everywhere;
mod feed;
mod file_log;
mod live;
mod sessions;

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{ErrorCode, InstancesData, SearchProgressData, Topic, WireError, table::Route};
use ccmsg_watchers::shared::Shared;
use cell::Round;
pub(crate) use cell::{Cell, Sink, Value};
use everywhere::Everywhere;
use feed::Position;
pub(crate) use feed::{CHUNK_BYTES, Feed, Log};
pub(crate) use file_log::FileLog;

use live::HeldPoll;

use crate::{
    access::Caller,
    broker::{Broker, blocking},
    connection::Outbox,
};

/// A status is computed at most this often, however fast its files change.
const STATUS_PACE: Duration = Duration::from_millis(20);
/// Likewise the lists that cover every session.
const LIST_PACE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Topics {
    cells: Shared<Topic, Cell>,
    feeds: Shared<Topic, Feed>,
}

impl Topics {
    /// Has a whole value computed again, if anyone listens to it.
    pub(crate) fn poke(&self, topic: &Topic) {
        self.cells.get(topic).inspect(|cell| cell.poke());
    }
}

/// A subscribe's `from` and `file_id`.
type Resume<'a> = (Option<u64>, Option<&'a str>);

/// A subscription that was granted.
pub(crate) enum Stream {
    Value(Arc<Cell>, Option<HeldPoll>),
    Everywhere(Box<Everywhere>),
    Transcript(Arc<Feed>, Position),
}

impl Stream {
    /// Opens a topic on whichever instances have it.
    pub(crate) async fn open(
        broker: &Arc<Broker>,
        caller: &Caller,
        topic: Topic,
        to_instance: Option<&str>,
        resume: Resume<'_>,
    ) -> Result<Self, WireError> {
        let route = topic.row().route;
        if let Some((mesh, instance)) = broker.elsewhere(to_instance, route, topic.parameter()).await? {
            mesh.may_follow(&instance, caller, &topic).await?;
            return match &topic {
                Topic::Transcript(sid) => {
                    Self::transcript(mesh.feed(broker, &instance, caller, sid), resume).await
                }
                _ => Ok(Self::Value(mesh.cell(&instance, caller, &topic), None)),
            };
        }
        Ok(match Self::open_here(broker, caller, topic.clone(), resume).await? {
            Self::Value(own, _)
                if route == Route::Everywhere && to_instance.is_none() && broker.mesh.is_some() =>
            {
                Self::Everywhere(Box::new(Everywhere {
                    broker: broker.clone(),
                    caller: caller.clone(),
                    topic,
                    own,
                }))
            }
            stream => stream,
        })
    }

    pub(crate) async fn open_here(
        broker: &Arc<Broker>,
        caller: &Caller,
        topic: Topic,
        resume: Resume<'_>,
    ) -> Result<Self, WireError> {
        let cell = match topic.clone() {
            Topic::Transcript(sid) => {
                let feed = blocking(broker, move |broker, _| {
                    let transcript = broker.transcript(&sid, ErrorCode::SessionNotFound)?;
                    Ok(broker.topics.feeds.get_or(topic, || file_log::feed(broker, sid, transcript)))
                });
                return Self::transcript(feed.await?, resume).await;
            }
            Topic::SessionStatus(sid) => {
                let status =
                    blocking(broker, move |broker, _| broker.status(&sid, ErrorCode::SessionNotFound))
                        .await?;
                Cell::computed(broker, topic, STATUS_PACE, move |round: &Round<'_>| {
                    let mut current = status.current(round.for_newcomer, round.cancel)?;
                    let snapshot = current.snapshot(round.cancel)?;
                    round.watch.set(current.watched());
                    Ok(snapshot)
                })
            }
            Topic::LiveRequests(workspace) => {
                let (cell, poll) = HeldPoll::open(broker, workspace, caller.agent()?)?;
                return Ok(Self::Value(cell, Some(poll)));
            }
            Topic::Live(workspace) => live::view(broker, workspace)?,
            Topic::LiveWorkspaces => Cell::computed(broker, topic, LIST_PACE, live::workspaces),
            Topic::Instances => Cell::computed(broker, topic, Duration::ZERO, |round: &Round<'_>| {
                Ok(InstancesData { instances: round.broker.instances() })
            }),
            Topic::Agents => Cell::computed(broker, topic, STATUS_PACE, sessions::agents),
            Topic::Peers => Cell::computed(broker, topic, LIST_PACE, sessions::peers()),
            Topic::SessionErrors => Cell::computed(broker, topic, LIST_PACE, sessions::errors()),
            Topic::Sessions => Cell::computed(broker, topic, LIST_PACE, sessions::summaries()),
            Topic::SearchProgress => Cell::computed(broker, topic, LIST_PACE, |round: &Round<'_>| {
                Ok(SearchProgressData { pending_bytes: round.broker.search.pending_bytes() })
            }),
        };
        Ok(Self::Value(cell, None))
    }

    async fn transcript(feed: Arc<Feed>, (from, file_id): Resume<'_>) -> Result<Self, WireError> {
        let start = feed.start(from, file_id).await?;
        Ok(Self::Transcript(feed, start))
    }

    /// Sends the snapshot and then every change, until it is dropped.
    pub(crate) async fn run(self, outbox: &Arc<Outbox>) {
        match self {
            Self::Value(cell, poll) => cell.stream(&**outbox, poll.as_ref()).await,
            Self::Everywhere(cells) => Box::pin(cells.stream(outbox)).await,
            Self::Transcript(feed, start) => feed.stream(outbox, start).await,
        }
    }
}
