use std::{
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Command, ExitStatus, Stdio},
    sync::mpsc,
};

use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, Scratch, Value, eventually, json};

/// A process that the test started, and that ends with it.
pub struct Child {
    pub process: std::process::Child,
    lines: mpsc::Receiver<String>,
}

impl Child {
    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { process, lines }
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Its next line of output; `None` once it has closed that.
    #[track_caller]
    pub fn line(&self) -> Option<String> {
        match self.lines.recv_timeout(PATIENCE) {
            Err(mpsc::RecvTimeoutError::Timeout) => panic!("the process printed nothing more"),
            other => other.ok(),
        }
    }

    /// Its output up to and including the first line that holds `text`.
    #[track_caller]
    pub fn until(&self, text: &str) -> Vec<String> {
        let mut seen = Vec::new();
        while seen.last().is_none_or(|line: &String| !line.contains(text)) {
            seen.push(self.line().unwrap_or_else(|| panic!("it ended without printing {text:?}: {seen:?}")));
        }
        seen
    }

    /// Does nothing once it has been reaped, when its pid may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.process), signal).unwrap();
        }
    }

    /// A figure of its `/proc` status, such as `VmRSS` in kB.
    pub fn status(&self, name: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(&format!("{name}:"))).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    }

    /// From files and sockets, since it started.
    pub fn bytes_read(&self) -> u64 {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.pid())).unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    /// How many inotify watches it holds.
    pub fn watches(&self) -> usize {
        let infos = fs::read_dir(format!("/proc/{}/fdinfo", self.pid())).unwrap();
        infos
            .filter_map(|info| fs::read_to_string(info.ok()?.path()).ok())
            .map(|info| info.matches("inotify wd:").count())
            .sum()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.try_wait().unwrap().is_none()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the process to end", || self.process.try_wait().unwrap())
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.process.wait().unwrap();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A real process, listed in the registry as Claude Code would list itself.
pub struct FakeSession {
    pub child: Child,
    pub entry: Value,
    pub file: PathBuf,
}

impl FakeSession {
    pub fn start(scratch: &Scratch, sid: &str) -> Self {
        Self::running(scratch, sid, "", &[])
    }

    /// `prelude` is shell code that it runs first.
    pub fn running(scratch: &Scratch, sid: &str, prelude: &str, env: &[(&str, &str)]) -> Self {
        let mut command = scratch.command("/bin/sh");
        command.args(["-c", &format!("{prelude}\necho ready; read line")]).envs(env.iter().copied());
        let child = Child::spawn(command.stdin(Stdio::piped()));
        child.until("ready");
        let (entry, file) =
            (Self::entry(scratch, sid, child.pid()), format!("sessions/{}.json", child.pid()));
        Self { file: scratch.write(scratch.config_home().join(file), entry.to_string()), child, entry }
    }

    /// The registry entry of a process that the test started.
    pub fn entry(scratch: &Scratch, sid: &str, pid: u32) -> Value {
        let mut entry = json!({
            "pid": pid, "sessionId": sid, "cwd": scratch.home.join("shop"), "kind": "interactive",
            "startedAt": ccmsg_protocol::now_ms(), "status": "idle", "name": "shop-1", "nameSource": "derived",
        });
        if let Ok(stat) = fs::read_to_string(format!("/proc/{pid}/stat")) {
            entry["procStart"] = json!(stat.rsplit_once(") ").unwrap().1.split(' ').nth(19));
            entry["pidDomain"] =
                json!(format!("linux::{}", fs::read_link(format!("/proc/{pid}/ns/pid")).unwrap().display()));
        }
        entry
    }

    /// Rewrites fields of its entry in place.
    pub fn set(&mut self, fields: Value) {
        self.entry = super::records::with(self.entry.take(), fields);
        fs::write(&self.file, self.entry.to_string()).unwrap();
    }
}
