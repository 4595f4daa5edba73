//! The connection to NATS, which does the routing, reconnecting and clustering.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use async_nats::{Client, ConnectOptions, Event, connection::State};
use tokio::sync::{mpsc, watch};
use url::Url;

use super::{
    publisher::{Outgoing, Publisher, QUEUED_PIECES},
    seal::{MeshKey, Seal},
};

/// Messages that may wait to be sealed. Whoever finds it full waits, or leaves it to a later repeat.
const QUEUED_MESSAGES: usize = 256;

/// How to join a mesh.
#[derive(Clone)]
pub struct MeshConfig {
    /// One or more, separated by commas. A user and password, or a token, may stand before the host.
    pub urls: String,
    pub key: MeshKey,
    /// A `.creds` file, or one that holds an NKey seed.
    pub credentials: Option<PathBuf>,
    /// Certificates to trust in place of the system's.
    pub tls_ca: Option<PathBuf>,
    /// A client certificate and its key.
    pub tls_identity: Option<(PathBuf, PathBuf)>,
}

pub(super) struct Link {
    config: MeshConfig,
    pub(super) client: Client,
    pub(super) seal: Seal,
    pub(super) outgoing: mpsc::Sender<Outgoing>,
    /// Only the newest is worth sending.
    pub(super) beats: watch::Sender<Vec<u8>>,
}

impl Link {
    /// Succeeds while the server is down too, so that the broker's own sessions are always served.
    pub(super) async fn open(config: MeshConfig) -> anyhow::Result<(Self, mpsc::UnboundedReceiver<Event>)> {
        let (report, events) = mpsc::unbounded_channel();
        let (urls, options) = options(&config).await?;
        let client = options
            .name("ccmsg")
            .no_echo()
            .client_capacity(QUEUED_PIECES)
            .ping_interval(Duration::from_secs(3))
            .retry_on_initial_connect()
            .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.min(20) as u64))
            .event_callback(move |event| {
                let _ = report.send(event);
                async {}
            })
            .connect(urls)
            .await
            .context("cannot use --nats")?;
        let (seal, (outgoing, queue)) = (Seal::new(&config.key)?, mpsc::channel(QUEUED_MESSAGES));
        let (beats, newest_beat) = watch::channel(Vec::new());
        tokio::spawn(Publisher::new(&client, &seal).run(queue, newest_beat));
        Ok((Self { config, client, seal, outgoing, beats }, events))
    }

    /// Logs why connecting fails. The client's own retries report only the kind of error.
    pub(super) fn diagnose(&self) {
        let config = self.config.clone();
        tokio::spawn(async move {
            let Ok((urls, options)) = options(&config).await else { return };
            if let Err(error) = options.connect(&urls).await {
                tracing::warn!(
                    "cannot connect to {} ({}); trying again",
                    urls.join(", "),
                    error.to_string().escape_debug()
                );
            }
        });
    }

    pub(super) fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// Where NATS reports that a message to some run had no listener.
    pub(super) fn bounces(&self) -> String {
        format!("{}.*", self.seal.subject(Some(self.seal.run)))
    }
}

/// The URLs without their secrets, so that no log can hold one.
async fn options(config: &MeshConfig) -> anyhow::Result<(Vec<String>, ConnectOptions)> {
    let (mut urls, mut options) = (Vec::new(), ConnectOptions::new());
    for text in config.urls.split(',').map(str::trim) {
        let mut url =
            Url::parse(&if text.contains("://") { text.to_owned() } else { format!("nats://{text}") })
                .context("--nats must be like nats://host:4222")?;
        let decoded =
            |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into_owned();
        options = match (url.username(), url.password()) {
            ("", _) => options,
            (token, None) => options.token(decoded(token)),
            (user, Some(password)) => options.user_and_password(decoded(user), decoded(password)),
        };
        let _ = (url.set_username(""), url.set_password(None));
        urls.push(url.into());
    }
    if let Some(path) = &config.credentials {
        let unusable = || format!("cannot use {} as NATS credentials", path.display());
        let text = tokio::fs::read_to_string(path).await.with_context(unusable)?;
        options = match text.trim_start_matches('\u{feff}').trim() {
            seed if seed.starts_with("SU") => options.nkey(seed.to_owned()),
            // The parser needs the last line ended.
            credentials => options.credentials(&format!("{credentials}\n")).with_context(unusable)?,
        };
    }
    for path in config
        .tls_ca
        .iter()
        .chain(config.tls_identity.iter().flat_map(|(certificate, key)| [certificate, key]))
    {
        tokio::fs::File::open(path).await.with_context(|| format!("cannot read {}", path.display()))?;
    }
    if let Some(ca) = config.tls_ca.clone() {
        options = options.add_root_certificates(ca).require_tls(true);
    }
    if let Some((certificate, key)) = config.tls_identity.clone() {
        options = options.add_client_certificate(certificate, key).require_tls(true);
    }
    Ok((urls, options))
}
