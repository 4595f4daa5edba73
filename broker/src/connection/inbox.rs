//! The reading side of a connection: messages, from either transport.

use std::{
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use ccmsg_protocol::limits::MESSAGE_BYTES;
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};

use super::Outbox;

/// Every idle connection pays for this, and nearly every request fits.
const READ_BUFFER: usize = 512;

pub(super) enum Inbox {
    WebSocket(WebSocketStream<Wire>),
    Lines { lines: FramedRead<Wire, AnyDelimiterCodec>, skipping: bool },
}

pub(super) enum Received {
    /// Any number of lines.
    Message(Bytes),
    /// A ping or a pong.
    SignOfLife,
    Oversize {
        can_go_on: bool,
    },
    /// The peer sends no more, but may still be reading.
    EndOfInput,
    Closed,
}

impl Inbox {
    /// `already_read` is what came in with the handshake.
    pub(super) async fn new(outbox: &Arc<Outbox>, already_read: Vec<u8>) -> Self {
        let wire = Wire(outbox.clone());
        if !outbox.socket.is_websocket() {
            let codec = AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), MESSAGE_BYTES);
            return Self::Lines {
                lines: FramedRead::with_capacity(wire, codec, READ_BUFFER),
                skipping: false,
            };
        }
        // A message somewhat over the limit is still read, so that refusing it keeps the connection.
        let most = Some(2 * MESSAGE_BYTES);
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .write_buffer_size(0)
            .max_message_size(most)
            .max_frame_size(most);
        Self::WebSocket(
            WebSocketStream::from_partially_read(wire, already_read, Role::Server, Some(config)).await,
        )
    }

    /// Loses nothing if it is dropped unfinished.
    pub(super) async fn next(&mut self) -> Received {
        match self {
            Self::WebSocket(socket) => match socket.next().await {
                Some(Ok(message)) if message.len() > MESSAGE_BYTES => Received::Oversize { can_go_on: true },
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => {
                    Received::Message(message.into_data())
                }
                // After a close frame, the next read sends the answer to it and ends.
                Some(Ok(_)) => Received::SignOfLife,
                Some(Err(Error::Capacity(_))) => Received::Oversize { can_go_on: false },
                Some(Err(_)) | None => Received::Closed,
            },
            Self::Lines { lines, skipping } => match lines.next().await {
                Some(Ok(line)) => Received::Message(line),
                Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                    *skipping = true;
                    Received::Oversize { can_go_on: true }
                }
                // The stream pauses once after an error, and then goes on.
                None if std::mem::take(skipping) => Received::SignOfLife,
                None => Received::EndOfInput,
                Some(Err(_)) => Received::Closed,
            },
        }
    }
}

/// The socket as a stream. What is written, such as a pong, joins the outbox, so that it can never
/// land inside a frame that is half sent.
pub(super) struct Wire(pub(super) Arc<Outbox>);

impl AsyncRead for Wire {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            ready!(self.0.socket.poll_read_ready(context))?;
            match self.0.socket.try_read(buffer.initialize_unfilled_to(buffer.remaining().min(64 << 10))) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return Poll::Ready(read.map(|len| buffer.advance(len))),
            }
        }
    }
}

impl AsyncWrite for Wire {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.push_bytes(Bytes::copy_from_slice(bytes));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
