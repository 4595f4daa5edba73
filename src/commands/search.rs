use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use ccmsg_client::Client;
use ccmsg_protocol::{
    SearchProgressData, SessionSearchArgs, SessionSearchHit, SessionSearchMatch, Speaker, Topic,
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{
    context::{Context, machine},
    exit::Exit,
    output::{self, line, local_time, remark, resume_command, say, short, style::*},
    when,
};

/// Characters shown on either side of a message's first match.
const LEAD: usize = 40;
const SHOWN: usize = 160;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Words that must all have been said in the session. With none, sessions are listed
    words: Vec<String>,
    /// Other words that would do instead; may be repeated
    #[arg(long, value_name = "WORDS")]
    or: Vec<String>,
    /// Read the words as one regular expression
    #[arg(short = 'e', long)]
    regex: bool,
    /// Tell upper case from lower
    #[arg(short = 's', long)]
    case_sensitive: bool,
    /// Only what one side said
    #[arg(long, value_parser = ["user", "agent"])]
    by: Option<String>,
    /// Only sessions whose working directory holds these words
    #[arg(long, value_name = "WORDS")]
    cwd: Option<String>,
    /// Only sessions whose id holds this
    #[arg(long, value_name = "PART")]
    sid: Option<String>,
    /// Only sessions whose title holds this
    #[arg(long, value_name = "PART")]
    title: Option<String>,
    /// Only this config home; may be repeated
    #[arg(long, value_name = "DIR")]
    config_home: Vec<std::path::PathBuf>,
    /// Only sessions active this recently, such as 12h or 7d
    #[arg(long, value_name = "TIME", value_parser = when::duration)]
    within: Option<Duration>,
    /// How many sessions to show
    #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// Leave out this many from the front, to reach the next page
    #[arg(long, default_value_t = 0)]
    skip: u64,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let client = context.connect().await?;
    let homes =
        args.config_home.iter().map(|home| Ok(std::path::absolute(home)?.to_string_lossy().into_owned()));
    let request = SessionSearchArgs {
        query: Some(format!("{}\n{}", args.words.join(" "), args.or.join("\n"))),
        regex: Some(args.regex),
        case_sensitive: Some(args.case_sensitive),
        target_user: args.by.as_ref().map(|by| by == "user"),
        target_agent: args.by.as_ref().map(|by| by == "agent"),
        cwd: args.cwd,
        sid: args.sid,
        title: args.title,
        config_dirs: homes.collect::<io::Result<_>>()?,
        modified_within_ms: args.within.map(|within| within.as_millis() as u64),
        limit: Some(args.limit),
        skip: Some(args.skip),
    };

    let result = tokio::select! {
        result = client.call(request) => result?,
        Err(error) = show_progress(&client), if io::stderr().is_terminal() => return Err(error),
    };

    if context.json {
        output::json(&result)?;
    } else {
        result.hits.iter().try_for_each(|hit| print_hit(hit, client.hello().instances.len() > 1))?;
        let shown = args.skip + result.hits.len() as u64;
        result
            .unreachable
            .iter()
            .for_each(|lost| remark!("{URGENT}{} did not answer.{URGENT:#}", line(machine(lost))));
        match result.total {
            Some(total) if total > shown => {
                remark!("{DIM}{} more. Add --skip {shown} to see them.{DIM:#}", total - shown)
            }
            None if result.unreachable.is_empty() => {
                remark!("{URGENT}The search ran out of time, so there may be more.{URGENT:#}")
            }
            _ => {}
        }
    }
    if result.hits.is_empty() { Err(Exit::Negative("no session matches".to_owned()))? } else { Ok(()) }
}

/// Draws a bar once a search has proved slow, and clears it when dropped.
async fn show_progress(client: &Client) -> anyhow::Result<()> {
    let mut updates = client.subscribe::<SearchProgressData>(&Topic::SearchProgress).await?;
    tokio::time::sleep(Duration::from_millis(300)).await;
    let style =
        ProgressStyle::with_template("Reading transcripts {wide_bar} {decimal_bytes}/{decimal_total_bytes}")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    loop {
        let pending = updates.next().await?.data.pending_bytes;
        let total = bar.length().unwrap_or(0).max(pending);
        if total > 0 {
            bar.set_length(total);
            bar.set_position(total - pending);
        }
    }
}

fn print_hit(hit: &SessionSearchHit, with_machine: bool) -> io::Result<()> {
    let title = line(hit.title.as_ref().or(hit.summary.as_ref()).map_or("(untitled)", String::as_str));
    let cwd = hit.cwd.as_deref().unwrap_or_default();
    let place =
        line(&if with_machine { format!("{}:{cwd}", machine(&hit.instance)) } else { cwd.to_owned() });
    let when = local_time(hit.updated_at, "%Y-%m-%d %H:%M");
    say!("{ACCENT}{}{ACCENT:#}  {BOLD}{title}{BOLD:#}  {DIM}{when}  {place}{DIM:#}", short(&hit.sid))?;
    for found in &hit.matches {
        say!(
            "  {DIM}{:7}{DIM:#} {}",
            if found.role == Speaker::User { "You:" } else { "Claude:" },
            highlighted(found)
        )?;
    }
    let resume =
        resume_command(&hit.sid, cwd, Some(&hit.config_dir), hit.model.as_deref(), hit.effort.as_deref());
    say!("  {DIM}$ {resume}{DIM:#}\n")
}

fn highlighted(found: &SessionSearchMatch) -> String {
    let chars: Vec<char> = found.text.chars().collect();
    let start = found
        .highlights
        .first()
        .map_or(0, |first| (first.start as usize).saturating_sub(LEAD))
        .min(chars.len());
    let end = chars.len().min(start + SHOWN);
    let part = |from: usize, to: usize| {
        line(&String::from_iter(&chars[from.min(end)..to.clamp(from.min(end), end)]))
    };
    let (mut text, mut at) = (if start > 0 { "…" } else { "" }.to_owned(), start);
    for range in found.highlights.iter().filter(|range| (range.start as usize) < end) {
        text += &format!(
            "{}{URGENT}{}{URGENT:#}",
            part(at, range.start as usize),
            part(range.start as usize, range.end as usize)
        );
        at = range.end as usize;
    }
    text + &part(at, end) + if end < chars.len() { "…" } else { "" }
}
