//! One push as a request (RFC 8030), encrypted for its browser (RFC 8291).

use std::{io, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64URL};
use ccmsg_protocol::{Alert, ErrorCode, WireError, frame};
use hyper::{
    Request, Uri,
    header::{AUTHORIZATION, HOST, HeaderValue},
};
use url::{Position, Url};
use web_push_native::{Auth, WebPushBuilder, p256::PublicKey};

/// The most that a service has to take.
const BODY_BYTES: u32 = 4096;
/// Where the encrypted body states its record size.
const RECORD_SIZE: std::ops::Range<usize> = 16..20;

#[derive(Clone)]
pub(super) struct Message {
    pub(super) alert: Alert,
    /// Whether it is worth waking a phone that saves power.
    pub(super) is_urgent: bool,
}

/// What a browser decrypts with.
pub(super) struct Keys {
    public: PublicKey,
    auth: Auth,
}

impl Keys {
    pub(super) fn parse(p256dh: &str, auth: &str) -> Result<Self, WireError> {
        let decode = |text: &str| BASE64URL.decode(text.trim_end_matches('=')).ok();
        let public = decode(p256dh).and_then(|bytes| PublicKey::from_sec1_bytes(&bytes).ok());
        let auth = decode(auth).and_then(|bytes| <[u8; 16]>::try_from(bytes).ok());
        match (public, auth) {
            (Some(public), Some(auth)) => Ok(Self { public, auth: auth.into() }),
            (None, _) => {
                Err(ErrorCode::InvalidArgs.because("`p256dh` must be a P-256 public key in base64url"))
            }
            (_, None) => Err(ErrorCode::InvalidArgs.because("`auth` must be 16 bytes in base64url")),
        }
    }
}

impl Message {
    /// How long the service keeps it for a phone that is out of reach.
    pub(super) fn lifetime(&self) -> Duration {
        Duration::from_secs(if self.is_urgent { 12 * 3600 } else { 3600 })
    }

    /// For a service that takes less than it has to.
    pub(super) fn shortened(self) -> Self {
        let alert = Alert { body: String::new(), ..self.alert };
        Self { alert, ..self }
    }

    pub(super) fn request(
        &self,
        endpoint: &Url,
        keys: Keys,
        authorization: &str,
    ) -> io::Result<Request<Vec<u8>>> {
        let path: Uri =
            endpoint[Position::BeforePath..Position::AfterQuery].parse().map_err(io::Error::other)?;
        let builder = WebPushBuilder::new(path, keys.public, keys.auth).with_valid_duration(self.lifetime());
        let mut request = builder.build(frame::encode(&self.alert)).map_err(io::Error::other)?;
        // The library states the record's exact size, and RFC 8291 asks for a greater one.
        request.body_mut()[RECORD_SIZE].copy_from_slice(&BODY_BYTES.to_be_bytes());

        let value = |text: &str| HeaderValue::from_str(text).map_err(io::Error::other);
        let headers = request.headers_mut();
        headers.insert(HOST, value(&endpoint[Position::BeforeHost..Position::AfterPort])?);
        headers.insert(AUTHORIZATION, value(authorization)?);
        headers.insert("urgency", value(if self.is_urgent { "high" } else { "normal" })?);
        // A service that still holds an earlier alert of this session drops it.
        headers.insert("topic", value(&self.alert.tag)?);
        Ok(request)
    }
}
