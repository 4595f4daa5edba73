//! `POST /sign-in`: the dashboard trades the code from `ccmsg open` for the owner's token.

use std::time::Instant;

use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{CACHE_CONTROL, HeaderValue},
};

use super::{
    Door, Reply, refuse,
    upgrade::{bearer, is_origin_allowed},
};

pub(super) fn respond(door: &Door, request: &Request<Incoming>) -> Reply {
    if request.method() != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "Only POST is served here.\n");
    }
    if !is_origin_allowed(request.headers(), &door.allowed_origins) {
        return refuse(StatusCode::FORBIDDEN, "This Origin may not sign in. Name it with --allow-origin.\n");
    }
    let Some(token) = bearer(request.headers()).and_then(|code| door.codes.redeem(code, Instant::now()))
    else {
        return refuse(
            StatusCode::UNAUTHORIZED,
            "This link was already used, or has expired. Run `ccmsg open` again.\n",
        );
    };
    let mut reply = Reply::new(token.to_owned().into());
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}
