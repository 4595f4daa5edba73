//! Starting the broker, and stopping it in good order.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use ccmsg_guard::socket::ShortPath;
use ccmsg_protocol::state_files::{HOOK_SOCKET, SOCKET};
use ccmsg_watchers::platform;
use ccmsg_watchers::upkeep;
use tokio::{
    net::{TcpListener, TcpSocket, UnixListener},
    task::JoinSet,
    time::timeout,
};

use crate::{
    budget::{self, Upkeep},
    config::Config,
    connection::Connections,
    entry::{self, Door},
    local::Local,
    mesh::{Mesh, Switchboard},
    router::Router,
    state::Folder,
};

/// For clients to be told of the stop, and for their last replies to leave.
const STOP_WITHIN: Duration = Duration::from_secs(5);
const LEAVE_WITHIN: Duration = Duration::from_secs(1);
const TIDY_FIRST_AFTER: Duration = Duration::from_secs(30);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// A broker that holds its state folder and its sockets, and is ready to run.
pub struct Server {
    local: Arc<Local>,
    door: Door,
    switchboard: Option<Switchboard>,
    tcp: TcpListener,
    unix: Option<UnixListener>,
    hooks: Option<UnixListener>,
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
        let unix = listen_in(&folder, SOCKET);
        let hooks = listen_in(&folder, HOOK_SOCKET);
        let joined = match config.mesh.take() {
            Some(mesh) => Some(Mesh::join(mesh).await?),
            None => None,
        };
        let allowed_origins = std::mem::take(&mut config.allowed_origins);
        let mesh = joined.as_ref().map(|joined| joined.mesh.clone());
        let local = Local::open(config, folder, mesh, tcp.local_addr()?)?;
        let instance = &local.instance;
        let switchboard = joined.map(|joined| {
            Switchboard::new(
                joined,
                local.clone(),
                instance.id.clone(),
                instance.host.clone(),
                local.members.load(),
            )
        });
        let connections = Connections {
            instance: instance.clone(),
            sessions: local.sessions.clone(),
            router: Router::new(&local),
        };
        let door = Door {
            connections: Arc::new(connections),
            tokens: local.tokens.clone(),
            codes: local.codes.clone(),
            apps: local.apps.clone(),
            allowed_origins,
        };
        let server = Self { local, door, switchboard, tcp, unix, hooks };
        server.local.folder.announce(&format!("ws://{}/ws", server.address()))?;
        Ok(server)
    }

    /// Where a client on this machine connects.
    pub fn address(&self) -> SocketAddr {
        let mut address = self.local.instance.address;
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
        !self.local.instance.address.ip().is_loopback()
    }

    /// Never write this to a log.
    pub fn owner_token(&self) -> &str {
        &self.local.folder.owner_token
    }

    /// Serves until `stop` completes or a client asks for `instance_shutdown`.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { local, door, switchboard, tcp, unix, hooks } = self;
        let instance = &local.instance;
        let sessions = &local.sessions;
        let upkeep = upkeep::Upkeep::start(
            &sessions.catalogue,
            &local.cache,
            &sessions.transcripts,
            &local.search,
            &local.archive,
        );
        let mut services = JoinSet::new();
        services.spawn(entry::accept_unix(door.connections.clone(), unix));
        services.spawn(entry::hook::accept_hooks(local.sessions.clone(), hooks));
        services.spawn(entry::accept_tcp(Arc::new(door), tcp));
        services.spawn(local.sessions.clone().keep());
        services.spawn(tidy(local.clone()));
        if let Some(switchboard) = switchboard {
            services.spawn(switchboard.run());
        }
        instance.stopping.run_until_cancelled(stop).await;

        services.shutdown().await;
        instance.stopping.cancel();
        instance.connections.close();
        let leave = async {
            if let Some(mesh) = &instance.mesh {
                mesh.leave().await;
            }
        };
        let _ = tokio::join!(timeout(STOP_WITHIN, instance.connections.wait()), timeout(LEAVE_WITHIN, leave));
        drop(upkeep);
        local.folder.withdraw();
    }
}

fn listen_in(folder: &Folder, name: &str) -> Option<UnixListener> {
    let listener = ShortPath::to(&folder.join(""), name).and_then(|path| UnixListener::bind(&path));
    listener
        .inspect_err(|error| tracing::warn!("no Unix socket at {}: {error}", folder.join(name).display()))
        .ok()
}

/// With a backlog deep enough for every client to reconnect at once.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// Frees what was kept for searches that are over.
async fn tidy(local: Arc<Local>) {
    tokio::time::sleep(TIDY_FIRST_AFTER).await;
    loop {
        let local = local.clone();
        let tidied = budget::run_upkeep(Upkeep::Fixed, move |_| {
            local.search.release_memory();
            Ok(())
        });
        if let Err(error) = tidied.await {
            tracing::warn!("cannot tidy the state folder: {error}");
        }
        tokio::time::sleep(TIDY_EVERY).await;
    }
}
