//! The keys that say when and how a person is told.

use std::{path::Path, time::Duration};

use ccmsg_broker::NotifyConfig;
use url::Url;

use super::{ConfigFile, expand_home};
use crate::exit::Exit;

const MOST_SECONDS: f64 = 86_400.0;

impl ConfigFile {
    pub(crate) fn notify(&self) -> anyhow::Result<NotifyConfig> {
        let defaults = NotifyConfig::default();
        let time_limit = self.seconds("notify-timeout", self.notify_timeout, 1.0)?;
        let delay = self.seconds("notify-after", self.notify_after, 0.0)?;
        let long_turn = self.seconds("notify-long-turn", self.notify_long_turn, 0.0)?;
        let push_services = self.push_services.iter().map(|service| self.push_service(service));
        Ok(NotifyConfig {
            command: self.notify_command()?,
            command_time_limit: time_limit.unwrap_or(defaults.command_time_limit),
            delay: delay.unwrap_or(defaults.delay),
            long_turn: long_turn.unwrap_or(defaults.long_turn),
            push_services: push_services.collect::<Result<_, _>>()?,
        })
    }

    fn notify_command(&self) -> anyhow::Result<Vec<String>> {
        let Some(value) = self.notify_command.clone() else { return Ok(Vec::new()) };
        let misshapen =
            || self.refusal(r#"notify-command must be like ["program", "argument"]; no shell splits it"#);
        let mut words: Vec<String> = value.try_into().map_err(|_| misshapen())?;
        let Some(program) = words.first_mut() else { return Ok(words) };
        if program.trim().is_empty() {
            Err(misshapen())?;
        }
        // A bare name is looked for on the PATH.
        if program.contains('/') {
            let folder = self.path.parent().unwrap_or(&self.path);
            let path = std::path::absolute(folder.join(expand_home(Path::new(program))?))?;
            *program = path.to_string_lossy().into_owned();
        }
        Ok(words)
    }

    fn seconds(&self, key: &str, given: Option<f64>, least: f64) -> Result<Option<Duration>, Exit> {
        if given.is_some_and(|seconds| !(least..=MOST_SECONDS).contains(&seconds)) {
            return Err(self.refusal(&format!("{key} must be from {least} to {MOST_SECONDS} seconds")));
        }
        Ok(given.map(Duration::from_secs_f64))
    }

    fn push_service(&self, service: &str) -> Result<String, Exit> {
        match Url::parse(service) {
            Ok(url) if matches!(url.scheme(), "https" | "http") && url.path() == "/" => {
                Ok(url.origin().ascii_serialization())
            }
            _ => {
                Err(self.refusal("each of push-services must be like https://push.example.com, with no path"))
            }
        }
    }

    fn refusal(&self, rule: &str) -> Exit {
        Exit::Usage(format!("{}: {rule}", self.path.display()))
    }
}
