//! The two ways in: WebSocket over TCP, and lines over a Unix socket.

pub(crate) mod hook;
mod page;
mod sign_in;
mod upgrade;

use std::{convert::Infallible, io, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use ccmsg_protocol::limits::HELLO_WITHIN;
use http_body_util::Full;
use hyper::{
    Request, Response, StatusCode, body::Incoming, header, server::conn::http1, service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream, UnixListener};

use crate::{
    apps::Apps,
    connection::Connections,
    outbound::Socket,
    state::{Credential, SignInCodes, Tokens},
};

const HEADER_BYTES: usize = 64 << 10;

type Reply = Response<Full<Bytes>>;

/// What letting a client in over HTTP takes.
pub(crate) struct Door {
    pub(crate) connections: Arc<Connections>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) codes: Arc<SignInCodes>,
    pub(crate) apps: Arc<Apps>,
    pub(crate) allowed_origins: Vec<String>,
}

pub(crate) async fn accept_tcp(door: Arc<Door>, listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => drop(tokio::spawn(serve_http(door.clone(), stream, peer))),
            Err(error) => back_off(&error).await,
        }
    }
}

/// Whoever can enter the state folder is the owner, and needs no token.
pub(crate) async fn accept_unix(connections: Arc<Connections>, listener: Option<UnixListener>) {
    let Some(listener) = listener else { return };
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                let pid = stream.peer_cred().ok().and_then(|peer| peer.pid());
                let via = pid.map_or("local process".to_owned(), |pid| format!("local process {pid}"));
                connections.spawn(Socket::Unix(stream), Vec::new(), Credential::default(), via);
            }
            Err(error) => back_off(&error).await,
        }
    }
}

/// Out of descriptors, most likely. Connections wait in the backlog until some are free.
async fn back_off(error: &io::Error) {
    tracing::warn!("cannot accept a connection: {error}");
    tokio::time::sleep(Duration::from_millis(250)).await;
}

async fn serve_http(door: Arc<Door>, stream: TcpStream, peer: SocketAddr) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| route(door.clone(), request, peer));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HELLO_WITHIN).max_buf_size(HEADER_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

async fn route(door: Arc<Door>, request: Request<Incoming>, peer: SocketAddr) -> Result<Reply, Infallible> {
    Ok(match request.uri().path() {
        "/ws" => upgrade::respond(&door, request, peer),
        "/sign-in" => sign_in::respond(&door, &request),
        _ => page::respond(request, door.apps.origins()).await,
    })
}

fn refuse(status: StatusCode, reason: &'static str) -> Reply {
    let mut reply = Reply::new(reason.into());
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}
