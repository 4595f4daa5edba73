//! `POST /sign-in`: the dashboard trades a code from `ccmsg open` or `ccmsg pair` for a token.

use std::{net::SocketAddr, time::Instant};

use ccmsg_protocol::WireError;
use hyper::{
    Method, Request, StatusCode,
    body::Incoming,
    header::{CACHE_CONTROL, HeaderValue, RETRY_AFTER},
};

use super::{
    Door, Reply, refuse,
    upgrade::{bearer, is_origin_allowed},
};
use crate::{
    budget::{self, Upkeep},
    state::{Offer, Rejection},
};

pub(super) async fn respond(door: &Door, request: Request<Incoming>, peer: SocketAddr) -> Reply {
    if request.method() != Method::POST {
        return refuse(StatusCode::METHOD_NOT_ALLOWED, "Only POST is served here.\n");
    }
    if !is_origin_allowed(request.headers(), &door.allowed_origins) {
        return refuse(StatusCode::FORBIDDEN, "This Origin may not sign in. Name it with --public-url.\n");
    }
    let code = bearer(request.headers()).unwrap_or_default();
    let token = match door.local.codes.redeem(code, Instant::now()) {
        Ok(Offer::OwnerToken) => Ok(door.local.folder.owner_token.clone()),
        Ok(Offer::Device { name, view_only }) => add_device(door, name, view_only, peer).await,
        Err(rejection) => return reject(rejection),
    };
    let mut reply = match token {
        Ok(token) => Reply::new(token.into()),
        Err(error) => refuse(StatusCode::INTERNAL_SERVER_ERROR, format!("Pairing failed: {}.\n", error.msg)),
    };
    reply.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    reply
}

async fn add_device(
    door: &Door,
    name: String,
    view_only: bool,
    peer: SocketAddr,
) -> Result<String, WireError> {
    let local = door.local.clone();
    budget::run_upkeep(Upkeep::Page, move |_| {
        let summary = format!("pairing {name}");
        let token = local.devices.add(name, view_only);
        local.audit.record(&format!("HTTP from {peer}"), "sign-in", None, &summary, token.as_ref().err());
        token
    })
    .await
}

fn reject(rejection: Rejection) -> Reply {
    let Rejection::TooManyWrong { retry_after } = rejection else {
        return refuse(
            StatusCode::UNAUTHORIZED,
            "This code is wrong, was already used, or has expired. Run `ccmsg open` or `ccmsg pair` again.\n",
        );
    };
    let seconds = retry_after.as_secs_f64().ceil() as u64;
    let reason =
        format!("Too many wrong codes were tried. Scan a new QR code, or try again in {seconds} s.\n");
    let mut reply = refuse(StatusCode::TOO_MANY_REQUESTS, reason);
    reply.headers_mut().insert(RETRY_AFTER, seconds.into());
    reply
}
