use std::{
    collections::BTreeMap,
    io::{self, IsTerminal},
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use ccmsg_broker::{Config, PublicUrl, Server, TlsConfig, UnusableCertificate};
use ccmsg_protocol::{ErrorCode, InstanceId, WireError, WorkspaceName};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

use crate::{
    config::{ConfigFile, MeshOptions, expand_home},
    context::Context,
    exit::Exit,
    output::{self, line, remark, say, style::*},
};

pub(crate) const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8642);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Claude Code config home to serve; may be repeated [default: $CLAUDE_CONFIG_DIR, else ~/.claude]
    #[arg(long, value_name = "DIR")]
    config_home: Vec<PathBuf>,
    /// The address to listen on; port 0 takes a free one [default: 127.0.0.1:8642]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Let pages from this origin connect; may be repeated
    #[arg(long, value_name = "URL")]
    allow_origin: Vec<String>,
    /// Serve a folder for live collaboration; may be repeated
    #[arg(long, value_name = "NAME=DIR", value_parser = workspace)]
    workspace: Vec<(WorkspaceName, PathBuf)>,
    /// This broker's name in frames [default: ws://HOST:PORT]
    #[arg(long, value_name = "URL")]
    instance: Option<InstanceId>,
    /// Let the other machines of a mesh send, answer, interrupt and start sessions here, and so run code as you
    #[arg(long)]
    trust_mesh: bool,
    /// Leave the terminal's session, so that closing the terminal does not end the broker
    #[arg(long, hide = true)]
    detach: bool,
    #[command(flatten)]
    reach: ReachOptions,
    #[command(flatten)]
    mesh: MeshOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From a phone")]
struct ReachOptions {
    /// The HTTPS address at which other devices reach the dashboard, with any path that a proxy gives it
    #[arg(long, value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Also listen on this address, with TLS, such as 0.0.0.0:8643
    #[arg(long, value_name = "ADDR", value_parser = address)]
    tls_listen: Option<SocketAddr>,
    /// The certificate for that and its chain, as PEM; a renewal needs no restart
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
}

impl ReachOptions {
    fn tls(&self, file: &ConfigFile) -> Result<Option<TlsConfig>, Exit> {
        let listen = self.tls_listen.or(file.tls_listen);
        let certificate = self.tls_cert.clone().or(file.tls_cert.clone());
        let key = self.tls_key.clone().or(file.tls_key.clone());
        match (listen, certificate, key) {
            (None, None, None) => Ok(None),
            (Some(listen), Some(certificate), Some(key)) => Ok(Some(TlsConfig { listen, certificate, key })),
            _ => Err(Exit::Usage(
                "tls-cert, tls-key and tls-listen go together. tls-listen is a second address, such as \
                 0.0.0.0:8643, while `listen` stays plain for programs on this machine"
                    .to_owned(),
            )),
        }
    }
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    if args.detach {
        rustix::process::setsid()?;
    }
    // NATS's client logs each retry, while the mesh reports an outage once.
    let filter = Targets::new().with_default(LevelFilter::WARN).with_target("async_nats", LevelFilter::OFF);
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    log.finish().with(filter).init();
    // Before anything is announced, so that an early signal is an orderly stop too.
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let file = &context.file;
    let homes = if args.config_home.is_empty() { file.config_homes()? } else { args.config_home };
    let mut workspaces = BTreeMap::new();
    let mut apps = Vec::new();
    for (name, workspace) in file.workspace.clone() {
        let (dir, app) = workspace.into_parts();
        apps.extend(app.map(|app| (name.clone(), app)));
        workspaces.insert(name, dir);
    }
    workspaces.extend(args.workspace);
    let server = Server::bind(Config {
        config_homes: homes.clone(),
        state_dir: context.state_dir.clone(),
        unserved_homes: file.all_config_homes(),
        secrets: [file.secrets(), args.mesh.secrets(), Vec::from_iter(args.reach.tls_key.clone())].concat(),
        listen: args.listen.or(file.listen).unwrap_or(DEFAULT_ADDRESS),
        tls: args.reach.tls(file)?,
        public_url: args.reach.public_url.or(file.public_url.clone()),
        allowed_origins: args
            .allow_origin
            .iter()
            .chain(&file.allow_origin)
            .map(|url| origin(url))
            .collect::<Result<_, _>>()?,
        workspaces: workspaces.into_iter().collect(),
        apps,
        instance: args.instance.or(file.instance.clone()),
        mesh: args.mesh.resolve(file)?,
        notify: file.notify()?,
        trust_mesh: args.trust_mesh || file.trust_mesh,
    })
    .await
    // A refusal is about a configured workspace, and trying again would not help.
    .map_err(|error| match error.downcast::<WireError>() {
        Ok(refusal) if refusal.code != ErrorCode::InternalError => Exit::Usage(refusal.msg).into(),
        Ok(failure) => failure.into(),
        Err(other) if other.is::<UnusableCertificate>() => Exit::Usage(other.to_string()).into(),
        Err(other) => other,
    })?;
    // The broker is of use even if nobody reads this.
    let _ = announce(&server, &homes, context.json);
    server
        .run(async {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
        .await;
    Ok(())
}

fn announce(server: &Server, homes: &[PathBuf], as_json: bool) -> io::Result<()> {
    let address = server.address();
    if server.is_exposed() {
        remark!(
            "{URGENT}Other machines can connect, and the traffic is not encrypted.{URGENT:#} Prefer an SSH tunnel or a TLS proxy."
        );
    }
    if as_json {
        let mut started = json!({"endpoint": format!("ws://{address}/ws"), "pid": std::process::id()});
        if let Some(address) = server.tls_address() {
            started["tls_endpoint"] = json!(format!("wss://{address}/ws"));
        }
        return output::json(&started);
    }
    for home in homes {
        let note = if home.is_dir() { "" } else { " (not there yet)" };
        say!("Serving    {}{note}", line(&home.to_string_lossy()))?;
    }
    say!("Listening  ws://{address}/ws")?;
    if let Some(address) = server.tls_address() {
        say!("Listening  wss://{address}/ws")?;
    }
    if let Some(url) = server.public_url() {
        say!("Public     {url} (run `ccmsg pair` to let a phone in)")?;
    }
    if io::stdout().is_terminal() {
        say!("Dashboard  {ACCENT}http://{address}/#token={}{ACCENT:#}", server.owner_token())
    } else {
        say!("Dashboard  http://{address}/ (run `ccmsg open` to sign in)")
    }
}

fn address(text: &str) -> io::Result<SocketAddr> {
    std::net::ToSocketAddrs::to_socket_addrs(text)?.next().ok_or(io::ErrorKind::AddrNotAvailable.into())
}

fn workspace(text: &str) -> anyhow::Result<(WorkspaceName, PathBuf)> {
    let (name, dir) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected NAME=DIR"))?;
    Ok((name.parse()?, std::path::absolute(expand_home(dir.as_ref())?)?))
}

/// As a browser would state it: no path, and no default port.
fn origin(url: &str) -> Result<String, Exit> {
    let (scheme, rest) = url
        .split_once("://")
        .ok_or(Exit::Usage(format!("allow-origin {url:?} must be like https://example.com")))?;
    let authority = rest.split('/').next().unwrap_or(rest);
    Ok(format!("{scheme}://{}", authority.trim_end_matches(if scheme == "https" { ":443" } else { ":80" })))
}
