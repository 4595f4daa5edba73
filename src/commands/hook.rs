use std::{
    env,
    io::{self, Write},
    path::{self, Path, PathBuf},
};

use anyhow::Context as _;
use ccmsg_control::hook::{relay, settings};
use serde_json::json;

use crate::{
    context::Context,
    output::{self, line, say},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add the hook to settings.json in each config home, and keep all else there
    Install(Homes),
    /// Take it out again
    Remove(Homes),
    /// The hook itself, which Claude Code runs
    #[command(hide = true)]
    Run,
}

#[derive(clap::Args)]
pub(crate) struct Homes {
    /// A config home; may be repeated [default: those that `ccmsg serve` would watch]
    #[arg(long, value_name = "DIR")]
    config_home: Vec<PathBuf>,
}

pub(super) fn run(command: Command, context: &Context) -> anyhow::Result<()> {
    match command {
        Command::Install(homes) => {
            // A session's own PATH and environment may lead to neither.
            let program = env::current_exe()?;
            let state_dir = path::absolute(&context.state_dir)?;
            let command = [as_text(&program)?, "hook", "run", "--state-dir", as_text(&state_dir)?];
            let said = ["Added the hook to", "The hook is already in"];
            homes.change(context, said, |home| settings::install(home, &command))
        }
        Command::Remove(homes) => {
            homes.change(context, ["Removed the hook from", "The hook is not in"], settings::remove)
        }
        Command::Run => {
            // With no decision, the dialog is left to the terminal.
            let decision = relay(&context.state_dir, io::stdin()).unwrap_or_default();
            Ok(io::stdout().write_all(decision.as_bytes())?)
        }
    }
}

impl Homes {
    fn change(
        self,
        context: &Context,
        [if_changed, if_not]: [&str; 2],
        change: impl Fn(&Path) -> io::Result<bool>,
    ) -> anyhow::Result<()> {
        let homes = if self.config_home.is_empty() { context.file.config_homes()? } else { self.config_home };
        let mut report = Vec::new();
        for home in homes {
            let changed = change(&home)?;
            let file = settings::file(&home).to_string_lossy().into_owned();
            if !context.json {
                say!("{} {}.", if changed { if_changed } else { if_not }, line(&file))?;
            }
            report.push(json!({"file": file, "changed": changed}));
        }
        if context.json {
            output::json(&report)?;
        }
        Ok(())
    }
}

fn as_text(path: &Path) -> anyhow::Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8, so settings.json cannot name it", path.display()))
}
