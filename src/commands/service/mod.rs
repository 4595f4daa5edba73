//! Has the system keep a broker running for this user.
//!
//! The definitions are written here, since the `service-manager` crate quotes neither paths nor
//! variables, and would end the sessions that the broker started along with it.

mod launchd;
mod systemd;

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use anyhow::{Context as _, bail, ensure};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    output::{self, line, say},
};

const START_WITHIN: Duration = Duration::from_secs(15);
/// What the broker takes from the shell that installs it. It finds tmux and `claude` by `PATH`.
const KEPT_VARIABLES: [&str; 7] =
    ["PATH", "LANG", "CLAUDE_CONFIG_DIR", "TMUX_TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "SHELL"];

#[derive(Clone, Copy, clap::Subcommand)]
pub(crate) enum Command {
    /// Start the broker now and at each login, under systemd or launchd
    Install,
    /// Say whether the service is installed and running
    Status,
    /// Stop the service and remove it
    Remove,
}

/// How the service runs the broker.
struct Launch {
    command: Vec<String>,
    variables: Vec<(&'static str, String)>,
    log: PathBuf,
}

/// A system's service manager.
trait Manager {
    /// Where the service's definition is kept.
    fn file(&self) -> anyhow::Result<PathBuf>;
    fn definition(&self, launch: &Launch) -> String;
    fn start(&self, file: &Path) -> anyhow::Result<()>;
    fn stop(&self) -> anyhow::Result<()>;
    fn is_running(&self) -> anyhow::Result<bool>;
    /// Where a person finds the broker's log.
    fn log(&self, launch: &Launch) -> String;
}

pub(super) async fn run(command: Command, context: &Context) -> anyhow::Result<()> {
    let manager: &dyn Manager = if cfg!(target_os = "macos") { &launchd::Launchd } else { &systemd::Systemd };
    let file = manager.file()?;
    match command {
        Command::Install => install(manager, &file, context).await?,
        Command::Remove if file.exists() => {
            manager.stop()?;
            fs::remove_file(&file)?;
        }
        Command::Remove | Command::Status => {}
    }
    let installed = file.exists();
    let running = installed && manager.is_running()?;
    let place = line(&file.to_string_lossy());
    match (installed, running) {
        _ if context.json => {
            output::json(&json!({"installed": installed, "running": running, "file": file}))?
        }
        (true, true) => say!("The service is installed in {place}, and running.")?,
        (true, false) => say!("The service is installed in {place}, and stopped.")?,
        (false, _) => say!("The service is not installed.")?,
    }
    if matches!(command, Command::Status) && !running {
        Err(Exit::Negative("`ccmsg service install` starts it".to_owned()))?;
    }
    Ok(())
}

async fn install(manager: &dyn Manager, file: &Path, context: &Context) -> anyhow::Result<()> {
    let launch = Launch::of(context)?;
    // Asked first, so that a system with no such manager is left as it was.
    manager.is_running()?;
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::create_dir_all(&context.state_dir)?;
    fs::write(file, manager.definition(&launch))
        .with_context(|| format!("cannot write {}", file.display()))?;
    // A broker that was started by hand holds the state folder.
    if let Ok(client) = context.connect_if_running().await {
        super::stop::stop(&client, context).await?;
    }
    manager.start(file)?;
    let answers = async {
        while context.connect_if_running().await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    if tokio::time::timeout(START_WITHIN, answers).await.is_err() {
        bail!("the service is installed, but its broker does not answer; see {}", manager.log(&launch));
    }
    Ok(())
}

impl Launch {
    fn of(context: &Context) -> anyhow::Result<Self> {
        if !context.is_aimed_here() {
            Err(Exit::Usage(
                "a service is for this machine's own broker; leave out --url, --on and CCMSG_TOKEN"
                    .to_owned(),
            ))?;
        }
        let mut command = vec![env::current_exe()?.into_os_string(), "serve".into()];
        command.extend(context.places()?);
        let text = |word: std::ffi::OsString| {
            word.into_string().map_err(|word| anyhow::anyhow!("{word:?} is not UTF-8"))
        };
        let variables = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
        Ok(Self {
            command: command.into_iter().map(text).collect::<Result<_, _>>()?,
            variables: variables.collect(),
            log: std::path::absolute(context.state_dir.join("broker.log"))?,
        })
    }
}

/// Runs a manager's own program, whatever its exit code.
fn ask(program: &str, arguments: &[&str]) -> anyhow::Result<process::Output> {
    match process::Command::new(program).args(arguments).stdin(process::Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("there is no {program} here; have your system's own service manager run `ccmsg serve`")
        }
        other => Ok(other?),
    }
}

/// As [`ask`], and it must succeed. Returns what it printed.
fn tell(program: &str, arguments: &[&str]) -> anyhow::Result<String> {
    let output = ask(program, arguments)?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program} {}` failed: {}", arguments.join(" "), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
