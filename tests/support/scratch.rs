use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Broker, Value};

/// A HOME of its own, holding the config home and the state folder at their default places.
pub struct Scratch {
    pub home: PathBuf,
    _folder: tempfile::TempDir,
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub struct Transcript {
    pub sid: String,
    pub path: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("cc").tempdir().unwrap();
        Self { home: folder.path().canonicalize().unwrap(), _folder: folder }
    }

    pub fn config_home(&self) -> PathBuf {
        self.home.join(".claude")
    }

    pub fn state(&self, name: &str) -> PathBuf {
        self.home.join(".local/state/ccmsg").join(name)
    }

    /// Writes a file below HOME, or at an absolute path, with the folders that it needs.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// The transcript of a session. The file appears with its first append.
    pub fn transcript(&self, sid: &str) -> Transcript {
        Transcript {
            sid: sid.to_owned(),
            path: self.config_home().join(format!("projects/-shop/{sid}.jsonl")),
        }
    }

    /// A program that sees nothing of the real environment but PATH.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", &self.home)
            .env("TZ", "UTC")
            .env("TMUX_TMPDIR", &self.home)
            .env("PATH", std::env::var_os("PATH").unwrap());
        command.current_dir(&self.home).stdin(Stdio::null());
        command
    }

    pub fn ccmsg(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_ccmsg"));
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.ccmsg(args))
    }

    /// A broker on a free port.
    pub fn serve(&self) -> Broker {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, options: &[&str]) -> Broker {
        Broker::start(self, self.ccmsg(&["serve", "--json", "--listen", "127.0.0.1:0"]).args(options))
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// What a successful command printed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) {
        assert!(self.code == code && self.err.contains(saying), "expected {code} and {saying:?}: {self:?}");
    }
}

impl Transcript {
    pub fn append(&self, bytes: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path.parent().unwrap()).unwrap();
        fs::File::options()
            .append(true)
            .create(true)
            .open(&self.path)
            .unwrap()
            .write_all(bytes.as_ref())
            .unwrap();
        self
    }

    pub fn add(&self, records: impl IntoIterator<Item = Value>) -> &Self {
        self.append(super::records::lines(records))
    }

    pub fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    /// A path in the folder that holds the session's agents and workflows.
    pub fn beside(&self, path: &str) -> PathBuf {
        self.path.with_extension("").join(path)
    }

    pub fn topic(&self) -> String {
        format!("transcript:{}", self.sid)
    }

    pub fn status_topic(&self) -> String {
        format!("session_status:{}", self.sid)
    }
}
