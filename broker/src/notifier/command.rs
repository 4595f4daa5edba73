//! `notify-command`: a person's own program, which gets each alert as JSON on its standard input.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, bail, ensure};
use ccmsg_protocol::{Alert, Check, Notice, frame};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Serialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::ChildStderr,
    sync::Semaphore,
    time::timeout,
};

use super::{
    alert::{self, TEXT_CHARS, one_line},
    blocking,
};

const AT_ONCE: usize = 4;
/// Of its standard error.
const KEPT_BYTES: usize = 1024;
/// A process that it left behind may hold its standard error open for ever.
const LAST_WORDS: Duration = Duration::from_millis(200);
const REMEDY: &str = "Mend `notify-command` in the config file, and try it with `ccmsg doctor --notify`.";

pub(super) struct Command {
    program: String,
    args: Vec<String>,
    time_limit: Duration,
    /// The dashboard's address, up to its `#`.
    page: String,
    slots: Semaphore,
    /// Of its latest run.
    failure: Mutex<Option<String>>,
}

/// What the command reads. A burst has its most urgent event at the top.
#[derive(Serialize)]
struct Input<'a> {
    #[serde(flatten)]
    first: Event<'a>,
    others: Vec<Event<'a>>,
    alert: Alert,
}

#[derive(Serialize)]
struct Event<'a> {
    #[serde(flatten)]
    notice: &'a Notice,
    link: String,
}

impl Command {
    /// `None` for an empty list of words.
    pub(super) fn new(words: &[String], time_limit: Duration, page: &str) -> Option<Self> {
        let (program, args) = words.split_first()?;
        Some(Self {
            program: program.clone(),
            args: args.to_vec(),
            time_limit,
            page: page.to_owned(),
            slots: Semaphore::new(AT_ONCE),
            failure: Mutex::default(),
        })
    }

    /// Runs it once, for the notices that are still open when its turn comes.
    pub(super) async fn tell(&self, still_open: impl Fn() -> Vec<Notice>) {
        let _slot = self.slots.acquire().await;
        let notices = still_open();
        let Some(alert) = alert::merge(&notices) else { return };
        let event = |notice| Event { notice, link: self.page.clone() + &alert::link(notice) };
        let others = notices[1..].iter().map(event).collect();
        let input = Input { first: event(&notices[0]), others, alert: self.with_whole_link(alert) };
        self.run_and_report(frame::encode(&input)).await;
    }

    pub(super) async fn test(&self, alert: Alert) -> Check {
        let _slot = self.slots.acquire().await;
        let alert = self.with_whole_link(alert);
        let input = serde_json::json!({
            "state": "test", "title": alert.title, "text": alert.body, "link": alert.link, "others": [], "alert": alert,
        });
        match self.run_and_report(frame::encode(&input)).await {
            Some(failure) => Check::problem("notify", failure, REMEDY),
            None => Check::ok("notify", format!("{} took the test", self.program)),
        }
    }

    pub(super) fn check(&self) -> Check {
        match self.failure.lock().clone() {
            Some(failure) => Check::problem("notify", failure, REMEDY),
            None => Check::ok("notify", format!("by running {}", self.program)),
        }
    }

    fn with_whole_link(&self, alert: Alert) -> Alert {
        Alert { link: self.page.clone() + &alert.link, ..alert }
    }

    /// Returns its failure. That names no argument, since one may be a webhook's secret address.
    async fn run_and_report(&self, mut input: Vec<u8>) -> Option<String> {
        input.push(b'\n');
        let failure = self.run(&input).await.err().map(|error| format!("{} {error:#}", self.program));
        if let Some(failure) = &failure {
            tracing::warn!("notify-command: {failure}");
        }
        self.failure.lock().clone_from(&failure);
        failure
    }

    async fn run(&self, input: &[u8]) -> anyhow::Result<()> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.args).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = blocking(move || Ok(command.spawn())).await?.context("cannot be started")?;
        let mut group = KillOnDrop(child.id().and_then(|pid| Pid::from_raw(pid as i32)));
        let mut stdin = child.stdin.take().context("has no standard input")?;
        let mut stderr = child.stderr.take().context("has no standard error")?;

        let mut said = Vec::new();
        let feed = async move {
            // It need not read its input.
            let _ = stdin.write_all(input).await;
        };
        let converse = async {
            tokio::join!(feed, listen(&mut stderr, &mut said));
            std::future::pending().await
        };
        let ended = tokio::select! {
            ended = timeout(self.time_limit, child.wait()) => ended,
            never = converse => never,
        };
        let Ok(status) = ended else {
            bail!("was still running after {} s, and was killed", self.time_limit.as_secs_f64());
        };
        // Its id is free again, and what it left running is its own business.
        group.0 = None;
        let status = status?;
        if !status.success() {
            let _ = timeout(LAST_WORDS, listen(&mut stderr, &mut said)).await;
        }
        let said = one_line(&String::from_utf8_lossy(&said), TEXT_CHARS);
        ensure!(status.success(), "failed ({status}){}{said}", if said.is_empty() { "" } else { ": " });
        Ok(())
    }
}

/// Keeps the start of what it says, and reads the rest so that it never blocks.
async fn listen(stderr: &mut ChildStderr, said: &mut Vec<u8>) {
    let mut buffer = [0; KEPT_BYTES];
    while let Ok(count @ 1..) = stderr.read(&mut buffer).await {
        said.extend_from_slice(&buffer[..count]);
        said.truncate(KEPT_BYTES);
    }
}

/// Ends a command with all that it started, past its time or when the broker stops.
struct KillOnDrop(Option<Pid>);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
