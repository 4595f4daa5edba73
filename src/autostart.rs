//! Starts a broker in the background, for a person whose command found none.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    net::TcpListener,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context as _, bail};
use ccmsg_client::{Client, Endpoint, Error};
use ccmsg_protocol::state_files::LOCK;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
    time::{Instant, sleep},
};

use crate::{commands::DEFAULT_ADDRESS, context::Context, output::remark};

const LOG: &str = "broker.log";
/// For a broker that someone else is starting or stopping.
const SETTLE_WITHIN: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_millis(20);

/// Connects to the state folder's broker, which is started unless someone else is doing so.
pub(crate) async fn connect(context: &Context) -> anyhow::Result<Client> {
    let folder = &context.state_dir;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // Commands that start together take turns here, and all but the first find a broker.
    let log = File::options().append(true).create(true).mode(0o600).open(folder.join(LOG))?;
    let turn = File::open(folder.join(LOG))?;
    let _turn = tokio::task::spawn_blocking(move || turn.lock().map(|()| turn)).await??;
    let deadline = Instant::now() + SETTLE_WITHIN;
    while is_claimed(folder)? {
        match Client::connect(Endpoint::StateDir(folder.clone())).await {
            Err(Error::Unreachable(_) | Error::Disconnected) if Instant::now() < deadline => {
                sleep(RETRY_EVERY).await
            }
            outcome => return Ok(outcome?),
        }
    }
    start(context, log).await?;
    remark!("Started a broker in the background; `ccmsg stop` ends it.");
    Ok(Client::connect(Endpoint::StateDir(folder.clone())).await?)
}

/// Whether a broker holds the folder, listening or not.
fn is_claimed(folder: &Path) -> anyhow::Result<bool> {
    let lock = File::options().append(true).create(true).open(folder.join(LOCK))?;
    match lock.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Returns once the broker listens.
async fn start(context: &Context, log: File) -> anyhow::Result<()> {
    log.set_len(0)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", "--json", "--detach"]).args(context.places()?);
    // Another user's broker may have the usual port, and commands find this one through its state folder.
    if context.file.listen.is_none() && TcpListener::bind(DEFAULT_ADDRESS).is_err() {
        command.args(["--listen", "127.0.0.1:0"]);
    }
    if let Some(home) = std::env::var_os("CLAUDE_CONFIG_DIR").filter(|home| !home.is_empty()) {
        command.env("CLAUDE_CONFIG_DIR", std::path::absolute(home)?);
    }
    // From the root, so that it keeps no folder or disk busy.
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut broker = command.spawn().context("cannot start a broker")?;
    let output = BufReader::new(broker.stdout.take().context("the broker has no output")?);
    if output.lines().next_line().await?.is_none() {
        broker.wait().await?;
        let said = fs::read_to_string(context.state_dir.join(LOG))?;
        bail!("cannot start a broker: {}", said.trim().trim_start_matches("ccmsg: "));
    }
    Ok(())
}
