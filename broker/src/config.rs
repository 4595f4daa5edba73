//! What a broker serves, and where.

use std::{net::SocketAddr, path::PathBuf};

use ccmsg_protocol::{InstanceId, WorkspaceName};

use crate::mesh::MeshConfig;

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
    /// Whether other machines may ask for the ops that run code as the user.
    pub trust_mesh: bool,
}
