//! `ccmsg tail`: the end of a conversation, and then what is added to it.

mod printer;
mod reader;

use ccmsg_client::{Error, Event, Subscription};
use ccmsg_protocol::{ConversationData, ErrorCode, SessionSummary, SessionSummaryData, Sid};
use reader::Reader;

use crate::{
    context::Context,
    naming::SessionName,
    output::{line, remark, short},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Keep printing as the session goes on: through broker restarts, /clear and going to the background
    #[arg(short, long)]
    follow: bool,
    /// How many entries to start with, or with --raw how many lines
    #[arg(short = 'n', long, default_value_t = 20)]
    lines: u64,
    /// Start at the beginning
    #[arg(long, conflicts_with = "lines")]
    all: bool,
    /// Print the transcript's lines as they are
    #[arg(long)]
    raw: bool,
    /// Read this agent's conversation (`ccmsg status` lists them)
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The workflow run that the agent belongs to; only --raw needs it
    #[arg(long, value_name = "ID", requires = "agent")]
    run: Option<String>,
    /// Read this teammate's conversation
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    teammate: Option<String>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let mut reader = Reader::new(&args, session.client.clone(), session.sid.clone(), context.json).await?;
    let mut rows = None;
    if !args.all {
        reader.go_back(args.lines).await?;
    }
    reader.print_to_end().await?;
    if !args.follow {
        return Ok(());
    }
    loop {
        let row = follow(&mut reader, rows.as_mut()).await?;
        move_on(&mut reader, &row).await?;
        reader.print_to_end().await?;
    }
}

/// Prints what is added, until the session goes on under another id.
async fn follow(
    reader: &mut Reader<'_>,
    mut rows: Option<&mut Subscription<SessionSummaryData>>,
) -> anyhow::Result<SessionSummary> {
    let mut updates = reader.subscribe().await?;
    loop {
        let next_row = async {
            match &mut rows {
                Some(rows) => rows.next().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            event = updates.next_event() => show(reader, event?).await?,
            row = next_row => {
                let row = row?.data.session;
                if row.sid != *reader.sid() {
                    return Ok(row);
                }
            }
        }
    }
}

async fn show(reader: &mut Reader<'_>, event: Event<ConversationData>) -> anyhow::Result<()> {
    match event {
        Event::Update(update) => match update.data {
            ConversationData::ConversationAppend(append) => reader.print_append(append).await?,
            ConversationData::TranscriptStart(start) if reader.is_reading(&start.file_id) => {}
            ConversationData::TranscriptStart(_) => reader.print_to_end().await?,
        },
        Event::Problem { error, .. } => remark!("ccmsg: {}; waiting", line(&error.msg)),
        Event::Recovered { .. } => remark!("ccmsg: following again"),
    }
    Ok(())
}

/// Prints the rest under each id that the session has left, and turns to the one that it has now.
async fn move_on(reader: &mut Reader<'_>, row: &SessionSummary) -> anyhow::Result<()> {
    if row.sid == *reader.sid() {
        return Ok(());
    }
    let between: Vec<&Sid> =
        row.previous_sids.iter().skip_while(|sid| *sid != reader.sid()).skip(1).collect();
    for next in between.into_iter().chain([&row.sid]) {
        // An id under which nothing was ever said has no transcript.
        if let Err(error) = reader.print_to_end().await
            && !matches!(error.downcast_ref(), Some(Error::Refused(error)) if error.code == ErrorCode::NotFound)
        {
            return Err(error);
        }
        remark!("ccmsg: the session went on as {}", short(next));
        reader.turn_to(next.clone());
    }
    Ok(())
}
