//! The mesh's one loop: it hears every message, keeps the members, and beats.

use std::{sync::Arc, time::Instant};

use async_nats::{Event, StatusCode};
use ccmsg_protocol::Topic;
use futures_util::{FutureExt, StreamExt};
use tokio::{
    task::unconstrained,
    time::{MissedTickBehavior, interval, sleep_until},
};

use super::{
    Mesh, calls,
    members::{BEAT_EVERY, DENY_BOUNCE_WITHIN},
    message::{Card, Message},
    relay::Relays,
    seal::{Opened, Opener, Run},
};
use crate::broker::Broker;

struct Switchboard<'a> {
    broker: &'a Arc<Broker>,
    mesh: &'a Mesh,
    card: Card,
    relays: Relays,
    /// The last thing that was logged, so that an outage is one line.
    complaint: String,
    is_diagnosed: bool,
}

/// Runs for as long as the broker, and returns at once if it is in no mesh.
pub(crate) async fn run(broker: &Arc<Broker>) {
    let Some(mesh) = &broker.mesh else { return };
    let (client, seal) = (&mesh.link.client, &mesh.link.seal);
    let subscribed = tokio::try_join!(
        client.subscribe(seal.subject(Some(seal.run))),
        client.subscribe(seal.subject(None)),
        client.subscribe(mesh.link.bounces()),
    );
    let (Ok((mut to_us, mut to_all, mut bounces)), Some(mut events)) =
        (subscribed, mesh.events.lock().take())
    else {
        return tracing::error!("cannot listen to the mesh");
    };
    let (instance, host) = (broker.instance.clone(), broker.host.clone());
    let card = Card {
        instance,
        host,
        running: Vec::new(),
        workspaces: Vec::new(),
        connections: 0,
        version: 0,
        clock_ms: 0,
    };
    let mut board = Switchboard {
        broker,
        mesh,
        card,
        relays: Relays::default(),
        complaint: String::new(),
        is_diagnosed: false,
    };
    let (mut direct, mut broadcast) = (Opener::default(), Opener::default());
    let mut beats = interval(BEAT_EVERY);
    beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let expiry = sleep_until(Instant::now().into());
    tokio::pin!(expiry);
    loop {
        tokio::select! {
            Some(piece) = to_us.next() => {
                board.take(&mut direct, &piece);
                if mesh.members.lock().changed.is_empty() {
                    continue;
                }
            }
            Some(piece) = to_all.next() => {
                // Each subject has its own queue, and a goodbye must not pass the answer to a shutdown.
                while let Some(Some(piece)) = unconstrained(to_us.next()).now_or_never() {
                    board.take(&mut direct, &piece);
                }
                board.take(&mut broadcast, &piece);
            }
            Some(bounce) = bounces.next() => board.doubt(&bounce),
            Some(event) = events.recv() => board.notice(event),
            () = mesh.card_changed.notified() => board.beat(false),
            () = mesh.mirrors.changed.notified() => mesh.tell_wishes(false),
            _ = beats.tick() => {
                board.beat(true);
                board.relays.expire(Instant::now());
                mesh.tell_wishes(true);
            }
            () = &mut expiry => {}
        }
        expiry.as_mut().reset(board.settle().into());
    }
}

impl Switchboard<'_> {
    fn take(&mut self, opener: &mut Opener, piece: &async_nats::Message) {
        if let Some(opened) = opener.take(&self.mesh.link.seal, &piece.subject, &piece.payload) {
            self.hear(opened);
        }
    }

    fn hear(&mut self, Opened { sender, sequence, message }: Opened) {
        let (mesh, now) = (self.mesh, Instant::now());
        let Some((message, body)) = message.and_then(Message::decode) else {
            // On a slow downlink its beats wait behind a long message, whose pieces show as well that it lives.
            mesh.members.lock().heard(sender, sequence, now);
            return;
        };
        if let Message::Card(card) | Message::Greet(Some(card)) = &message {
            if card.instance == self.card.instance {
                return self.complain(format!(
                    "another broker is also named {}; give each its own --instance",
                    *card.instance
                ));
            }
            mesh.members.lock().admit(sender, sequence, card.clone(), now);
        }
        let tenure = mesh.members.lock().heard(sender, sequence, now);
        match (message, tenure) {
            (Message::Greet(_), _) => mesh.try_send(sender, &Message::Card(self.card()), &[]),
            (Message::Beat { .. }, None) => mesh.try_send(sender, &Message::Greet(Some(self.card())), &[]),
            (Message::Ask { id, .. }, None) => {
                mesh.try_send(sender, &Message::Greet(Some(self.card())), &[]);
                mesh.try_send(
                    sender,
                    &Message::Answer { id, error: Some(super::unreachable(&self.card.instance)) },
                    &[],
                );
            }
            (Message::Card(_), _) | (_, None) => {}
            (Message::Beat { card_version, clock_ms }, _) => {
                if !mesh.members.lock().beat(sender, card_version, clock_ms) {
                    mesh.try_send(sender, &Message::Greet(None), &[]);
                }
            }
            (Message::Leave, _) => _ = mesh.members.lock().doubt(sender, now),
            (Message::Ask { id, heard_clock_ms, question }, Some(tenure)) => {
                calls::serve(self.broker, &tenure, (sender, id), heard_clock_ms, question, body);
            }
            (Message::Answer { id, error }, _) => {
                mesh.calls.settle((sender, id), error.map_or(Ok(body), Err))
            }
            (Message::NeverMind { id }, _) => mesh.calls.abandon((sender, id)),
            (Message::Following(wishes), _) => self.relays.reconcile(self.broker, sender, wishes, now),
            (Message::Value { mirror, version }, _) => mesh.mirrors.take_value(mirror, version, body),
            (Message::Page { mirror }, _) => mesh.mirrors.take_page(mirror, &body),
        }
    }

    fn doubt(&self, bounce: &async_nats::Message) {
        let run = bounce.subject.rsplit('.').next().and_then(|run| Run::from_str_radix(run, 16).ok());
        if let Some(run) = run.filter(|_| bounce.status == Some(StatusCode::NO_RESPONDERS))
            && self.mesh.members.lock().doubt(run, Instant::now() + DENY_BOUNCE_WITHIN)
        {
            self.mesh.try_send(run, &Message::Greet(None), &[]);
        }
    }

    fn notice(&mut self, event: Event) {
        match event {
            Event::Connected => {
                self.card.connections += 1;
                self.card.version += 1;
                self.complaint.clear();
                self.is_diagnosed = false;
                self.beat(true);
            }
            Event::Disconnected => {
                self.mesh.members.lock().lose_all(Instant::now());
                self.complain("the connection to NATS is lost; trying again".to_owned());
            }
            Event::ClientError(_) if std::mem::replace(&mut self.is_diagnosed, true) => {}
            Event::ClientError(_) => self.mesh.link.diagnose(),
            other => self.complain(format!("NATS: {other}")),
        }
    }

    /// Beats if one is `due`, or if the card has changed.
    fn beat(&mut self, due: bool) {
        let running = self.broker.roster.view().processes.iter().map(|process| process.sid.clone()).collect();
        let workspaces = self.broker.live.workspaces().into_iter().map(|workspace| workspace.name).collect();
        let card = Card { running, workspaces, ..self.card.clone() };
        let changed = card != self.card;
        self.card = Card { version: card.version + u64::from(changed), ..card };
        if due || changed {
            let beat = Message::Beat { card_version: self.card.version, clock_ms: self.mesh.clock_ms() };
            self.mesh.link.beats.send_replace(beat.encode(&[]));
        }
    }

    fn card(&self) -> Card {
        Card { clock_ms: self.mesh.clock_ms(), ..self.card.clone() }
    }

    /// Acts on members lost and found, and returns when the next would be lost.
    fn settle(&self) -> Instant {
        let now = Instant::now();
        let mut members = self.mesh.members.lock();
        let next = members.expire(now).unwrap_or(now + BEAT_EVERY);
        let changed: Vec<_> = std::mem::take(&mut members.changed)
            .into_iter()
            .map(|it| (members.contact(&it).is_some(), it))
            .collect();
        drop(members);
        for (is_reachable, instance) in changed {
            self.mesh.mirrors.reset(&instance, is_reachable);
            self.mesh.members_changed.send_replace(());
            self.broker.topics.poke(&Topic::Instances);
        }
        next
    }

    fn complain(&mut self, complaint: String) {
        if self.complaint != complaint {
            tracing::warn!("{complaint}");
            self.complaint = complaint;
        }
    }
}
