//! The requests of one connection: its role, what is in flight and what it is subscribed to.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use ccmsg_protocol::{
    ErrorCode, HelloArgs, LiveAttachArgs, Op, PROTOCOL_VERSION, Request, Role, Topic, TopicSubscribeArgs,
    TopicSubscribeResult, TopicUnsubscribeResult, WireError,
    frame::{self, Inbound},
    limits,
    table::Route,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Frame, Outbox, subscriptions::Subscriptions};
use crate::{
    access::{Caller, Greeted},
    broker::Broker,
    ops,
    roster::Attendance,
    topics::Stream,
};

pub(super) struct Conversation {
    broker: Arc<Broker>,
    outbox: Arc<Outbox>,
    caller: Arc<Caller>,
    attendance: Option<Attendance>,
    has_heartbeat: bool,
    requests: TaskTracker,
    /// Stops the requests when the connection ends.
    ended: CancellationToken,
    subscriptions: Subscriptions,
}

impl Conversation {
    pub(super) fn new(broker: &Arc<Broker>, outbox: &Arc<Outbox>, caller: Caller) -> Self {
        Self {
            broker: broker.clone(),
            outbox: outbox.clone(),
            caller: Arc::new(caller),
            attendance: None,
            has_heartbeat: false,
            requests: TaskTracker::new(),
            ended: CancellationToken::new(),
            subscriptions: Subscriptions::default(),
        }
    }

    pub(super) fn greeted(&self) -> Option<&Greeted> {
        self.caller.greeted.as_ref()
    }

    pub(super) fn has_heartbeat(&self) -> bool {
        self.has_heartbeat
    }

    pub(super) fn follows_a_transcript(&self) -> bool {
        self.subscriptions.topics().any(|topic| matches!(topic, Topic::Transcript(_)))
    }

    /// Completes when no request is in flight.
    pub(super) async fn answered(&self) {
        self.requests.close();
        self.requests.wait().await;
        self.subscriptions.answered().await;
    }

    /// Completes when there is nothing more to send, which is never while it has a subscription.
    pub(super) async fn settled(&self) {
        self.answered().await;
        if self.subscriptions.topics().next().is_some() {
            std::future::pending().await
        }
        self.outbox.emptied().await;
    }

    pub(super) async fn receive(&mut self, message: &[u8]) {
        for line in message.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            self.outbox.room_for_replies().await;
            tokio::task::coop::consume_budget().await;
            let (request_id, outcome) = match Inbound::parse(line) {
                Ok(inbound) => (Some(inbound.request_id.clone()), self.handle(inbound).await),
                Err(refusal) => (refusal.request_id, Err(refusal.error)),
            };
            if let Some(line) =
                outcome.unwrap_or_else(|error| Some(frame::failure(request_id.as_deref(), &error)))
            {
                self.outbox.push(&Frame::text(&line));
            }
        }
    }

    /// The reply, unless a task will send it later.
    async fn handle(&mut self, inbound: Inbound) -> Result<Option<Vec<u8>>, WireError> {
        // Before validation, since another generation's `hello` may have another shape.
        if inbound.row.name == "hello"
            && inbound.frame["protocol_version"].as_u64().is_some_and(|it| it != PROTOCOL_VERSION)
        {
            return Err(
                ErrorCode::BadRequest.because(format!("`protocol_version` must be {PROTOCOL_VERSION}"))
            );
        }
        self.caller.admit(&inbound)?;
        if ops::is_immediate(&inbound) {
            return ops::answer(&self.broker, &self.caller, inbound).await.map(Some);
        }
        if inbound.row.name == LiveAttachArgs::NAME {
            return self.attach(inbound).await.map(Some);
        }
        if inbound.row.route != Route::Connection {
            return self.start(inbound).map(|()| None);
        }
        let (id, to_instance) = (inbound.request_id.clone(), inbound.text("to_instance").map(str::to_owned));
        match inbound.into_request()? {
            Request::Hello(args) => {
                self.hello(args).map(|()| Some(frame::reply(&id, &ops::instance::introduce(&self.broker))))
            }
            Request::TopicSubscribe(args) => self.subscribe(id, to_instance, args).await.map(|()| None),
            Request::TopicUnsubscribe(args) => self.unsubscribe(&id, args.topic).await,
            _ => Err(ErrorCode::InternalError.because("the op has no handler")),
        }
    }

    fn start(&mut self, inbound: Inbound) -> Result<(), WireError> {
        if self.requests.len() >= limits::REQUESTS_IN_FLIGHT {
            let msg =
                format!("{} requests are already in flight on this connection", limits::REQUESTS_IN_FLIGHT);
            return Err(ErrorCode::RateLimited.because(msg));
        }
        let (broker, caller, outbox) = (self.broker.clone(), self.caller.clone(), self.outbox.clone());
        self.requests.spawn(self.ended.clone().run_until_cancelled_owned(async move {
            // Large replies are made a few at a time, and only as fast as they are read.
            let turn = if ops::is_bulky(&inbound) { Some(outbox.turn().await) } else { None };
            let id = inbound.request_id.clone();
            let line = ops::answer(&broker, &caller, inbound)
                .await
                .unwrap_or_else(|error| frame::failure(Some(&id), &error));
            if turn.is_none() {
                outbox.room_for_replies().await;
            }
            outbox.push(&Frame::text(&line));
        }));
        Ok(())
    }

    fn hello(&mut self, args: HelloArgs) -> Result<(), WireError> {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        let grant = self.caller.grant.as_ref();
        let forbidden = |msg: &str| Err(ErrorCode::Forbidden.because(msg));
        let greeted = match (args.role, args.sid.clone()) {
            (Role::Instance, _) => return forbidden("`role` cannot be `instance`: brokers meet over NATS"),
            (Role::User, _) if grant.is_some() => {
                return forbidden("`role` must be `session` with an agent token");
            }
            (Role::User, Some(_)) => {
                return Err(ErrorCode::InvalidArgs.because("a `user` must give no `sid`"));
            }
            (Role::User, None) => Greeted::User,
            (Role::Session, None) => {
                return Err(ErrorCode::InvalidArgs.because("a `session` must give its `sid`"));
            }
            (Role::Session, Some(sid))
                if grant.and_then(|it| it.sid.as_ref()).is_some_and(|bound| *bound != sid) =>
            {
                return forbidden("this token was issued for another `sid`");
            }
            (Role::Session, Some(sid)) => Greeted::Session(sid),
        };
        if self.greeted().is_some_and(|earlier| *earlier != greeted) {
            return forbidden("`role` and `sid` are fixed for the connection; open another");
        }
        self.has_heartbeat = args.heartbeat == Some(true);
        // An agent token's word on a session counts for nothing.
        if let (Greeted::Session(sid), None) = (&greeted, grant) {
            let connection = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
            self.attendance = Some(Attendance::new(&self.broker, connection, sid.clone(), args));
        }
        Arc::make_mut(&mut self.caller).greeted = Some(greeted);
        Ok(())
    }

    /// Awaited in line, so that it takes effect before the requests after it, as `hello` does.
    async fn attach(&mut self, inbound: Inbound) -> Result<Vec<u8>, WireError> {
        let workspace = inbound.text("workspace").map(str::to_owned);
        let reply = ops::answer(&self.broker, &self.caller, inbound).await?;
        let earlier = std::mem::replace(&mut Arc::make_mut(&mut self.caller).attached, workspace.clone());
        if let Some(left) = earlier.filter(|it| Some(it) != workspace.as_ref()).and_then(|it| it.parse().ok())
        {
            self.subscriptions.end(&Topic::LiveRequests(left)).await;
        }
        Ok(reply)
    }

    async fn subscribe(
        &mut self,
        request_id: String,
        to_instance: Option<String>,
        args: TopicSubscribeArgs,
    ) -> Result<(), WireError> {
        let topic = parse_topic(&args.topic)?;
        self.caller.admit_topic(&topic)?;
        self.subscriptions.make_room(&topic).await?;
        let (broker, caller, key) = (self.broker.clone(), self.caller.clone(), topic.clone());
        let open = async move {
            let resume = (args.from, args.file_id.as_deref());
            match Stream::open(&broker, &caller, topic, to_instance.as_deref(), resume).await {
                Ok(stream) => {
                    (frame::reply(&request_id, &TopicSubscribeResult { topic: args.topic }), Some(stream))
                }
                Err(error) => (frame::failure(Some(&request_id), &error), None),
            }
        };
        self.subscriptions.replace(key, self.outbox.clone(), open).await;
        Ok(())
    }

    async fn unsubscribe(&mut self, request_id: &str, name: String) -> Result<Option<Vec<u8>>, WireError> {
        let topic = parse_topic(&name)?;
        let reply = frame::reply(request_id, &TopicUnsubscribeResult { topic: name });
        if !self.subscriptions.has(&topic) {
            return Ok(Some(reply));
        }
        self.subscriptions.replace(topic, self.outbox.clone(), async { (reply, None) }).await;
        Ok(None)
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

fn parse_topic(name: &str) -> Result<Topic, WireError> {
    Topic::parse(name)
        .ok_or_else(|| ErrorCode::TopicUnknown.because(format!("`topic` names no topic: {name:.100}")))
}
