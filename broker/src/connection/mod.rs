//! One client's connection, from its first byte to its close.

mod conversation;
mod inbox;
mod outbox;
mod socket;
mod subscriptions;

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{ErrorCode, frame, limits};
use conversation::Conversation;
use inbox::{Inbox, Received, Wire};
pub(crate) use outbox::{Flush, Frame, Outbox};
pub(crate) use socket::Socket;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Control, OpCode};

use crate::{
    access::{Caller, Greeted},
    broker::Broker,
    state::Credential,
};

const PING_EVERY: Duration = Duration::from_secs(15);
/// Sooner, since people are told whether an agent is present.
const PING_SESSIONS_EVERY: Duration = Duration::from_secs(4);
const PINGS_UNANSWERED: u32 = 3;
/// For last replies to be made, and again for them to be sent.
const FAREWELL: Duration = Duration::from_secs(1);

/// Why the broker ends a connection.
enum Ending {
    PeerLeft,
    Stopping,
    Refused(ErrorCode, String, CloseCode),
}

/// `already_read` is what came in with a WebSocket's handshake, and `via` says where from.
pub(crate) fn spawn(
    broker: &Arc<Broker>,
    socket: Socket,
    already_read: Vec<u8>,
    credential: Credential,
    via: String,
) {
    let outbox = Arc::new(Outbox::new(socket));
    let caller = Caller::new(credential.grant, via);
    let (shared, revoked) = (broker.clone(), credential.revoked);
    broker.connections.spawn(async move {
        let talk = async {
            let mut conversation = Conversation::new(&shared, &outbox, caller);
            let mut inbox = Inbox::new(&outbox, already_read).await;
            let ending = tokio::select! {
                biased;
                () = revoked.cancelled() => Ending::Refused(ErrorCode::Forbidden, "the token was revoked".into(), CloseCode::Policy),
                () = shared.stopping.cancelled() => Ending::Stopping,
                ending = listen(&mut inbox, &mut conversation, &outbox) => ending,
            };
            // Boxed, so that an idle connection does not carry the room for it.
            Box::pin(close(&shared, conversation, &outbox, ending)).await;
        };
        tokio::select! {
            biased;
            _ = outbox.flush() => {}
            () = talk => {}
        }
    });
}

async fn listen(inbox: &mut Inbox, conversation: &mut Conversation, outbox: &Outbox) -> Ending {
    let hello_by = Instant::now() + limits::HELLO_WITHIN;
    let timer = sleep_until(Instant::now() + PING_SESSIONS_EVERY);
    tokio::pin!(timer);
    let (mut unanswered, mut input_ended) = (0, false);
    loop {
        let next = async {
            outbox.room_for_replies().await;
            inbox.next().await
        };
        let received = tokio::select! {
            received = next, if !input_ended => received,
            () = conversation.settled(), if input_ended => return Ending::PeerLeft,
            () = &mut timer => {
                let wait = match conversation.greeted() {
                    None if Instant::now() >= hello_by => {
                        let msg = format!("no `hello` came within {} s", limits::HELLO_WITHIN.as_secs());
                        return Ending::Refused(ErrorCode::HelloRequired, msg, CloseCode::Policy);
                    }
                    None => PING_SESSIONS_EVERY.min(hello_by - Instant::now()),
                    Some(Greeted::User) => PING_EVERY,
                    Some(Greeted::Session(_)) => PING_SESSIONS_EVERY,
                };
                // A transcript's reader may be any distance behind, and so may its pongs.
                let is_silent = unanswered >= PINGS_UNANSWERED && !conversation.follows_a_transcript();
                if is_silent || (input_ended && !outbox.socket.has_reader()) {
                    return Ending::PeerLeft;
                }
                if outbox.socket.is_websocket() && conversation.greeted().is_some() {
                    outbox.offer(&Frame::new(OpCode::Control(Control::Ping), &[]), Flush::Now);
                    unanswered += 1;
                } else if conversation.has_heartbeat() {
                    unanswered += 1;
                }
                timer.as_mut().reset(Instant::now() + wait);
                continue;
            }
        };
        unanswered = 0;
        match received {
            Received::Message(lines) => Box::pin(conversation.receive(&lines)).await,
            Received::SignOfLife => {}
            Received::Oversize { can_go_on } => {
                let msg = format!("the message is over the limit of {} MiB", limits::MESSAGE_BYTES >> 20);
                if !can_go_on {
                    return Ending::Refused(ErrorCode::BadRequest, msg, CloseCode::Size);
                }
                outbox.push(&Frame::text(&frame::failure(None, &ErrorCode::BadRequest.because(msg))));
            }
            Received::EndOfInput if outbox.socket.has_reader() => input_ended = true,
            Received::EndOfInput | Received::Closed => return Ending::PeerLeft,
        }
    }
}

async fn close(broker: &Broker, conversation: Conversation, outbox: &Arc<Outbox>, ending: Ending) {
    let is_websocket = outbox.socket.is_websocket();
    let farewell = match ending {
        Ending::PeerLeft => None,
        Ending::Stopping => {
            let _ = timeout(FAREWELL, conversation.answered()).await;
            Some((frame::restarting(&broker.instance), CloseCode::Restart))
        }
        Ending::Refused(code, msg, close_code) => {
            Some((frame::failure(None, &code.because(msg)), close_code))
        }
    };
    drop(conversation);
    let awaits_close = farewell.is_some() && is_websocket;
    outbox.seal(farewell.into_iter().flat_map(|(line, code)| {
        let close =
            is_websocket.then(|| Frame::new(OpCode::Control(Control::Close), &u16::from(code).to_be_bytes()));
        [Frame::text(&line)].into_iter().chain(close)
    }));
    let _ = timeout(FAREWELL, async {
        outbox.emptied().await;
        if awaits_close {
            // Closing with input unread would reset the connection, and the farewell could be lost.
            outbox.socket.shut_down();
            let _ = tokio::io::copy(&mut Wire(outbox.clone()), &mut tokio::io::sink()).await;
        }
    })
    .await;
}
