//! A real Claude Code that asks before everything, and the broker through which it is answered.

use std::{cell::RefCell, fs, path::Path};

use super::{Broker, Claude, Peer, Ran, Scratch, Value, eventually, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Terminal,
    /// The session does not know that it runs in tmux.
    Hook,
}

pub struct Asking<'a> {
    pub claude: Claude,
    pub scratch: &'a Scratch,
    pub user: Peer,
    topic: String,
    last_id: Value,
    /// Shown when a test fails.
    last_row: Value,
    script: RefCell<Value>,
}

/// A model's call of a shell command.
pub fn bash(command: &str) -> Value {
    json!({"tool": "Bash", "input": {"command": command}})
}

impl<'a> Asking<'a> {
    /// `broker` must be the one of `scratch`. `options` go to the harness.
    pub fn start(scratch: &'a Scratch, broker: &Broker, route: Route, options: &[&str]) -> Self {
        let permissions = json!({"permissions": {"defaultMode": "default", "allow": ["Agent"]}});
        scratch.write(".claude/settings.json", permissions.to_string());
        let programs = Path::new(env!("CARGO_BIN_EXE_ccmsg")).parent().unwrap();
        let [state, notes] = [scratch.state(""), scratch.home.join("notes")];
        let mut all = Vec::new();
        for folder in [programs, &state, &notes] {
            all.extend(["--share", folder.to_str().unwrap()]);
        }
        if route == Route::Hook {
            scratch.run(&["hook", "install"]).ok();
            all.push("--hide-tmux");
        }
        let claude = Claude::start(scratch, json!({}), &[&all, options].concat());
        let topic = format!("session_summary:{}", claude.sid);
        let mut asking = Self {
            claude,
            scratch,
            user: broker.user(),
            topic,
            last_id: Value::Null,
            last_row: Value::Null,
            script: json!({}).into(),
        };
        asking.follow(broker);
        asking
    }

    /// Reads its rows from this broker from now on.
    pub fn follow(&mut self, broker: &Broker) {
        self.user = broker.user();
        self.user.subscribe(&self.topic);
    }

    /// Has the model give `replies` whenever it reads `trigger`.
    pub fn on(&self, trigger: &str, replies: Value) {
        self.script.borrow_mut()[trigger] = replies;
        let next = self.scratch.write("script.next", self.script.borrow().to_string());
        fs::rename(next, self.scratch.home.join("script.json")).unwrap();
    }

    /// Types a prompt once the session is idle.
    pub fn prompt(&self, prompt: &str, replies: Value) {
        self.is("idle");
        self.on(prompt, replies);
        self.claude.say(prompt);
    }

    /// Waits for this status in Claude Code's own entry.
    #[track_caller]
    pub fn is(&self, status: &str) {
        let file = self.scratch.config_home().join(format!("sessions/{}.json", self.claude.pid));
        let entry = || serde_json::from_slice::<Value>(&fs::read(&file).ok()?).ok();
        eventually(status, || entry().filter(|entry| entry["status"] == status));
    }

    /// The next ask that can be answered, and whose call mentions `text`.
    #[track_caller]
    pub fn asks(&mut self, text: &str) -> Value {
        let last_id = self.last_id.take();
        let ask = self.asks_where(|ask| {
            ask["route"].is_string() && ask["id"] != last_id && ask["call"].to_string().contains(text)
        });
        self.last_id = ask["id"].clone();
        ask
    }

    #[track_caller]
    pub fn asks_where(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            self.last_row = self.user.frame(&self.topic)["data"]["session"].take();
            if wanted(&self.last_row["ask"]) {
                return self.last_row["ask"].clone();
            }
        }
    }

    pub fn answer(&self, ask: &Value, how: &[&str]) -> Ran {
        self.scratch.run(&[&["answer", &self.claude.sid, "--ask", ask["id"].as_str().unwrap()], how].concat())
    }

    /// The arguments of the op that allows an ask.
    pub fn allowing(&self, ask: &Value) -> Value {
        json!({"sid": self.claude.sid, "ask_id": ask["id"], "decision": "allow"})
    }

    /// Presses 1 in the terminal, once the dialog takes keys.
    pub fn allow_in_terminal(&self, showing: &str) {
        let is_ready = |screen: String| screen.contains(showing) && screen.contains("❯ 1. Yes");
        eventually(showing, || is_ready(self.claude.tmux.screen()).then_some(()));
        // A new dialog drops keys for a moment, and nothing shows when that is over.
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.claude.tmux.run(&["send-keys", "1"]);
    }

    pub fn has(&self, file: &str) -> bool {
        self.scratch.home.join("shop").join(file).exists()
    }

    #[track_caller]
    pub fn makes(&self, file: &str) {
        eventually(file, || self.has(file).then_some(()));
    }

    /// Waits until the conversation holds `text`, and returns all of it.
    #[track_caller]
    pub fn records(&self, text: &str) -> String {
        let tail = || self.scratch.run(&["tail", &self.claude.sid, "--all"]).out;
        eventually(text, || Some(tail()).filter(|tail| tail.contains(text)))
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The last row read: {}", self.last_row);
        }
    }
}
