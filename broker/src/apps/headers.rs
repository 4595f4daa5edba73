//! Makes each side see its own address, so that an app works behind the proxy as it does directly.

use hyper::{
    HeaderMap,
    header::{self, HeaderName, HeaderValue},
};

/// They describe one connection, not the message.
const HOP_BY_HOP: [&str; 6] =
    ["connection", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

pub(super) fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// `proxy` and `server` are `host:port`. Another site's `Origin` is left for the server to judge.
pub(super) fn towards_server(headers: &mut HeaderMap, proxy: &str, server: &str) {
    remove_hop_by_hop(headers);
    rewrite(headers, header::HOST, |_| server.to_owned());
    for name in [header::ORIGIN, header::REFERER] {
        rewrite(headers, name, |address| moved(address, proxy, server));
    }
    if text(headers, header::ACCEPT).contains("text/html") {
        // The picker goes into the text, and a copy in the browser's cache may name another broker.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(header::IF_NONE_MATCH);
        headers.remove(header::IF_MODIFIED_SINCE);
    }
}

pub(super) fn towards_browser(headers: &mut HeaderMap, proxy: &str, server_port: u16) {
    remove_hop_by_hop(headers);
    for host in super::LOOPBACK_HOSTS {
        rewrite(headers, header::LOCATION, |address| moved(address, &format!("{host}:{server_port}"), proxy));
    }
    rewrite(headers, header::SET_COOKIE, |cookie| without_part(cookie, 1, "domain="));
}

/// Lets the editor frame a page, and no other site. Returns the nonce that its policy asks of scripts.
pub(super) fn allow_only_editor(headers: &mut HeaderMap, editors: &str) -> Option<String> {
    headers.remove(header::X_FRAME_OPTIONS);
    rewrite(headers, header::CONTENT_SECURITY_POLICY, |policy| without_part(policy, 0, "frame-ancestors"));
    let nonce = script_nonce(text(headers, header::CONTENT_SECURITY_POLICY));
    // A policy cannot name an IPv6 address.
    let named: Vec<&str> = editors.split(' ').filter(|origin| !origin.contains('[')).collect();
    if let Ok(policy) = format!("frame-ancestors 'self' {}", named.join(" ")).parse() {
        headers.append(header::CONTENT_SECURITY_POLICY, policy);
    }
    nonce
}

fn script_nonce(policy: &str) -> Option<String> {
    let directive = |name: &str| policy.split(';').find(|directive| directive.trim_start().starts_with(name));
    let sources = directive("script-src").or_else(|| directive("default-src"))?;
    let (nonce, _) = sources.split_once("'nonce-")?.1.split_once('\'')?;
    nonce.chars().all(|c| c.is_ascii_alphanumeric() || "+/=-_".contains(c)).then(|| nonce.to_owned())
}

/// An upgrade is the exception: it concerns both connections.
fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let protocol = headers.get(header::UPGRADE).cloned();
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    if let Some(protocol) = protocol {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}

fn moved(address: &str, from: &str, to: &str) -> String {
    match address.strip_prefix("http://").and_then(|rest| rest.strip_prefix(from)) {
        Some(rest) if rest.is_empty() || rest.starts_with(['/', '?', '#']) => format!("http://{to}{rest}"),
        _ => address.to_owned(),
    }
}

/// Drops the parts between semicolons that begin with `start`, but none of the first `kept`.
fn without_part(value: &str, kept: usize, start: &str) -> String {
    let is_wanted =
        |(index, part): &(usize, &str)| *index < kept || !part.trim().to_ascii_lowercase().starts_with(start);
    let parts: Vec<&str> = value.split(';').enumerate().filter(is_wanted).map(|(_, part)| part).collect();
    parts.join(";")
}

/// Changes every value of a header. One that is not text stays as it is.
fn rewrite(headers: &mut HeaderMap, name: HeaderName, change: impl Fn(&str) -> String) {
    let header::Entry::Occupied(mut values) = headers.entry(name) else { return };
    for value in values.iter_mut() {
        if let Some(changed) = value.to_str().ok().and_then(|text| change(text).parse().ok()) {
            *value = changed;
        }
    }
}
