use ccmsg_protocol::SessionKillArgs;

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, say},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Send SIGKILL, which leaves the session no time to save
    #[arg(long)]
    force: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let result = session.call(SessionKillArgs { sid: session.sid.clone(), force: Some(args.force) }).await?;
    if context.json {
        output::json(&result)?;
    } else if result.terminated {
        say!("{} has ended.", session.short())?;
    }
    if !result.terminated {
        let advice = if args.force { "" } else { " If it stays, run this again with --force." };
        Err(Exit::Negative(format!("{} got the signal and is still running.{advice}", session.short())))?;
    }
    Ok(())
}
