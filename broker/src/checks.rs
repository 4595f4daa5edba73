//! What `ccmsg doctor` reports. The broker does the looking, since its PATH, rights and limits are the
//! ones that count. To add a line, write a function here and call it from `local/check.rs`.

use std::{
    io::{self, Write},
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
};

use ccmsg_control::start::find_program;
use ccmsg_live::Live;
use ccmsg_protocol::{Check, NetworkState};
use ccmsg_watchers::{health::HomeHealth, platform, version::NEWEST_TRIED, watch::Polling};

use crate::public_url::PublicUrl;

/// Enough for a few hundred sessions beside an editor or two.
const COMFORTABLE_WATCHES: u64 = if cfg!(target_os = "linux") { 8192 } else { 512 };
const RAISE_WATCHES: &str = if cfg!(target_os = "linux") {
    "Run `sudo sysctl fs.inotify.max_user_watches=524288 fs.inotify.max_user_instances=512`."
} else {
    "Raise the broker's limit on open files, as with `ulimit -n`."
};
/// Of the things in one home that cannot be read.
const CAUSES_NAMED: usize = 5;

/// What can be checked with no broker running.
pub fn of_machine(homes: &[PathBuf], polling: Option<Polling>) -> Vec<Check> {
    let mut checks: Vec<Check> = homes.iter().flat_map(|path| home(path)).collect();
    checks.extend([tmux(), claude(), watches(polling)]);
    checks
}

fn home(path: &Path) -> Vec<Check> {
    let health = match HomeHealth::of(path) {
        Ok(health) => health,
        Err(error) => {
            let remedy = match error.kind() {
                io::ErrorKind::NotFound => {
                    "Run Claude Code once, or name its home with --config-home or CLAUDE_CONFIG_DIR."
                }
                _ => "Let the broker's user read it. Until then nothing can be told of its sessions.",
            };
            return vec![Check::problem("home", format!("{}: {error}", path.display()), remedy)];
        }
    };
    let counts =
        format!("{}: {} transcripts, {} running", path.display(), health.transcripts, health.running);
    let mut checks = vec![Check::ok("home", counts)];
    if health.elsewhere > 0 {
        let found =
            format!("{} registered in a container or on another machine, and not listed", health.elsewhere);
        checks.push(Check::warning(
            "home",
            found,
            "Run a broker where they run, and join the two in a mesh.",
        ));
    }
    if let Some(version) = health.untried_version {
        let found =
            format!("sessions run Claude Code {version}, and the newest that was tried is {NEWEST_TRIED}");
        let remedy = "It may well work. If a row looks wrong or a screen is not recognised, update ccmsg.";
        checks.push(Check::warning("home", found, remedy));
    }
    let mut causes = health.unreadable;
    if causes.len() > CAUSES_NAMED {
        let more = causes.split_off(CAUSES_NAMED).len();
        causes.push(format!("and {more} more that cannot be read"));
    }
    let remedy = "Let the broker's user read it. Until then lists and searches lack it.";
    checks.extend(causes.into_iter().map(|cause| Check::problem("home", cause, remedy)));
    checks
}

fn tmux() -> Check {
    match find_program("tmux").ok().and_then(|tmux| Command::new(tmux).arg("-V").output().ok()) {
        Some(output) => Check::ok("tmux", String::from_utf8_lossy(&output.stdout).trim()),
        None => Check::warning(
            "tmux",
            "not on the broker's PATH",
            "Install tmux there, so that ccmsg can start sessions. Those that already run in tmux are reached without it.",
        ),
    }
}

fn claude() -> Check {
    match find_program("claude") {
        Ok(program) => Check::ok("claude", program.to_string_lossy()),
        Err(_) => Check::warning(
            "claude",
            "not on the broker's PATH",
            "Put it there, so that `ccmsg new` and `ccmsg resume` can start sessions.",
        ),
    }
}

fn watches(polling: Option<Polling>) -> Check {
    match (polling, platform::watch_limit()) {
        (Some(Polling::NoWatch), _) => {
            Check::warning("watches", "the broker could not set one, and polls", RAISE_WATCHES)
        }
        (Some(Polling::OnNetwork(folder)), _) => Check::warning(
            "watches",
            format!(
                "{} is on a network disk, where a watch misses changes; the broker polls",
                folder.display()
            ),
            "Keep it on a local disk to see changes at once.",
        ),
        (None, Some(limit)) if limit < COMFORTABLE_WATCHES => {
            Check::warning("watches", format!("only {limit} allowed"), RAISE_WATCHES)
        }
        (None, Some(limit)) => Check::ok("watches", format!("{limit} allowed")),
        (None, None) => Check::ok("watches", "the limit is not known"),
    }
}

/// Nothing, unless one of these folders takes no file.
pub(crate) fn state(folders: &[PathBuf]) -> Option<Check> {
    let remedy =
        "Make room on its disk, or mend its rights. Until then edits and dumps fail, and searches are slow.";
    folders.iter().filter(|folder| folder.exists()).find_map(|folder| {
        let error = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(b"\n")).err()?;
        Some(Check::problem("state", format!("cannot write in {}: {error}", folder.display()), remedy))
    })
}

/// A line for each one that cannot be used.
pub(crate) fn workspaces(live: &Live) -> Vec<Check> {
    let failures = live.workspaces().into_iter().filter_map(|workspace| {
        let error = live.check(&workspace.name).err()?;
        let remedy = format!("Mend that, or run `ccmsg workspace remove {}`.", *workspace.name);
        Some(Check::problem("live", format!("{}: {}", *workspace.name, error.msg), remedy))
    });
    failures.collect()
}

/// How other devices reach the broker. `plain` is where it listens without TLS.
pub(crate) fn address(plain: SocketAddr, public_url: Option<&PublicUrl>) -> Vec<Check> {
    let mut checks = Vec::new();
    if !plain.ip().is_loopback() {
        checks.push(Check::warning(
            "address",
            format!("other machines can connect to {plain}, and that traffic is not encrypted"),
            "Listen on loopback, behind a TLS proxy on this machine or beside tls-listen.",
        ));
    }
    checks.push(match public_url {
        None => Check::ok("address", "no public-url is set, so no phone can be paired"),
        Some(url) if url.is_in_clear() => Check::warning(
            "address",
            format!("{url} is not HTTPS, so no phone can be paired"),
            "Serve it through TLS, and give that address as public-url.",
        ),
        Some(url) => Check::ok("address", format!("devices are sent to {url}")),
    });
    checks
}

pub(crate) fn mesh(network: NetworkState, problem: Option<String>) -> Option<Check> {
    let found = problem.unwrap_or_else(|| format!("NATS is {network}"));
    match network {
        NetworkState::Off => None,
        NetworkState::Online => Some(Check::ok("mesh", found)),
        _ => Some(Check::problem(
            "mesh",
            found,
            "Check the server named by --nats, and this broker's credentials for it.",
        )),
    }
}
