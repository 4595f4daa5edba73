use std::{io, path::PathBuf, time::Duration};

use ccmsg_protocol::{
    ArchiveChooseArgs, ArchiveRemoveArgs, ArchiveRestoreArgs, ArchiveState, ArchiveStatusArgs,
    ArchiveSyncArgs,
};
use indicatif::DecimalBytes;

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, line, say, style::*},
    when,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Bring every copy up to date, and return when that is done
    Sync {
        /// Also read every copy through, to find damage
        #[arg(long)]
        verify: bool,
    },
    /// Put a session's files back, so that Claude Code can resume it
    Restore(SessionName),
    /// Remove copies for good. Claude Code's own files stay
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Rm {
        /// The session's id, the start of that, or its whole title. It is not copied again
        #[arg(group = "which")]
        session: Option<String>,
        /// All that were last written longer ago than this, such as 90d, 6mo or 1y
        #[arg(long, group = "which", value_name = "AGE", value_parser = age)]
        older_than: Option<Duration>,
    },
    /// Keep copies, also where the settings name a cleanupPeriodDays
    On(Home),
    /// Make no more copies. Those that outlived their transcript stay
    Off(Home),
}

#[derive(clap::Args)]
struct Home {
    /// A config home [default: all that are served]
    home: Option<PathBuf>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    match args.command {
        None => Ok(show(&context.connect().await?.call(ArchiveStatusArgs {}).await?, context)?),
        Some(Command::Sync { verify }) => sync(verify, context).await,
        Some(Command::Restore(name)) => restore(name, context).await,
        Some(Command::Rm { session, older_than }) => remove(session, older_than, context).await,
        Some(Command::On(home)) => choose(true, home, context).await,
        Some(Command::Off(home)) => choose(false, home, context).await,
    }
}

async fn sync(verify: bool, context: &Context) -> anyhow::Result<()> {
    let state = context.connect().await?.call(ArchiveSyncArgs { verify: Some(verify) }).await?;
    show(&state, context)?;
    if !state.problems.is_empty() {
        Err(Exit::Negative("the archive is not whole".to_owned()))?;
    }
    Ok(())
}

async fn restore(name: SessionName, context: &Context) -> anyhow::Result<()> {
    let session = name.resolve(context).await?;
    let restored = session.call(ArchiveRestoreArgs { sid: session.sid.clone() }).await?;
    Ok(match restored.files {
        _ if context.json => output::json(&restored),
        0 => say!("Nothing of {} is missing.", line(&restored.path)),
        files => say!("Restored {}: {}", count(files, "file"), line(&restored.path)),
    }?)
}

async fn remove(name: Option<String>, older_than: Option<Duration>, context: &Context) -> anyhow::Result<()> {
    let (removed, what) = match name {
        Some(name) => {
            let session = SessionName::from(name.as_str()).resolve_exactly(context).await?;
            let args = ArchiveRemoveArgs { sid: Some(session.sid.clone()), older_than_ms: None };
            (session.call(args).await?, format!("session {}", *session.sid))
        }
        None => {
            let older_than_ms = older_than.map(|age| age.as_millis() as u64);
            let removed =
                context.connect().await?.call(ArchiveRemoveArgs { sid: None, older_than_ms }).await?;
            let what = count(removed.sessions, "session");
            (removed, what)
        }
    };
    if context.json {
        return Ok(output::json(&removed)?);
    }
    Ok(say!("Removed {what} from the archive, and freed {}.", DecimalBytes(removed.bytes))?)
}

async fn choose(keep: bool, Home { home }: Home, context: &Context) -> anyhow::Result<()> {
    let home = home.map(std::path::absolute).transpose()?;
    let config_dir = home.map(|home| home.to_string_lossy().into_owned());
    Ok(show(&context.connect().await?.call(ArchiveChooseArgs { keep, config_dir }).await?, context)?)
}

fn show(state: &ArchiveState, context: &Context) -> io::Result<()> {
    if context.json {
        return output::json(state);
    }
    say!("{}", line(&summary(state)))?;
    for home in &state.homes {
        let (style, word) = if home.keeping { (GOOD, "Keeping") } else { (URGENT, "Not keeping") };
        say!("{style}{word}{style:#} {}: {}", line(&home.config_dir), line(&home.reason))?;
    }
    state.problems.iter().try_for_each(|problem| say!("{BAD}Problem:{BAD:#} {}", line(problem)))
}

pub(super) fn summary(state: &ArchiveState) -> String {
    let sessions = count(state.sessions, "session");
    let progress = match state.pending {
        0 => "up to date".to_owned(),
        pending => format!("{pending} still to copy"),
    };
    let (size, folder) = (DecimalBytes(state.bytes), &state.folder);
    format!("{sessions}, {} of them nowhere else; {size} in {folder}; {progress}", state.archived_sessions)
}

fn count(number: u64, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// A bare number is seconds and `6m` is minutes, either of which would remove nearly everything.
fn age(text: &str) -> Result<Duration, String> {
    // A day is this short when the clocks go forward.
    const DAY: Duration = Duration::from_secs(23 * 3600);
    match when::duration(text)? {
        age if age < DAY => {
            Err("that is under a day; give days, months or years, such as 30d, 6mo or 1y".to_owned())
        }
        age => Ok(age),
    }
}
