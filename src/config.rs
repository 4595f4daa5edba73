//! The config file. Its keys are the names of the options of `ccmsg serve`.

use std::{
    collections::BTreeMap,
    env, fs, io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Context;
use ccmsg_protocol::{InstanceId, WorkspaceName};
use etcetera::BaseStrategy;
use serde::Deserialize;

use crate::exit::Exit;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ConfigFile {
    pub(crate) config_home: Vec<PathBuf>,
    pub(crate) state_dir: Option<PathBuf>,
    pub(crate) listen: Option<SocketAddr>,
    pub(crate) allow_origin: Vec<String>,
    pub(crate) workspace: BTreeMap<WorkspaceName, PathBuf>,
    pub(crate) instance: Option<InstanceId>,
}

impl ConfigFile {
    /// The default file need not exist; one that is named must.
    pub(crate) fn load(named: Option<&Path>) -> anyhow::Result<Self> {
        let path = match named {
            Some(path) => path.to_owned(),
            None => etcetera::base_strategy::Xdg::new()?.config_dir().join("ccmsg/config.toml"),
        };
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && named.is_none() => {
                return Ok(Self::default());
            }
            other => other.map_err(|error| {
                Exit::Usage(format!("cannot read {} as UTF-8 text: {error}", path.display()))
            })?,
        };
        let mut file: Self =
            toml::from_str(&text).map_err(|error| Exit::Usage(format!("in {}: {error}", path.display())))?;
        let folder = path.parent().unwrap_or(&path);
        for path in file.config_home.iter_mut().chain(&mut file.state_dir).chain(file.workspace.values_mut())
        {
            *path = folder.join(expand_home(path)?);
        }
        Ok(file)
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

pub(crate) fn default_config_home() -> anyhow::Result<PathBuf> {
    expand_home(Path::new("~/.claude"))
}

pub(crate) fn expand_home(path: &Path) -> anyhow::Result<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Ok(env::home_dir().context("HOME is not set")?.join(rest)),
        Err(_) => Ok(path.to_owned()),
    }
}
