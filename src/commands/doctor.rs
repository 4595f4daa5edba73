use std::{path::PathBuf, process::Command};

use ccmsg_protocol::{ArchiveStatusArgs, InstancePingArgs, InstancePingResult, NetworkState};
use ccmsg_watchers::{catalogue::walk, homes::Homes, platform, registry::Registry};
use serde::Serialize;

use crate::{
    context::Context,
    exit::Exit,
    output::{self, line, say, style::*},
};

/// Enough for a few hundred sessions beside an editor or two.
const COMFORTABLE_WATCHES: u64 = 8192;
const RAISE_WATCHES: &str =
    "Run `sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512`.";
const MEND_ARCHIVE: &str = "Mend the cause and run `ccmsg archive sync`. `ccmsg archive rm SESSION` drops a copy that is past mending.";

#[derive(Serialize)]
struct Check {
    name: &'static str,
    verdict: Verdict,
    found: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ok,
    /// ccmsg works, but not all of it or not at its best.
    Warning,
    Problem,
}

pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    let ping = async { anyhow::Ok(context.connect().await?.call(InstancePingArgs {}).await?) }.await;
    let homes = match &ping {
        Ok(ping) => ping.config_dirs.iter().map(PathBuf::from).collect(),
        Err(_) => context.file.config_homes()?,
    };
    let mut checks = vec![broker(&ping)];
    checks.extend(homes.into_iter().map(home));
    if ping.is_ok() {
        checks.extend(archive(context).await);
    }
    checks.extend([tmux(), watches(ping.as_ref().is_ok_and(|ping| ping.polling == Some(true)))]);
    checks.extend(ping.ok().and_then(|ping| mesh(ping.network, ping.network_problem)));

    if context.json {
        output::json(&checks)?;
    } else {
        checks.iter().try_for_each(Check::print)?;
    }
    if checks.iter().any(|check| check.verdict == Verdict::Problem) {
        Err(Exit::Negative("something needs mending".to_owned()))?;
    }
    Ok(())
}

fn broker(ping: &anyhow::Result<InstancePingResult>) -> Check {
    match ping {
        Ok(ping) if ping.version == env!("CARGO_PKG_VERSION") => Check::ok(
            "broker",
            format!("version {} on {}, process {}", ping.version, ping.http.join(", "), ping.pid),
        ),
        Ok(ping) => Check::ok("broker", format!("it runs version {}", ping.version))
            .but(Verdict::Warning, "Restart it to run this version: `ccmsg stop`, then `ccmsg serve`."),
        Err(error) => {
            Check::ok("broker", error.to_string()).but(Verdict::Problem, "Start one with `ccmsg serve`.")
        }
    }
}

fn home(path: PathBuf) -> Check {
    let counts = std::fs::read_dir(&path).and_then(|_| {
        let homes = Homes::new(std::slice::from_ref(&path))?;
        Ok((walk::home(&path.as_path().into()).transcripts.len(), Registry::new(&homes).running()?.len()))
    });
    match counts {
        Ok((transcripts, running)) => {
            Check::ok("home", format!("{}: {transcripts} transcripts, {running} running", path.display()))
        }
        Err(error) => Check::ok("home", format!("{}: {error}", path.display())).but(
            Verdict::Problem,
            "Run Claude Code once, or name its home with --config-home or CLAUDE_CONFIG_DIR.",
        ),
    }
}

/// What is and is not being kept from Claude Code's clean-up.
async fn archive(context: &Context) -> Vec<Check> {
    let state = match async { anyhow::Ok(context.connect().await?.call(ArchiveStatusArgs {}).await?) }.await {
        Ok(state) => state,
        Err(error) => {
            return vec![Check::ok("archive", error.to_string()).but(Verdict::Warning, MEND_ARCHIVE)];
        }
    };
    let mut checks = vec![Check::ok("archive", super::archive::summary(&state))];
    for home in state.homes {
        let kept = if home.keeping { "keeping" } else { "not keeping" };
        checks.push(Check::ok("archive", format!("{kept} {}: {}", home.config_dir, home.reason)));
    }
    let problems = state.problems.into_iter();
    checks.extend(problems.map(|problem| Check::ok("archive", problem).but(Verdict::Problem, MEND_ARCHIVE)));
    checks
}

fn tmux() -> Check {
    match Command::new("tmux").arg("-V").output() {
        Ok(output) => Check::ok("tmux", String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Err(_) => Check::ok("tmux", "not found".to_owned())
            .but(Verdict::Warning, "Install tmux and run sessions in it, to use `ccmsg rename`."),
    }
}

fn watches(is_polling: bool) -> Check {
    match platform::watch_limit() {
        _ if is_polling => Check::ok("watches", "the broker could not set one, and polls".to_owned())
            .but(Verdict::Warning, RAISE_WATCHES),
        Some(limit) if limit < COMFORTABLE_WATCHES => {
            Check::ok("watches", format!("only {limit} allowed")).but(Verdict::Warning, RAISE_WATCHES)
        }
        Some(limit) => Check::ok("watches", format!("{limit} allowed")),
        None => Check::ok("watches", "no limit on this system".to_owned()),
    }
}

fn mesh(network: NetworkState, problem: Option<String>) -> Option<Check> {
    let check = Check::ok("mesh", problem.unwrap_or_else(|| format!("NATS is {network}")));
    match network {
        NetworkState::Off => None,
        NetworkState::Online => Some(check),
        _ => Some(check.but(
            Verdict::Problem,
            "Check the server named by --nats, and this broker's credentials for it.",
        )),
    }
}

impl Check {
    fn ok(name: &'static str, found: String) -> Self {
        Self { name, verdict: Verdict::Ok, found, remedy: None }
    }

    fn but(self, verdict: Verdict, remedy: &'static str) -> Self {
        Self { verdict, remedy: Some(remedy), ..self }
    }

    fn print(&self) -> std::io::Result<()> {
        let (style, mark) = match self.verdict {
            Verdict::Ok => (GOOD, "✓"),
            Verdict::Warning => (URGENT, "!"),
            Verdict::Problem => (BAD, "✗"),
        };
        say!("{style}{mark}{style:#} {:8} {}", self.name, line(&self.found))?;
        self.remedy.iter().try_for_each(|remedy| say!("           {remedy}"))
    }
}
