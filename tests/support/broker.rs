use std::{fs, path::PathBuf, process::Command};

use rustix::process::Signal;

use super::{Child, Peer, Scratch, Value, json};

/// The real binary, serving.
pub struct Broker {
    pub child: Child,
    pub url: String,
    pub token: String,
    pub socket: PathBuf,
    log: PathBuf,
}

impl Broker {
    /// `command` must be `ccmsg serve --json`, on the scratch state folder.
    pub fn start(scratch: &Scratch, command: &mut Command) -> Self {
        let log = scratch.home.join("broker.log");
        let child =
            Child::spawn(command.stderr(fs::File::options().append(true).create(true).open(&log).unwrap()));
        let line = child.line().unwrap_or_else(|| panic!("no start: {}", fs::read_to_string(&log).unwrap()));
        let url = serde_json::from_str::<Value>(&line).unwrap()["endpoint"].as_str().unwrap().to_owned();
        let token = fs::read_to_string(scratch.state("token")).unwrap().trim().to_owned();
        Self { child, url, token, socket: scratch.state("ccmsg.sock"), log }
    }

    /// `host:port`.
    pub fn address(&self) -> &str {
        self.url.split('/').nth(2).unwrap()
    }

    /// A connection that has not greeted.
    pub fn connect(&self) -> Peer {
        Peer::websocket(&self.url, &self.token)
    }

    pub fn user(&self) -> Peer {
        self.connect().greeting(json!({"role": "user"}))
    }

    /// A session with the owner's credential.
    pub fn session(&self, sid: &str) -> Peer {
        self.session_with(&self.token, sid)
    }

    pub fn session_with(&self, token: &str, sid: &str) -> Peer {
        Peer::websocket(&self.url, token).greeting(json!({"role": "session", "sid": sid}))
    }

    /// The snapshot of a whole-value topic.
    pub fn value(&self, topic: &str) -> Value {
        self.user().subscribe(topic)
    }

    /// What it wrote to standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn stop(mut self) {
        self.child.signal(Signal::TERM);
        assert!(self.child.wait().success());
    }

    pub fn kill(mut self) {
        self.child.kill();
    }
}

/// A failed test shows what the broker said.
impl Drop for Broker {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The broker's log:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
