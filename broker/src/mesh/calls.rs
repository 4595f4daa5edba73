//! Questions to other brokers, and answers to theirs. A question is sent once and never again, so
//! a kill or a rename cannot run twice.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use ccmsg_protocol::{ErrorCode, InstanceId, Topic, WireError, frame::Inbound};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{
    Mesh,
    members::{BEAT_EVERY, LOST_AFTER},
    message::{Message, Question},
    routing,
    seal::Run,
    unreachable,
};
use crate::{access::Caller, broker::Broker, ops, topics::Stream};

/// Only for an answer that was lost while its sender stayed alive. A first search can take minutes.
const ANSWER_WITHIN: Duration = Duration::from_secs(300);

/// The other side's run, and the asker's number for the question.
type Key = (Run, u64);
type Answer = Result<Vec<u8>, WireError>;

#[derive(Default)]
pub(super) struct Calls {
    last_id: AtomicU64,
    asked: Mutex<HashMap<Key, oneshot::Sender<Answer>>>,
    serving: Mutex<HashMap<Key, CancellationToken>>,
}

/// Withdraws a question that is dropped unanswered.
struct Pending<'a>(&'a Mesh, Key);

impl Mesh {
    pub(super) async fn ask(&self, instance: &InstanceId, question: Question, body: &[u8]) -> Answer {
        let contact = self.members.lock().contact(instance).ok_or_else(|| unreachable(instance))?;
        let id = self.calls.last_id.fetch_add(1, Ordering::Relaxed);
        let (answer, mut answered) = oneshot::channel();
        self.calls.asked.lock().insert((contact.run, id), answer);
        let _pending = Pending(self, (contact.run, id));
        let exchange = async {
            self.send(contact.run, &Message::Ask { id, heard_clock_ms: contact.clock_ms, question }, body)
                .await;
            tokio::time::timeout(ANSWER_WITHIN, &mut answered).await.ok()?.ok()
        };
        // The answer to a shutdown comes just before the goodbye.
        let answer =
            contact.tenure.run_until_cancelled(exchange).await.flatten().or_else(|| answered.try_recv().ok());
        answer.unwrap_or_else(|| Err(cut_short(instance)))
    }
}

fn cut_short(instance: &InstanceId) -> WireError {
    let msg = format!("{} was lost before it answered, so the request may or may not have run", **instance);
    ErrorCode::InstanceUnreachable.because(msg)
}

impl Calls {
    pub(super) fn settle(&self, key: Key, answer: Answer) {
        self.asked.lock().remove(&key).map(|asker| asker.send(answer));
    }

    pub(super) fn abandon(&self, key: Key) {
        self.serving.lock().remove(&key).inspect(|work| work.cancel());
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let Self(mesh, (run, id)) = *self;
        if mesh.calls.asked.lock().remove(&(run, id)).is_some() {
            mesh.try_send(run, &Message::NeverMind { id }, &[]);
        }
    }
}

/// Answers in a task of its own, which ends early if the asker leaves or is lost.
pub(super) fn serve(
    broker: &Arc<Broker>,
    tenure: &CancellationToken,
    key: Key,
    heard_clock_ms: u64,
    question: Question,
    body: Vec<u8>,
) {
    let (shared, wanted) = (broker.clone(), tenure.child_token());
    let Some(mesh) = &broker.mesh else { return };
    mesh.calls.serving.lock().insert(key, wanted.clone());
    // Its asker has given up by now, and must not be surprised by it running.
    let was_held_up =
        Duration::from_millis(mesh.clock_ms().saturating_sub(heard_clock_ms)) > LOST_AFTER + BEAT_EVERY;
    broker.remote_requests.spawn(async move {
        let Some(mesh) = &shared.mesh else { return };
        let work = async {
            if was_held_up {
                Err(unreachable(&shared.instance))
            } else {
                answer(&shared, question, &body).await
            }
        };
        // Answered even if it was stopped, since an asker that only seemed lost would wait on.
        let answer =
            wanted.run_until_cancelled(work).await.unwrap_or_else(|| Err(cut_short(&shared.instance)));
        let (error, body) = answer.map_or_else(|error| (Some(error), Vec::new()), |body| (None, body));
        mesh.send(key.0, &Message::Answer { id: key.1, error }, &body).await;
        mesh.calls.serving.lock().remove(&key);
    });
}

async fn answer(broker: &Arc<Broker>, question: Question, body: &[u8]) -> Answer {
    match question {
        Question::Op(caller) => {
            let inbound = Inbound::parse(body).map_err(|refusal| refusal.error)?;
            caller.admit(&inbound)?;
            ops::answer_here(broker, &Arc::new(caller), inbound).await
        }
        Question::MayFollow(caller, topic) => open(broker, &caller, &topic).await.map(|_| Vec::new()),
        Question::Has(subject) => {
            Ok(serde_json::json!(routing::hold(broker, subject).await?).to_string().into())
        }
    }
}

/// Opens a topic of this broker for another's caller, who is checked against the table again.
pub(super) async fn open(broker: &Arc<Broker>, caller: &Caller, name: &str) -> Result<Stream, WireError> {
    let topic = Topic::parse(name).ok_or_else(|| {
        ErrorCode::TopicUnknown.because(format!("{name} is unknown on {}", *broker.instance))
    })?;
    caller.admit_topic(&topic)?;
    Stream::open_here(broker, caller, topic, (None, None)).await
}
