//! A `notify-command` that writes down what it is told, and sessions that come to need a person.

use std::fs;

use ccmsg_protocol::now_ms;

use super::{FakeSession, Scratch, Value, eventually, json, sid};

impl Scratch {
    pub fn configure(&self, lines: &str) {
        self.write(".config/ccmsg/config.toml", lines);
    }

    /// `more` are further lines of the config file.
    pub fn record_notifications(&self, more: &str) {
        let command = json!(["sh", "-c", "cat >> \"$0\"", self.home.join("told")]);
        self.configure(&format!("notify-command = {command}\n{more}"));
    }

    /// What each run of the command has read so far.
    pub fn told(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.home.join("told")).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The title of each event so far, those within bursts too.
    pub fn told_titles(&self) -> Vec<String> {
        let mut titles = Vec::new();
        for told in self.told() {
            let events = [&told].into_iter().chain(told["others"].as_array().unwrap());
            titles.extend(events.map(|event| event["title"].as_str().unwrap().to_owned()));
        }
        titles
    }

    #[track_caller]
    pub fn is_told_of(&self, title: &str) {
        eventually(title, || self.told_titles().iter().any(|told| told == title).then_some(()));
    }

    pub fn named_session(&self, number: u32, title: &str) -> FakeSession {
        let mut session = FakeSession::start(self, &sid(number));
        session.set(json!({"name": title, "nameSource": "user", "startedAt": 1}));
        session
    }

    pub fn waiting_session(&self, number: u32, title: &str) -> FakeSession {
        let mut session = self.named_session(number, title);
        session.enter("waiting");
        session
    }
}

impl FakeSession {
    pub fn enter(&mut self, status: &str) {
        self.set(json!({"status": status, "waitingFor": "input needed", "statusUpdatedAt": now_ms()}));
    }
}
