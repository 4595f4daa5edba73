//! Starting the broker, and stopping it in good order.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use ccmsg_protocol::{InstanceId, WorkspaceName};
use ccmsg_watchers::platform;
use tokio::{
    net::{TcpListener, TcpSocket, UnixListener},
    time::timeout,
};
use tokio_util::task::TaskTracker;

use crate::{
    broker::{Broker, blocking},
    entry,
    mesh::{self, Mesh, MeshConfig},
    roster,
    state::Folder,
};

/// For clients to be told of the stop, and for their last replies to leave.
const STOP_WITHIN: Duration = Duration::from_secs(5);
const LEAVE_WITHIN: Duration = Duration::from_secs(1);
const TIDY_FIRST_AFTER: Duration = Duration::from_secs(30);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// What a broker serves, and where.
pub struct Config {
    pub config_homes: Vec<PathBuf>,
    pub state_dir: PathBuf,
    pub listen: SocketAddr,
    /// Pages that may connect beside the broker's own, as `scheme://host[:port]`.
    pub allowed_origins: Vec<String>,
    /// Folders for live collaboration, beside those that the broker remembers.
    pub workspaces: Vec<(WorkspaceName, PathBuf)>,
    /// By default made of the host name and port.
    pub instance: Option<InstanceId>,
    /// `None` for a broker on its own.
    pub mesh: Option<MeshConfig>,
}

/// A broker that holds its state folder and its sockets, and is ready to run.
pub struct Server {
    broker: Arc<Broker>,
    tcp: TcpListener,
    unix: Option<UnixListener>,
}

impl Server {
    /// Each error says what to do about it.
    pub async fn bind(mut config: Config) -> anyhow::Result<Self> {
        platform::raise_descriptor_limit();
        let folder = Folder::claim(&config.state_dir)?;
        let tcp = match listen(config.listen) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => bail!(
                "{} is taken by another program. Stop that, or choose another address with --listen \
                 (127.0.0.1:0 takes any free port)",
                config.listen
            ),
            other => other.with_context(|| {
                format!("cannot listen on {}; choose another with --listen", config.listen)
            })?,
        };
        let unix = UnixListener::bind(folder.socket())
            .inspect_err(|error| tracing::warn!("no Unix socket at {}: {error}", folder.socket().display()))
            .ok();
        let mesh = match config.mesh.take() {
            Some(mesh) => Some(Mesh::join(mesh).await?),
            None => None,
        };
        let broker = Broker::open(config, folder, mesh, tcp.local_addr()?)?;
        let server = Self { broker, tcp, unix };
        server.broker.folder.announce(&format!("ws://{}/ws", server.address()))?;
        Ok(server)
    }

    /// Where a client on this machine connects.
    pub fn address(&self) -> SocketAddr {
        let mut address = self.broker.address;
        match address {
            SocketAddr::V4(v4) if v4.ip().is_unspecified() => {
                address.set_ip(std::net::Ipv4Addr::LOCALHOST.into())
            }
            SocketAddr::V6(v6) if v6.ip().is_unspecified() => {
                address.set_ip(std::net::Ipv6Addr::LOCALHOST.into())
            }
            _ => {}
        }
        address
    }

    /// Whether other machines can connect.
    pub fn is_exposed(&self) -> bool {
        !self.broker.address.ip().is_loopback()
    }

    /// Never write this to a log.
    pub fn owner_token(&self) -> &str {
        &self.broker.folder.owner_token
    }

    /// Serves until `stop` completes or a client asks for `instance_shutdown`.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { broker, tcp, unix } = self;
        let serving = {
            let broker = broker.clone();
            async move {
                tokio::join!(
                    entry::accept_tcp(&broker, tcp),
                    entry::accept_unix(&broker, unix),
                    roster::keep(&broker),
                    tidy(&broker),
                    mesh::run(&broker)
                )
            }
        };
        // On a worker, so that accepting a connection wakes one thread and not two.
        let serving = tokio::spawn(serving);
        broker.stopping.run_until_cancelled(stop).await;
        serving.abort();
        let _ = serving.await;
        broker.stopping.cancel();
        let finished = async |tasks: &TaskTracker| {
            tasks.close();
            tasks.wait().await
        };
        let leave = async {
            finished(&broker.remote_requests).await;
            if let Some(mesh) = &broker.mesh {
                mesh.leave().await;
            }
        };
        let _ =
            tokio::join!(timeout(STOP_WITHIN, finished(&broker.connections)), timeout(LEAVE_WITHIN, leave));
        broker.folder.withdraw();
    }
}

/// With a backlog deep enough for every client to reconnect at once.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Removes what was kept for transcripts that are gone, and for searches that are over.
async fn tidy(broker: &Arc<Broker>) {
    tokio::time::sleep(TIDY_FIRST_AFTER).await;
    loop {
        let tidied = blocking(broker, |broker, _| {
            broker.search.release_memory();
            Ok(())
        });
        if let Err(error) = tidied.await {
            tracing::warn!("cannot tidy the state folder: {error}");
        }
        tokio::time::sleep(TIDY_EVERY).await;
    }
}
