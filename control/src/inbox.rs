//! A session's inbox: a Unix socket on which it takes messages from other sessions.

use std::{io, time::Duration};

use ccmsg_watchers::registry::Running;
use serde_json::json;
use tokio::{io::AsyncWriteExt, net::UnixStream, time};

const WRITE_WITHIN: Duration = Duration::from_secs(5);
/// macOS tells the session who wrote only while the writer is connected. A session that bypasses
/// permissions holds a message from an unknown writer at a dialog.
const STAY_CONNECTED: Duration = Duration::from_secs(1);

/// Gives the session a peer's message, which starts a turn if it is idle. Nothing comes back.
pub async fn send(session: &Running, text: &str) -> io::Result<()> {
    let Some(inbox) = &session.inbox else {
        return Err(io::Error::new(io::ErrorKind::NotFound, "the session has no inbox"));
    };
    let mut socket = UnixStream::connect(inbox).await?;
    // An entry can outlive its process, and then names what may be another session's socket.
    if socket.peer_cred()?.pid() != Some(session.claim.pid as i32) {
        return Err(io::Error::other(format!("{} is another process's", inbox.display())));
    }
    let message = json!({"type": "user", "message": {"role": "user", "content": text}});
    time::timeout(WRITE_WITHIN, socket.write_all(format!("{message}\n").as_bytes())).await??;
    tokio::spawn(async move {
        time::sleep(STAY_CONNECTED).await;
        drop(socket);
    });
    Ok(())
}
