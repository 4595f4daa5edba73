//! clap's completion scripts, taught to offer the running sessions.

use std::{io::Write, time::Duration};

use ccmsg_protocol::Topic;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{
    context::Context,
    listing::Listing,
    output::{line, say, short},
};

/// A person is waiting at the Tab key.
const SESSIONS_WITHIN: Duration = Duration::from_secs(1);

/// Only ids are offered, so nothing that a session says is ever evaluated by a shell.
const BASH: &str = r#"
_ccmsg_with_sessions() {
    local takes_one=" COMMANDS "
    if [[ $takes_one == *" ${COMP_WORDS[1]} "* && ($3 == "${COMP_WORDS[1]}" || $3 == -f) && $2 != -* ]]; then
        COMPREPLY=($(compgen -W "$(ccmsg completions --sessions 2>/dev/null | cut -f1)" -- "$2"))
    else
        _ccmsg "$@"
    fi
}
complete -F _ccmsg_with_sessions -o bashdefault -o default ccmsg
"#;
const ZSH: &str = r#"_ccmsg_sessions() {
    local -a sessions=(${(f)"$(ccmsg completions --sessions 2>/dev/null | tr '\t' :)"})
    _describe session sessions
}

"#;
const FISH: &str = "complete -c ccmsg -n '__fish_seen_subcommand_from COMMANDS' -f -a '(ccmsg completions --sessions 2>/dev/null)'\n";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(required_unless_present = "sessions")]
    shell: Option<Shell>,
    /// Print the id and title of each running session, for the scripts
    #[arg(long, hide = true)]
    sessions: bool,
}

pub(super) async fn run(args: &Args, context: &Context) -> anyhow::Result<()> {
    match args.shell {
        Some(shell) => Ok(std::io::stdout().write_all(script(shell)?.as_bytes())?),
        None => tokio::time::timeout(SESSIONS_WITHIN, print_sessions(context)).await?,
    }
}

fn script(shell: Shell) -> anyhow::Result<String> {
    let mut cli = crate::Cli::command();
    let takes_a_session =
        |command: &&clap::Command| command.get_positionals().any(|it| it.get_id() == "session");
    let commands: Vec<&str> =
        cli.get_subcommands().filter(takes_a_session).map(clap::Command::get_name).collect();
    let commands = commands.join(" ");
    let mut bytes = Vec::new();
    clap_complete::generate(shell, &mut cli, "ccmsg", &mut bytes);
    let script = String::from_utf8(bytes)?;
    Ok(match shell {
        Shell::Bash => script + &BASH.replace("COMMANDS", &commands),
        Shell::Fish => script + &FISH.replace("COMMANDS", &commands),
        Shell::Zsh => {
            let offer_sessions = |line: &str| {
                let is_session = line.trim_start_matches(['\'', ':']).starts_with("session -- ");
                if is_session { line.replace(":_default'", ":_ccmsg_sessions'") } else { line.to_owned() }
            };
            let script: String = script.split_inclusive('\n').map(offer_sessions).collect();
            script.replacen("_ccmsg() {", &format!("{ZSH}_ccmsg() {{"), 1)
        }
        _ => script,
    })
}

async fn print_sessions(context: &Context) -> anyhow::Result<()> {
    let listing = Listing::open(&context.connect_if_running().await?, Topic::RunningSessions).await?;
    for row in listing.rows() {
        say!("{}\t{}", short(&row.sid), line(row.title.as_deref().unwrap_or_default()))?;
    }
    Ok(())
}
