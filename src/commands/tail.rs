use std::io::{self, IsTerminal, Write};

use ccmsg_protocol::{TranscriptData, TranscriptReadArgs, TranscriptReadResult};

use crate::{
    context::Context,
    naming::{Session, SessionName},
    output::{self, conversation, remark},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Keep printing as the session goes on, through broker restarts too
    #[arg(short, long, conflicts_with_all = ["agent", "teammate"])]
    follow: bool,
    /// How many records to start with
    #[arg(short = 'n', long, default_value_t = 20)]
    lines: usize,
    /// Start at the beginning
    #[arg(long, conflicts_with = "lines")]
    all: bool,
    /// Print the transcript's lines as they are
    #[arg(long)]
    raw: bool,
    /// Read this agent's transcript (`ccmsg status` lists them)
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// The workflow run that the agent belongs to
    #[arg(long, value_name = "ID", requires = "agent")]
    run: Option<String>,
    /// Read this teammate's transcript
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    teammate: Option<String>,
}

struct Tail {
    args: Args,
    session: Session,
    json: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let tail = Tail { session: args.name.resolve(context).await?, args, json: context.json };
    let last = tail.read(None, None).await?;
    let (end, file_id) = (last.end, last.file_id.clone());
    if tail.args.all {
        tail.print_from_start(end, &file_id).await?;
    } else {
        tail.print_last(last).await?;
    }
    if !tail.args.follow {
        return Ok(());
    }
    let mut updates = tail.session.client.follow(&tail.session.sid, end, &file_id).await?;
    let mut expected = Some(file_id);
    loop {
        match updates.next().await?.data {
            TranscriptData::Append(append) => tail.print(&append.lines)?,
            TranscriptData::Start(start) if expected.take().is_some_and(|id| id == start.file_id) => {}
            TranscriptData::Start(start) => {
                remark!("ccmsg: the transcript was truncated or replaced; starting again");
                tail.print_from_start(start.size, &start.file_id).await?;
            }
        }
    }
}

impl Tail {
    async fn print_last(&self, mut page: TranscriptReadResult) -> anyhow::Result<()> {
        let mut newest_first = Vec::new();
        loop {
            let shown =
                page.lines.into_iter().rev().filter(|line| self.args.raw || !self.steps(line).is_empty());
            newest_first.extend(shown.take(self.args.lines - newest_first.len()));
            if newest_first.len() == self.args.lines || page.start == 0 {
                newest_first.reverse();
                return Ok(self.print(&newest_first)?);
            }
            page = self.read(Some(page.start), None).await?;
        }
    }

    async fn print_from_start(&self, end: u64, file_id: &str) -> anyhow::Result<()> {
        let mut offset = 0;
        while offset < end {
            let page = self.read(None, Some(offset..end)).await?;
            if page.file_id != file_id {
                // A follower is about to hear of the newer file.
                anyhow::ensure!(self.args.follow, "the transcript was replaced while it was being read");
                break;
            }
            self.print(&page.lines)?;
            offset = page.end;
        }
        Ok(())
    }

    async fn read(
        &self,
        before: Option<u64>,
        within: Option<std::ops::Range<u64>>,
    ) -> anyhow::Result<TranscriptReadResult> {
        let Args { agent, run, teammate, .. } = &self.args;
        self.session
            .call(TranscriptReadArgs {
                sid: self.session.sid.clone(),
                before,
                after: within.as_ref().map(|range| range.start),
                max_bytes: within.map(|range| range.end - range.start),
                agent_id: agent.clone(),
                run_id: run.clone(),
                teammate: teammate.clone(),
            })
            .await
    }

    fn steps(&self, line: &str) -> Vec<conversation::Step> {
        conversation::steps(line, self.args.agent.is_some() || self.args.teammate.is_some())
    }

    fn print(&self, lines: &[String]) -> io::Result<()> {
        if self.args.raw {
            let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
            return io::stdout()
                .write_all(if io::stdout().is_terminal() { output::block(&text) } else { text }.as_bytes());
        }
        lines
            .iter()
            .flat_map(|line| self.steps(line))
            .try_for_each(|step| if self.json { output::json(&step) } else { step.print() })
    }
}
