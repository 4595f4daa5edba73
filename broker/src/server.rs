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
    ops::devices,
    public_url::PublicUrl,
    router::Router,
    state::Folder,
    tls::{Certificate, TlsConfig},
};

/// For clients to be told of the stop, and for their last replies to leave.
const STOP_WITHIN: Duration = Duration::from_secs(5);
const LEAVE_WITHIN: Duration = Duration::from_secs(1);
/// For alerts that are on their way.
const TELL_WITHIN: Duration = Duration::from_secs(3);
const TIDY_FIRST_AFTER: Duration = Duration::from_secs(30);
const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// A broker that holds its state folder and its sockets, and is ready to run.
pub struct Server {
    local: Arc<Local>,
    door: Door,
    switchboard: Option<Switchboard>,
    tcp: TcpListener,
    tls: Option<(TcpListener, Arc<Certificate>)>,
    unix: Option<UnixListener>,
    hooks: Option<UnixListener>,
}

impl Server {
    /// Each error says what to do about it.
    pub async fn bind(mut config: Config) -> anyhow::Result<Self> {
        platform::raise_descriptor_limit();
        let folder = Folder::claim(&config.state_dir)?;
        let tcp = listen(config.listen, "--listen")?;
        let tls = config.tls.take().map(listen_with_tls).transpose()?;
        let unix = listen_in(&folder, SOCKET);
        let hooks = listen_in(&folder, HOOK_SOCKET);
        let joined = match config.mesh.take() {
            Some(mesh) => Some(Mesh::join(mesh).await?),
            None => None,
        };
        let mut allowed_origins = std::mem::take(&mut config.allowed_origins);
        allowed_origins.extend(config.public_url.as_ref().map(PublicUrl::origin));
        let mesh = joined.as_ref().map(|joined| joined.mesh.clone());
        let served_tls = match &tls {
            Some((listener, certificate)) => Some((listener.local_addr()?, certificate.clone())),
            None => None,
        };
        let local = Local::open(config, folder, mesh, tcp.local_addr()?, served_tls)?;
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
            devices: local.devices.clone(),
            router: Router::new(&local),
        };
        let door = Door { connections: Arc::new(connections), local: local.clone(), allowed_origins };
        let server = Self { local, door, switchboard, tcp, tls, unix, hooks };
        server.local.folder.announce(&format!("ws://{}/ws", server.address()))?;
        Ok(server)
    }

    /// Where a client on this machine connects.
    pub fn address(&self) -> SocketAddr {
        self.local.instance.local_address()
    }

    /// Where it serves TLS, if it does.
    pub fn tls_address(&self) -> Option<SocketAddr> {
        self.local.instance.tls_address
    }

    pub fn public_url(&self) -> Option<&PublicUrl> {
        self.local.instance.public_url.as_ref()
    }

    /// Whether other machines can connect without TLS.
    pub fn is_exposed(&self) -> bool {
        !self.local.instance.address.ip().is_loopback()
    }

    /// Never write this to a log.
    pub fn owner_token(&self) -> &str {
        &self.local.folder.owner_token
    }

    /// Serves until `stop` completes or a client asks for `instance_shutdown`.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { local, door, switchboard, tcp, tls, unix, hooks } = self;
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
        let door = Arc::new(door);
        if let Some((listener, certificate)) = tls {
            services.spawn(entry::tls::accept_tls(door.clone(), listener, certificate));
        }
        services.spawn(entry::accept_tcp(door, tcp));
        services.spawn(devices::keep_current(local.devices.clone(), local.cells.clone()));
        services.spawn(local.sessions.clone().keep());
        services.spawn(local.notifier.clone().run());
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
        let _ = tokio::join!(
            timeout(STOP_WITHIN, instance.connections.wait()),
            timeout(LEAVE_WITHIN, leave),
            timeout(TELL_WITHIN, local.notifier.finish())
        );
        devices::save_use(local.devices.clone()).await;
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

fn listen_with_tls(config: TlsConfig) -> anyhow::Result<(TcpListener, Arc<Certificate>)> {
    let address = config.listen;
    let certificate = Certificate::load(config)?;
    Ok((listen(address, "--tls-listen")?, Arc::new(certificate)))
}

/// `option` is the one that names the address.
fn listen(address: SocketAddr, option: &str) -> anyhow::Result<TcpListener> {
    match bind(address) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => bail!(
            "{address} is taken by another program. Stop that, or choose another address with {option} \
             (127.0.0.1:0 takes any free port)"
        ),
        other => other.with_context(|| format!("cannot listen on {address}; choose another with {option}")),
    }
}

/// With a backlog deep enough for every client to reconnect at once.
fn bind(address: SocketAddr) -> io::Result<TcpListener> {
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
