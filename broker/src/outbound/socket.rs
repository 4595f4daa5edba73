//! A client's socket, of any kind, usable from any thread without waiting.

use std::{
    io::{self, IoSlice},
    os::fd::{AsFd, BorrowedFd},
    task::{Context, Poll},
};

use tokio::net::{TcpStream, UnixStream};
use tokio_util::sync::DropGuard;

pub(crate) enum Socket {
    /// Carries WebSocket frames.
    Tcp(TcpStream),
    /// Carries WebSocket frames to a task that encrypts them, and that is told when this is dropped.
    Tls { stream: UnixStream, _ended: DropGuard },
    /// Carries plain lines.
    Unix(UnixStream),
}

macro_rules! on_stream {
    ($socket:expr, $stream:ident => $use:expr) => {
        match $socket {
            Socket::Tcp($stream) => $use,
            Socket::Tls { stream: $stream, .. } | Socket::Unix($stream) => $use,
        }
    };
}

impl Socket {
    pub(crate) fn is_websocket(&self) -> bool {
        !matches!(self, Self::Unix(_))
    }

    pub(crate) fn poll_read_ready(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_stream!(self, stream => stream.poll_read_ready(context))
    }

    pub(crate) fn poll_write_ready(&self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_stream!(self, stream => stream.poll_write_ready(context))
    }

    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        on_stream!(self, stream => stream.try_read(buffer))
    }

    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<usize> {
        on_stream!(self, stream => stream.try_write(bytes))
    }

    pub(crate) fn try_write_vectored(&self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        on_stream!(self, stream => stream.try_write_vectored(slices))
    }

    /// Tells a peer that only stopped sending from one that left.
    pub(crate) fn has_reader(&self) -> bool {
        rustix::io::write(self.descriptor(), &[]) != Err(rustix::io::Errno::PIPE)
    }

    /// Tells the peer that nothing more is coming.
    pub(crate) fn shut_down(&self) {
        let _ = rustix::net::shutdown(self.descriptor(), rustix::net::Shutdown::Write);
    }

    fn descriptor(&self) -> BorrowedFd<'_> {
        on_stream!(self, stream => stream.as_fd())
    }
}
