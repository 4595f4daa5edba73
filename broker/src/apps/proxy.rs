//! One app's listener. Each connection of the browser has one of its own to the dev server.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use bytes::Bytes;
use ccmsg_protocol::limits::HELLO_WITHIN;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Frame, Incoming},
    client::conn::http1::{SendRequest, handshake},
    header::{self, HeaderValue},
    server::conn::http1,
    service::service_fn,
    upgrade::{self, OnUpgrade},
};
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::{LOOPBACK_HOSTS, dev_server::DevServer, headers, inject::Injector};
use crate::built_page::Files;

const PICKER_PATH: &str = "/__ccmsg/picker.js";

type Reply = Response<UnsyncBoxBody<Bytes, io::Error>>;
/// The idle connection to the dev server, between two requests.
type Idle = Mutex<Option<SendRequest<Incoming>>>;

pub(super) struct Proxy {
    pub(super) server: DevServer,
    pub(super) port: u16,
    /// The dashboard's origins, between spaces. The picker obeys no other.
    pub(super) editors: String,
    pub(super) stop: CancellationToken,
}

impl Proxy {
    pub(super) fn run(self, listener: TcpListener) -> impl Future<Output = ()> {
        self.server.own_ports.0.lock().insert(self.port);
        let proxy = Arc::new(self);
        async move {
            while let Some(accepted) = proxy.stop.run_until_cancelled(listener.accept()).await {
                match accepted {
                    Ok((stream, _)) => proxy.spawn(proxy.clone().serve(stream)),
                    // Out of descriptors, most likely. Connections wait in the backlog.
                    Err(_) => tokio::time::sleep(Duration::from_millis(250)).await,
                }
            }
            proxy.server.own_ports.0.lock().remove(&proxy.port);
        }
    }

    /// The task ends with the proxy. A connection's failure concerns nobody else.
    fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    async fn serve(self: Arc<Self>, stream: TcpStream) -> hyper::Result<()> {
        let _ = stream.set_nodelay(true);
        let idle = Arc::new(Idle::default());
        let service = service_fn(move |request| {
            let proxy = self.clone();
            let idle = idle.clone();
            async move { Ok::<_, Infallible>(proxy.respond(&idle, request).await) }
        });
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HELLO_WITHIN).auto_date_header(false);
        http.serve_connection(TokioIo::new(stream), service).with_upgrades().await
    }

    async fn respond(&self, idle: &Idle, request: Request<Incoming>) -> Reply {
        // Another name may be a site's own, pointed at this machine so that its scripts can read the app.
        let host = headers::text(request.headers(), header::HOST).to_ascii_lowercase();
        let is_ours = LOOPBACK_HOSTS.iter().any(|name| host == format!("{name}:{}", self.port));
        if !is_ours || request.uri().authority().is_some() {
            return own_reply(StatusCode::FORBIDDEN, "text/plain", "This proxy answers only to localhost.\n");
        }
        if request.uri().path() == PICKER_PATH {
            let script = Files::get("picker.js").map(|file| file.data.into_owned()).unwrap_or_default();
            return own_reply(StatusCode::OK, "text/javascript", script);
        }
        match self.forward(idle, request, &host).await {
            Ok(reply) => reply,
            Err(error) => {
                own_reply(StatusCode::BAD_GATEWAY, "text/html; charset=utf-8", self.down_page(&error))
            }
        }
    }

    async fn forward(&self, idle: &Idle, mut request: Request<Incoming>, host: &str) -> io::Result<Reply> {
        let browser_side = request.headers().contains_key(header::UPGRADE).then(|| upgrade::on(&mut request));
        // What a script fetches is data, even if it is HTML.
        let may_be_page =
            request.method() != Method::HEAD && headers::text(request.headers(), "sec-fetch-dest") != "empty";
        headers::towards_server(request.headers_mut(), host, &self.server.authority);

        let mut reply = self.send(idle, request).await?;
        headers::towards_browser(reply.headers_mut(), host, self.server.port);
        if let Some(browser_side) = browser_side.filter(|_| reply.status() == StatusCode::SWITCHING_PROTOCOLS)
        {
            self.spawn(join(browser_side, upgrade::on(&mut reply)));
        }
        if may_be_page && is_page(&reply) {
            return Ok(self.with_picker(reply));
        }
        Ok(reply.map(|body| body.map_err(io::Error::other).boxed_unsync()))
    }

    async fn send(&self, idle: &Idle, mut request: Request<Incoming>) -> io::Result<Response<Incoming>> {
        let kept = idle.lock().take();
        if let Some(mut connection) = kept
            && connection.ready().await.is_ok()
        {
            match connection.try_send_request(request).await {
                Ok(reply) => {
                    *idle.lock() = Some(connection);
                    return Ok(reply);
                }
                // The server had closed it. A request that never left may go again.
                Err(mut failure) => match failure.take_message() {
                    Some(unsent) => request = unsent,
                    None => return Err(io::Error::other(failure.into_error())),
                },
            }
        }
        let stream = TokioIo::new(self.server.connect().await?);
        let (mut connection, driver) = handshake(stream).await.map_err(io::Error::other)?;
        self.spawn(driver.with_upgrades());
        let reply = connection.send_request(request).await.map_err(io::Error::other)?;
        *idle.lock() = Some(connection);
        Ok(reply)
    }

    fn with_picker(&self, reply: Response<Incoming>) -> Reply {
        let (mut head, body) = reply.into_parts();
        let nonce = headers::allow_only_editor(&mut head.headers, &self.editors);
        let nonce = nonce.map(|nonce| format!(" nonce=\"{nonce}\"")).unwrap_or_default();
        let script =
            format!("<script async src=\"{PICKER_PATH}\" data-editors=\"{}\"{nonce}></script>", self.editors);
        let is_gzipped = head.headers.remove(header::CONTENT_ENCODING).is_some_and(|coding| coding == "gzip");
        head.headers.remove(header::CONTENT_LENGTH);

        let mut injector = Injector::new(script, is_gzipped);
        let pieces =
            body.into_data_stream().map_err(io::Error::other).map_ok(Some).chain(stream::iter([Ok(None)]));
        let frames = pieces.map(move |piece| injector.pass(piece?).map(Frame::data));
        Response::from_parts(head, StreamBody::new(frames).boxed_unsync())
    }

    fn down_page(&self, error: &io::Error) -> String {
        format!(
            "<!doctype html><meta http-equiv=\"refresh\" content=\"2\"><title>No app</title>\
             <body style=\"font: 16px system-ui; margin: 15vh 10vw\"><h1>The dev server does not answer</h1>\
             <p>ccmsg cannot reach http://{}: {error}.<p>Start it, and the app appears here by itself.\n",
            self.server.authority
        )
    }
}

fn is_page(reply: &Response<Incoming>) -> bool {
    let is_whole = !matches!(reply.status().as_u16(), 100..200 | 204 | 206 | 304);
    let is_readable =
        matches!(headers::text(reply.headers(), header::CONTENT_ENCODING), "" | "identity" | "gzip");
    let media_type = headers::text(reply.headers(), header::CONTENT_TYPE).to_ascii_lowercase();
    is_whole && is_readable && media_type.starts_with("text/html")
}

/// Passes a WebSocket's bytes both ways, such as those of hot reload.
async fn join(browser: OnUpgrade, server: OnUpgrade) -> io::Result<()> {
    let (browser, server) = tokio::try_join!(browser, server).map_err(io::Error::other)?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(browser), &mut TokioIo::new(server)).await.map(drop)
}

fn own_reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}
