//! Serves the built dashboard, which is embedded in the binary. It holds no data: the page gets
//! that over the WebSocket, with a token, like any other client.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use hyper::{Method, Request, Response, StatusCode, body::Incoming, header};

use super::{Reply, refuse};

/// Nothing is fetched from, or sent to, any other host.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    font-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'";
/// A workspace's own HTML runs in here, with no origin and no network.
const FRAME_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' data:; \
    style-src 'unsafe-inline' data:; img-src data:; font-src data:; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'self'";

#[derive(rust_embed::Embed)]
#[folder = "page/"]
struct Files;

pub(super) async fn respond(request: Request<Incoming>) -> Reply {
    if ![Method::GET, Method::HEAD].contains(request.method()) {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served here.\n");
    }
    let name = match request.uri().path().trim_start_matches('/') {
        "" => "index.html".to_owned(),
        name => name.to_owned(),
    };
    let accepted = request.headers().get(header::ACCEPT_ENCODING).and_then(|list| list.to_str().ok());
    let compress = accepted.is_some_and(|list| list.contains("gzip"));
    let reply = tokio::task::spawn_blocking(move || file(&name, compress)).await.ok().flatten();
    reply.unwrap_or_else(|| refuse(StatusCode::NOT_FOUND, "There is nothing here. The dashboard is at /.\n"))
}

fn file(name: &str, compress: bool) -> Option<Reply> {
    let file = Files::get(name)?;
    // Vite puts a hash of the contents in these names.
    let caching = if name.starts_with("assets/") { "max-age=31536000, immutable" } else { "no-cache" };
    let reply = Response::builder()
        .header(header::CONTENT_TYPE, file.metadata.mimetype())
        .header(
            header::CONTENT_SECURITY_POLICY,
            if name == "frame.html" { FRAME_POLICY } else { PAGE_POLICY },
        )
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        // No policy covers the lookups that a browser makes ahead of time for a page's links.
        .header(header::X_DNS_PREFETCH_CONTROL, "off")
        .header(header::REFERRER_POLICY, "no-referrer")
        .header(header::CACHE_CONTROL, caching)
        .header(header::VARY, "Accept-Encoding");
    if !compress {
        return reply.body(file.data.into_owned().into()).ok();
    }
    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&file.data).ok()?;
    reply.header(header::CONTENT_ENCODING, "gzip").body(gzip.finish().ok()?.into()).ok()
}
