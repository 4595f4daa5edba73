//! A user unit of systemd.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::{Launch, Manager, tell};

const UNIT: &str = "ccmsg.service";
const TEMPLATE: &str = include_str!("../../../examples/ccmsg.service");
const TEMPLATE_COMMAND: &str = "ExecStart=%h/.cargo/bin/ccmsg serve\n";

pub(super) struct Systemd;

impl Manager for Systemd {
    fn file(&self) -> anyhow::Result<PathBuf> {
        Ok(etcetera::base_strategy::Xdg::new()?.config_dir().join("systemd/user").join(UNIT))
    }

    fn definition(&self, launch: &Launch) -> String {
        let command: Vec<String> = launch.command.iter().map(|word| quoted(word)).collect();
        let command = command.join(" ");
        let variable =
            |(name, value): &(&str, String)| format!("Environment={}\n", quoted(&format!("{name}={value}")));
        let variables: String = launch.variables.iter().map(variable).collect();
        // The colon keeps a dollar sign in a path from naming a variable.
        TEMPLATE.replace(TEMPLATE_COMMAND, &format!("ExecStart=:{command}\n{variables}"))
    }

    fn start(&self, _: &Path) -> anyhow::Result<()> {
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", UNIT])?;
        // Fails for a unit that was never loaded, which has no failure to forget either.
        let _ = systemctl(&["reset-failed", UNIT]);
        systemctl(&["restart", UNIT])?;
        Ok(())
    }

    fn stop(&self) -> anyhow::Result<()> {
        systemctl(&["disable", "--now", UNIT])?;
        Ok(())
    }

    fn is_running(&self) -> anyhow::Result<bool> {
        Ok(systemctl(&["show", "--value", "--property=ActiveState", UNIT])?.trim() == "active")
    }

    fn log(&self, _: &Launch) -> String {
        format!("`journalctl --user -u {UNIT}`")
    }
}

fn systemctl(arguments: &[&str]) -> anyhow::Result<String> {
    tell("systemctl", &[&["--user"], arguments].concat())
}

/// By the rules of systemd.syntax(7), with `%` kept from being a specifier.
fn quoted(word: &str) -> String {
    let escaped = word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\r', "\\r");
    format!("\"{}\"", escaped.replace('%', "%%"))
}
