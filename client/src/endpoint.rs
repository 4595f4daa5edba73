//! Finding a broker, and opening a stream of lines to it.

use std::{
    env, fmt, io,
    path::{Path, PathBuf},
    pin::Pin,
};

use ccmsg_protocol::state_files::{ENDPOINT, SOCKET, TOKEN};
use etcetera::BaseStrategy;
use futures_util::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, future};
use tokio::net::UnixStream;
use tokio_tungstenite::tungstenite::{
    self, Message,
    client::IntoClientRequest,
    http::{StatusCode, header::AUTHORIZATION},
    protocol::WebSocketConfig,
};
use tokio_util::codec::{Framed, LinesCodec};

use crate::Error;

/// Where a broker is.
#[derive(Clone)]
pub enum Endpoint {
    /// On this machine, found through its state folder.
    StateDir(PathBuf),
    /// Found the same way, but entered with a token, such as an agent's.
    StateDirWithToken(PathBuf, String),
    /// Anywhere, with a token.
    Url {
        /// Such as `ws://127.0.0.1:8642/ws`.
        url: String,
        /// The owner's token or an agent's.
        token: String,
    },
}

/// `$CCMSG_STATE_DIR`, or else `ccmsg` in the XDG state folder.
pub fn default_state_dir() -> io::Result<PathBuf> {
    if let Some(named) = env::var_os("CCMSG_STATE_DIR").filter(|named| !named.is_empty()) {
        return Ok(named.into());
    }
    let folders = etcetera::base_strategy::Xdg::new().map_err(io::Error::other)?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("ccmsg"))
}

/// Lines in both directions. An empty one is only a sign of life.
pub(crate) struct Link {
    pub(crate) sink: Pin<Box<dyn Sink<String, Error = io::Error> + Send>>,
    pub(crate) lines: Pin<Box<dyn Stream<Item = io::Result<String>> + Send>>,
}

impl Endpoint {
    /// The WebSocket's URL and a token for it, read afresh since a restart may change the port.
    pub fn url_and_token(&self) -> io::Result<(String, String)> {
        let line = |path: &Path| Ok::<_, io::Error>(std::fs::read_to_string(path)?.trim().to_owned());
        match self {
            Self::StateDir(folder) => Ok((line(&folder.join(ENDPOINT))?, line(&folder.join(TOKEN))?)),
            Self::StateDirWithToken(folder, token) => Ok((line(&folder.join(ENDPOINT))?, token.clone())),
            Self::Url { url, token } => Ok((url.clone(), token.clone())),
        }
    }

    pub(crate) async fn open(&self) -> Result<Link, Error> {
        let unreachable = |cause: &dyn fmt::Display| Error::Unreachable(format!("{self} ({cause})"));
        if let Self::StateDir(folder) | Self::StateDirWithToken(folder, _) = self {
            match UnixStream::connect(folder.join(SOCKET)).await {
                Ok(_) if matches!(self, Self::StateDirWithToken(..)) => {}
                Ok(stream) => {
                    let (sink, lines) = Framed::new(stream, LinesCodec::new()).split::<String>();
                    let (sink, lines) =
                        (sink.sink_map_err(io::Error::other), lines.map_err(io::Error::other));
                    return Ok(Link { sink: Box::pin(sink), lines: Box::pin(lines) });
                }
                // The path is too long for a socket. In any other case the broker is gone, and its
                // old port may belong to a stranger who must not be handed the token.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                Err(error) => return Err(unreachable(&error.kind())),
            }
        }
        let (url, token) = self.url_and_token().map_err(|error| unreachable(&error.kind()))?;
        let mut request = url.into_client_request().map_err(|error| unreachable(&error))?;
        request
            .headers_mut()
            .insert(AUTHORIZATION, format!("Bearer {token}").parse().map_err(|_| Error::Unauthorized)?);
        let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        let (socket, _) = tokio_tungstenite::connect_async_with_config(request, Some(config), true)
            .await
            .map_err(|error| match error {
                tungstenite::Error::Http(reply) if reply.status() == StatusCode::UNAUTHORIZED => {
                    Error::Unauthorized
                }
                other => unreachable(&other),
            })?;
        let (sink, messages) = socket.split();
        let sink =
            sink.sink_map_err(io::Error::other).with(|line: String| future::ready(Ok(Message::text(line))));
        let lines = messages.map_err(io::Error::other).map_ok(|message| match message {
            Message::Text(line) => line.as_str().to_owned(),
            _ => String::new(),
        });
        Ok(Link { sink: Box::pin(sink), lines: Box::pin(lines) })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StateDir(folder) | Self::StateDirWithToken(folder, _) => {
                folder.join(SOCKET).display().fmt(f)
            }
            Self::Url { url, .. } => f.write_str(url),
        }
    }
}
