//! The config file. Most of its keys are the names of the options of `ccmsg serve`.

mod notify;

use std::{
    collections::BTreeMap,
    env, fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Context;
use ccmsg_broker::{MeshConfig, PublicUrl};
use ccmsg_protocol::{InstanceId, WorkspaceName};
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::exit::Exit;

const NO_MESH_KEY: &str = "there is no mesh without a key. Make one with `ccmsg mesh-key FILE`, copy it to \
    each machine, and name it with --mesh-key-file (or put it in CCMSG_MESH_KEY)";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ConfigFile {
    /// Where it is, or would be.
    #[serde(skip)]
    path: PathBuf,
    pub(crate) config_home: Vec<PathBuf>,
    pub(crate) state_dir: Option<PathBuf>,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) public_url: Option<PublicUrl>,
    pub(crate) tls_listen: Option<SocketAddr>,
    pub(crate) tls_cert: Option<PathBuf>,
    pub(crate) tls_key: Option<PathBuf>,
    pub(crate) allow_origin: Vec<String>,
    pub(crate) workspace: BTreeMap<WorkspaceName, Workspace>,
    pub(crate) instance: Option<InstanceId>,
    pub(crate) trust_mesh: bool,
    notify_command: Option<toml::Value>,
    notify_after: Option<f64>,
    notify_long_turn: Option<f64>,
    notify_timeout: Option<f64>,
    push_services: Vec<String>,
    nats: Option<String>,
    mesh_key_file: Option<PathBuf>,
    nats_creds: Option<PathBuf>,
    nats_tls_ca: Option<PathBuf>,
    nats_tls_cert: Option<PathBuf>,
    nats_tls_key: Option<PathBuf>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a workspace is a folder's path, or a table of `dir` and `app`"
)]
pub(crate) enum Workspace {
    Folder(PathBuf),
    Table { dir: PathBuf, app: Option<String> },
}

impl Workspace {
    fn dir_mut(&mut self) -> &mut PathBuf {
        let (Self::Folder(dir) | Self::Table { dir, .. }) = self;
        dir
    }

    pub(crate) fn into_parts(self) -> (PathBuf, Option<String>) {
        match self {
            Self::Folder(dir) => (dir, None),
            Self::Table { dir, app } => (dir, app),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Several machines")]
pub(crate) struct MeshOptions {
    /// Join a mesh through this NATS server, or several separated by commas
    #[arg(long, value_name = "URL", env = "CCMSG_NATS", hide_env_values = true)]
    nats: Option<String>,
    /// The file that holds the mesh key, unless that is in CCMSG_MESH_KEY
    #[arg(long, value_name = "FILE")]
    mesh_key_file: Option<PathBuf>,
    /// A NATS .creds file, or a file that holds an NKey seed
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    nats_creds: Option<PathBuf>,
    /// The certificates by which to trust the NATS server
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    nats_tls_ca: Option<PathBuf>,
    /// A client certificate for NATS
    #[arg(long, value_name = "FILE", env = "NATS_CERT")]
    nats_tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", env = "NATS_KEY")]
    nats_tls_key: Option<PathBuf>,
}

impl MeshOptions {
    pub(crate) fn secrets(&self) -> Vec<PathBuf> {
        [&self.mesh_key_file, &self.nats_creds, &self.nats_tls_ca, &self.nats_tls_cert, &self.nats_tls_key]
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    pub(crate) fn resolve(self, file: &ConfigFile) -> Result<Option<MeshConfig>, Exit> {
        let Some(urls) = self.nats.or(file.nats.clone()).filter(|urls| !urls.is_empty()) else {
            return Ok(None);
        };
        let read = |path: &Path| {
            fs::read_to_string(path).map_err(|error| {
                Exit::Usage(format!("cannot read the mesh key in {}: {error}", path.display()))
            })
        };
        let key = match (self.mesh_key_file, env::var("CCMSG_MESH_KEY"), &file.mesh_key_file) {
            (Some(path), ..) => read(&path)?,
            (_, Ok(key), _) => key,
            (.., Some(path)) => read(path)?,
            _ => return Err(Exit::Usage(NO_MESH_KEY.to_owned())),
        };
        let tls_identity = match (
            self.nats_tls_cert.or(file.nats_tls_cert.clone()),
            self.nats_tls_key.or(file.nats_tls_key.clone()),
        ) {
            (Some(_), None) | (None, Some(_)) => {
                return Err(Exit::Usage("--nats-tls-cert and --nats-tls-key go together".to_owned()));
            }
            (certificate, key) => certificate.zip(key),
        };
        Ok(Some(MeshConfig {
            urls,
            key: key.parse().map_err(|error: anyhow::Error| Exit::Usage(error.to_string()))?,
            credentials: self.nats_creds.or(file.nats_creds.clone()),
            tls_ca: self.nats_tls_ca.or(file.nats_tls_ca.clone()),
            tls_identity,
        }))
    }
}

impl ConfigFile {
    /// The default file need not exist; one that is named must.
    pub(crate) fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let path = match named {
            Some(path) => path.to_owned(),
            None => default_config_folder()?.join("config.toml"),
        };
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => {
                return Ok(Self { path, ..Self::default() });
            }
            other => other.map_err(|error| {
                Exit::Usage(format!("cannot read {} as UTF-8 text: {error}", path.display()))
            })?,
        };
        let mut file: Self = toml::from_str(&text).map_err(|error| {
            // The line itself is not shown, since it may hold a password.
            let line = text
                .bytes()
                .take(error.span().map_or(0, |span| span.start))
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            Exit::Usage(format!("{}, line {line}: {}", path.display(), error.message()))
        })?;
        let folder = path.parent().unwrap_or(&path);
        let single = [
            &mut file.state_dir,
            &mut file.tls_cert,
            &mut file.tls_key,
            &mut file.mesh_key_file,
            &mut file.nats_creds,
            &mut file.nats_tls_ca,
            &mut file.nats_tls_cert,
            &mut file.nats_tls_key,
        ];
        for named in single
            .into_iter()
            .flatten()
            .chain(&mut file.config_home)
            .chain(file.workspace.values_mut().map(Workspace::dir_mut))
        {
            if named.to_string_lossy().trim().is_empty() {
                let msg =
                    format!("{} has an empty path; give one, or \".\" for its own folder", path.display());
                Err(Exit::Usage(msg))?;
            }
            *named = folder.join(expand_home(named)?);
        }
        Ok(Self { path, ..file })
    }

    /// The file itself and what it names, with the default places, which another broker may use.
    pub(crate) fn secrets(&self) -> Vec<PathBuf> {
        let named = [
            &self.state_dir,
            &self.tls_key,
            &self.mesh_key_file,
            &self.nats_creds,
            &self.nats_tls_ca,
            &self.nats_tls_cert,
            &self.nats_tls_key,
        ];
        let defaults =
            [default_config_folder().ok(), ccmsg_client::default_state_dir().ok(), xdg_state_folder()];
        let paths = named.into_iter().cloned().chain(defaults).flatten();
        paths.chain([self.path.clone()]).collect()
    }

    /// Every place where Claude Code may keep its configuration, whichever homes are served.
    pub(crate) fn all_config_homes(&self) -> Vec<PathBuf> {
        let named = env::var_os("CLAUDE_CONFIG_DIR").filter(|named| !named.is_empty()).map(PathBuf::from);
        let defaults = [default_config_home().ok(), expand_home(Path::new("~/.claude.json")).ok(), named];
        defaults.into_iter().flatten().chain(self.config_home.clone()).collect()
    }

    /// The homes to serve when no option names any.
    pub(crate) fn config_homes(&self) -> anyhow::Result<Vec<PathBuf>> {
        Ok(match env::var_os("CLAUDE_CONFIG_DIR").filter(|named| !named.is_empty()) {
            _ if !self.config_home.is_empty() => self.config_home.clone(),
            Some(named) => vec![named.into()],
            None => vec![default_config_home()?],
        })
    }
}

fn default_config_folder() -> anyhow::Result<PathBuf> {
    Ok(etcetera::base_strategy::Xdg::new()?.config_dir().join("ccmsg"))
}

fn xdg_state_folder() -> Option<PathBuf> {
    Some(etcetera::base_strategy::Xdg::new().ok()?.state_dir()?.join("ccmsg"))
}

pub(crate) fn default_config_home() -> anyhow::Result<PathBuf> {
    expand_home(Path::new("~/.claude"))
}

pub(crate) fn expand_home(path: &Path) -> anyhow::Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(env::home_dir().context("HOME is not set")?.join(rest)),
        Err(_) => Ok(path.to_owned()),
    }
}
