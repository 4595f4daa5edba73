//! A workspace's running app, proxied on a port of its own so that its origin is not the dashboard's.

mod dev_server;
mod headers;
mod inject;
mod proxy;

use std::{
    collections::BTreeMap,
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
};

use ccmsg_live::Live;
use ccmsg_protocol::{
    ErrorCode, LiveWorkspace, LiveWorkspaceAddArgs, LiveWorkspaceAddResult, LiveWorkspaceRemoveArgs,
    LiveWorkspaceRemoveResult, WireError, WorkspaceName,
};
use dev_server::{DevServer, OwnPorts};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::state::JsonFile;

/// The names under which a browser on this machine reaches the broker.
const LOOPBACK_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub(crate) struct Apps {
    live: Arc<Live>,
    proxies: Mutex<BTreeMap<WorkspaceName, Running>>,
    remembered: JsonFile<BTreeMap<WorkspaceName, Remembered>>,
    own_ports: OwnPorts,
    broker_port: u16,
    runtime: Handle,
}

struct Running {
    url: String,
    port: u16,
    is_configured: bool,
    _stop: DropGuard,
}

#[derive(Serialize, Deserialize)]
struct Remembered {
    /// `None` if the config names it.
    url: Option<String>,
    /// Taken again if it is free, since the app's storage belongs to its origin.
    port: u16,
}

impl Apps {
    /// Starts the proxies of the configured apps and of the remembered ones.
    pub(crate) fn open(
        live: &Arc<Live>,
        configured: Vec<(WorkspaceName, String)>,
        file: PathBuf,
        broker: SocketAddr,
    ) -> Result<Self, WireError> {
        let apps = Self {
            live: live.clone(),
            proxies: Mutex::default(),
            remembered: JsonFile::new(file),
            own_ports: OwnPorts::new(broker.port()),
            broker_port: broker.port(),
            runtime: Handle::current(),
        };
        let mut remembered = apps.remembered.load();
        for (name, url) in configured {
            let port = remembered.remove(&name).map_or(0, |known| known.port);
            let running = apps.start(DevServer::parse(&url, &apps.own_ports)?, port)?;
            apps.proxies.lock().insert(name, Running { is_configured: true, ..running });
        }
        for (name, Remembered { url, port }) in remembered {
            let Some(url) = url.filter(|_| live.serves(&name)) else { continue };
            match DevServer::parse(&url, &apps.own_ports) {
                Ok(server) => _ = apps.proxies.lock().insert(name, apps.start(server, port)?),
                Err(error) => tracing::warn!("the app of {} is not proxied: {error}", *name),
            }
        }
        if !apps.proxies.lock().is_empty() {
            apps.remember();
        }
        Ok(apps)
    }

    /// `live_workspace_add`. Nothing is added if the app is refused.
    pub(crate) fn add_workspace(
        &self,
        args: LiveWorkspaceAddArgs,
    ) -> Result<LiveWorkspaceAddResult, WireError> {
        let app = args.app.clone();
        let named = app.as_deref().filter(|url| !url.is_empty());
        let server = named.map(|url| DevServer::parse(url, &self.own_ports)).transpose()?;
        let name = args.name.clone();
        let mut workspace = self.live.workspace_add(args)?.workspace;
        if app.is_some() {
            self.replace(name, server)?;
        }
        self.describe(&mut workspace);
        Ok(LiveWorkspaceAddResult { workspace })
    }

    /// `live_workspace_remove`.
    pub(crate) fn remove_workspace(
        &self,
        args: LiveWorkspaceRemoveArgs,
    ) -> Result<LiveWorkspaceRemoveResult, WireError> {
        let name = args.name.clone();
        let removed = self.live.workspace_remove(args)?;
        self.replace(name, None)?;
        Ok(removed)
    }

    /// The workspaces, each with its app.
    pub(crate) fn workspaces(&self) -> Vec<LiveWorkspace> {
        let mut workspaces = self.live.workspaces();
        for workspace in &mut workspaces {
            self.describe(workspace);
        }
        workspaces
    }

    /// What the dashboard may put in a frame, as sources for its content security policy.
    pub(crate) fn origins(&self) -> String {
        let origins = |running: &Running| format!(" http://127.0.0.1:{0} http://localhost:{0}", running.port);
        self.proxies.lock().values().map(origins).collect()
    }

    fn describe(&self, workspace: &mut LiveWorkspace) {
        if let Some(running) = self.proxies.lock().get(&workspace.name) {
            workspace.app = Some(running.url.clone());
            workspace.proxy = Some(format!("http://127.0.0.1:{}", running.port));
        }
    }

    fn replace(&self, name: WorkspaceName, server: Option<DevServer>) -> Result<(), WireError> {
        let mut proxies = self.proxies.lock();
        let present = proxies.get(&name);
        if present.map(|running| &running.url) == server.as_ref().map(|server| &server.url) {
            return Ok(());
        }
        if present.is_some_and(|running| running.is_configured) {
            return Err(ErrorCode::InvalidState
                .because("this app comes from the config file; change it there and restart"));
        }
        match server {
            Some(server) => proxies.insert(name, self.start(server, 0)?),
            None => proxies.remove(&name),
        };
        drop(proxies);
        self.remember();
        Ok(())
    }

    fn start(&self, server: DevServer, port: u16) -> io::Result<Running> {
        let _runtime = self.runtime.enter();
        let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let listener = bind(port).or_else(|_| bind(0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let stop = CancellationToken::new();
        let running =
            Running { url: server.url.clone(), port, is_configured: false, _stop: stop.clone().drop_guard() };
        let editors = LOOPBACK_HOSTS.map(|host| format!("http://{host}:{}", self.broker_port)).join(" ");
        let proxy = proxy::Proxy { server, port, editors, stop };
        tokio::spawn(proxy.run(tokio::net::TcpListener::from_std(listener)?));
        Ok(running)
    }

    fn remember(&self) {
        let _runtime = self.runtime.enter();
        let proxies = self.proxies.lock();
        let rows = proxies.iter().map(|(name, running)| {
            let url = Some(running.url.clone()).filter(|_| !running.is_configured);
            (name.clone(), Remembered { url, port: running.port })
        });
        self.remembered.store(rows.collect());
    }
}
