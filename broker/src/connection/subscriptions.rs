//! A connection's subscriptions. Requests about one topic take effect in order, each in a task that
//! waits for the one before, so that a topic which is slow to open holds up nothing else.

use std::{collections::HashMap, sync::Arc};

use ccmsg_protocol::{ErrorCode, Topic, WireError, limits};
use tokio::sync::oneshot;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{
    outbound::{Frame, Outbox},
    router::Stream,
};

/// A request's reply, and the stream that it opened.
pub(super) type Outcome = (Vec<u8>, Option<Stream>);

#[derive(Default)]
pub(super) struct Subscriptions {
    latest: HashMap<Topic, Step>,
    unanswered: TaskTracker,
}

struct Step {
    task: AbortOnDropHandle<()>,
    /// Dropping it ends the stream, but only after the reply, so that every request gets one.
    stop: oneshot::Sender<()>,
}

impl Subscriptions {
    /// Those that are streaming, or may be about to.
    pub(super) fn topics(&self) -> impl Iterator<Item = &Topic> {
        self.latest.iter().filter(|(_, step)| !step.stop.is_closed()).map(|(topic, _)| topic)
    }

    pub(super) async fn answered(&self) {
        self.unanswered.close();
        self.unanswered.wait().await;
    }

    pub(super) fn has(&self, topic: &Topic) -> bool {
        self.latest.contains_key(topic)
    }

    pub(super) async fn make_room(&mut self, topic: &Topic) -> Result<(), WireError> {
        if self.has(topic) || self.latest.len() < limits::SUBSCRIPTIONS {
            return Ok(());
        }
        self.answered().await;
        self.forget_ended();
        if self.latest.len() < limits::SUBSCRIPTIONS {
            return Ok(());
        }
        let msg = format!("this connection already has {} subscriptions", limits::SUBSCRIPTIONS);
        Err(ErrorCode::RateLimited.because(msg))
    }

    /// Ends the topic's stream, runs `request`, and sends its reply and whatever stream it opened.
    pub(super) async fn replace(
        &mut self,
        topic: Topic,
        outbox: Arc<Outbox>,
        request: impl Future<Output = Outcome> + Send + 'static,
    ) {
        if self.has(&topic) {
            self.forget_ended();
            if self.unanswered.len() >= limits::REQUESTS_IN_FLIGHT {
                self.answered().await;
            }
        }
        let (earlier, unanswered) = (self.end(&topic), self.unanswered.token());
        let (stop, stopped) = oneshot::channel();
        // Boxed, so that a waiting subscription does not carry the room that opening took.
        let open = Box::pin(async move {
            earlier.await;
            let (reply, stream) = request.await;
            outbox.room_for_replies().await;
            outbox.push(&Frame::text(&reply));
            let streaming = stream.zip(Some((outbox, stopped)));
            drop(unanswered);
            streaming
        });
        let task = tokio::spawn(async move {
            let Some((stream, (outbox, stopped))) = open.await else { return };
            tokio::select! {
                biased;
                () = stream.run(&outbox) => {}
                _ = stopped => {}
            }
        });
        self.latest.insert(topic, Step { task: AbortOnDropHandle::new(task), stop });
    }

    /// Stops the topic's stream. The result completes once its last frame is on its way.
    pub(super) fn end(&mut self, topic: &Topic) -> impl Future<Output = ()> + use<> {
        let task = self.latest.remove(topic).map(|step| step.task);
        async {
            if let Some(task) = task {
                let _ = task.await;
            }
        }
    }

    fn forget_ended(&mut self) {
        self.latest.retain(|_, step| !step.stop.is_closed());
    }
}
