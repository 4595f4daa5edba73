//! `new` and `resume`, which differ only in what they ask for.

use std::io::{self, IsTerminal, Write};

use ccmsg_client::{Client, Error};
use ccmsg_protocol::{ErrorCode, InstanceId, SessionNewArgs, SessionResumeArgs, Start, StartState};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, block, line, remark, say, short},
};

#[derive(clap::Args)]
pub(crate) struct NewArgs {
    /// The folder to work in [default: this one, or the home folder on another machine]
    dir: Option<String>,
    /// The first prompt
    prompt: Vec<String>,
    /// The config home to start it in, if the broker serves several [default: its first]
    #[arg(long, value_name = "DIR")]
    config_home: Option<String>,
    #[command(flatten)]
    trust: Trust,
}

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    #[command(flatten)]
    name: SessionName,
    /// A prompt to send once it runs
    prompt: Vec<String>,
    /// The folder to work in [default: the session's own]
    #[arg(long)]
    dir: Option<String>,
    #[command(flatten)]
    trust: Trust,
}

#[derive(clap::Args)]
struct Trust {
    /// Should Claude Code ask whether you trust the folder, whose files can then run code, answer yes
    #[arg(long)]
    trust: bool,
}

pub(super) async fn new(args: NewArgs, context: &Context) -> anyhow::Result<()> {
    let client = context.connect().await?;
    let default_dir = if context.is_local(&client) { "." } else { "~" };
    let cwd = path_for(&client, context, args.dir.as_deref().unwrap_or(default_dir))?;
    let config_home = args.config_home.map(|home| path_for(&client, context, &home)).transpose()?;
    let request = async |trusted_folder| {
        let new = SessionNewArgs {
            cwd: cwd.clone(),
            prompt: joined(&args.prompt),
            config_home: config_home.clone(),
            trusted_folder,
            idempotency_key: None,
        };
        client.call(new).await.map(|result| (result.instance, result.start))
    };
    start(request, &args.trust, context).await
}

pub(super) async fn resume(args: ResumeArgs, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let cwd = args.dir.map(|dir| path_for(&session.client, context, &dir)).transpose()?;
    let request = async |trusted_folder| {
        let resume = SessionResumeArgs {
            sid: session.sid.clone(),
            cwd: cwd.clone(),
            prompt: joined(&args.prompt),
            trusted_folder,
            idempotency_key: None,
        };
        match session.client.call(resume).await {
            Ok(result) => Ok((result.instance, result.start)),
            Err(Error::Refused(refusal))
                if refusal.code == ErrorCode::NotFound && refusal.msg.contains("; choose") =>
            {
                Err(refusal.code.because(format!("{} with --dir", refusal.msg)).into())
            }
            Err(error) => Err(error),
        }
    };
    start(request, &args.trust, context).await
}

/// `request` takes the folder that the person trusts.
async fn start(
    request: impl AsyncFn(Option<String>) -> Result<(InstanceId, Start), Error>,
    trust: &Trust,
    context: &Context,
) -> anyhow::Result<()> {
    let (mut instance, mut start) = request(None).await?;
    if start.state == StartState::NeedsTrust && (trust.trust || person_trusts(&start, context)?) {
        (instance, start) = request(Some(start.cwd)).await?;
    }
    let name = short(&start.sid);
    if context.json {
        output::json(&json!({"instance": instance, "start": start}))?;
    } else if start.state == StartState::Running {
        say!("{name} runs in {}. `ccmsg attach {name}` takes you there.", line(&start.cwd))?;
    }
    let shortfall = match (start.state, &start.prompt_problem) {
        (StartState::Running, None) => return Ok(()),
        (StartState::Running, Some(problem)) => format!("the prompt did not arrive: {problem}"),
        (StartState::NeedsTrust, _) => format!(
            "nothing was started, since Claude Code asks whether you trust {}. If you do, add --trust",
            line(&start.cwd)
        ),
        (StartState::NeedsTerminal, problem) => format!(
            "Claude Code was started, and waits at this screen{}:\n\n{}\n\nAnswer it there: {}",
            if problem.is_some() { " without your prompt" } else { "" },
            start.screen.as_deref().unwrap_or_default(),
            start.attach_command.as_deref().unwrap_or_default(),
        ),
    };
    Err(Exit::Negative(shortfall))?
}

/// Asks, if there is someone to ask.
fn person_trusts(start: &Start, context: &Context) -> io::Result<bool> {
    if context.json || !io::stdin().is_terminal() {
        return Ok(false);
    }
    remark!("Claude Code asks:\n\n{}\n", block(start.screen.as_deref().unwrap_or_default()));
    write!(io::stderr(), "Do you trust {}? [y/N] ", line(&start.cwd))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A relative path has a meaning only on this machine.
fn path_for(client: &Client, context: &Context, path: &str) -> anyhow::Result<String> {
    if path.is_empty() {
        Err(Exit::Usage("the folder's name is empty".to_owned()))?;
    }
    if path.starts_with('~') || !context.is_local(client) {
        return Ok(path.to_owned());
    }
    let absolute = std::path::absolute(path)?.into_os_string().into_string();
    Ok(absolute.map_err(|_| Exit::Usage("the folder's name is not UTF-8 text".to_owned()))?)
}

fn joined(words: &[String]) -> Option<String> {
    Some(words.join(" ")).filter(|prompt| !prompt.is_empty())
}
