//! A launch agent of macOS.

use std::path::{Path, PathBuf};

use super::{Launch, Manager, ask, tell};
use crate::config::expand_home;

const LABEL: &str = "ccmsg";

pub(super) struct Launchd;

impl Manager for Launchd {
    fn file(&self) -> anyhow::Result<PathBuf> {
        expand_home(Path::new(&format!("~/Library/LaunchAgents/{LABEL}.plist")))
    }

    /// It is started again after a crash, but not after `ccmsg stop` or a wrong config file.
    fn definition(&self, launch: &Launch) -> String {
        let command: String = launch.command.iter().map(|word| string(word)).collect();
        let variable = |(name, value): &(&str, String)| format!("<key>{name}</key>{}", string(value));
        let variables: String = launch.variables.iter().map(variable).collect();
        let log = string(&launch.log.to_string_lossy());
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{command}</array>
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>Crashed</key><true/></dict>
  <key>AbandonProcessGroup</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>StandardErrorPath</key>{log}
</dict>
</plist>
"#
        )
    }

    fn start(&self, file: &Path) -> anyhow::Result<()> {
        self.stop()?;
        tell("launchctl", &["bootstrap", &domain(), &file.to_string_lossy()])?;
        Ok(())
    }

    fn stop(&self) -> anyhow::Result<()> {
        if ask("launchctl", &["print", &service()])?.status.success() {
            tell("launchctl", &["bootout", &service()])?;
        }
        Ok(())
    }

    fn is_running(&self) -> anyhow::Result<bool> {
        let report = ask("launchctl", &["print", &service()])?.stdout;
        Ok(String::from_utf8_lossy(&report).lines().any(|line| line.trim() == "state = running"))
    }

    fn log(&self, launch: &Launch) -> String {
        launch.log.display().to_string()
    }
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn service() -> String {
    format!("{}/{LABEL}", domain())
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_variables_stay_text() {
        let launch = Launch {
            command: vec!["/Apps/R&D <x>/ccmsg".to_owned(), "serve".to_owned()],
            variables: vec![("PATH", "/a b:</string>".to_owned())],
            log: "/log".into(),
        };
        let definition = Launchd.definition(&launch);
        assert!(definition.contains("<string>/Apps/R&amp;D &lt;x&gt;/ccmsg</string><string>serve</string>"));
        assert!(definition.contains("<key>PATH</key><string>/a b:&lt;/string&gt;</string>"));
    }
}
