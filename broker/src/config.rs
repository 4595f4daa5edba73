//! What a broker serves, and where.

use std::{env, io, net::SocketAddr, path::PathBuf};

use ccmsg_guard::{Guard, Places};
use ccmsg_protocol::{InstanceId, WorkspaceName, state_files};

use crate::{mesh::MeshConfig, notifier::NotifyConfig, public_url::PublicUrl, tls::TlsConfig};

/// What a broker serves, and where.
pub struct Config {
    pub config_homes: Vec<PathBuf>,
    pub state_dir: PathBuf,
    /// Claude Code's other homes and files, which no workspace may reach either.
    pub unserved_homes: Vec<PathBuf>,
    /// The config file, keys and credentials, in use or not, which no op may serve.
    pub secrets: Vec<PathBuf>,
    pub listen: SocketAddr,
    /// Where other devices find the dashboard: at a proxy, or at `tls`.
    pub public_url: Option<PublicUrl>,
    /// A second address to listen on, with TLS.
    pub tls: Option<TlsConfig>,
    /// Pages that may connect beside the broker's own, as `scheme://host[:port]`.
    pub allowed_origins: Vec<String>,
    /// Folders for live collaboration, beside those that the broker remembers.
    pub workspaces: Vec<(WorkspaceName, PathBuf)>,
    /// The dev servers of some of those.
    pub apps: Vec<(WorkspaceName, String)>,
    /// By default made of the host name and port.
    pub instance: Option<InstanceId>,
    /// `None` for a broker on its own.
    pub mesh: Option<MeshConfig>,
    /// Whether other machines may ask for the ops that run code as the user.
    pub trust_mesh: bool,
    pub notify: NotifyConfig,
}

impl Config {
    /// Call it once the state folder has its token.
    pub(crate) fn guard(&self) -> io::Result<Guard> {
        let state = [
            self.state_dir.clone(),
            self.state_dir.join(state_files::TOKEN),
            self.state_dir.join(state_files::PUSH_KEY),
        ];
        Guard::new(Places {
            config_homes: [&self.config_homes[..], &self.unserved_homes].concat(),
            secrets: [&state, &self.secrets[..]].concat(),
            home_folder: env::home_dir(),
        })
    }
}
