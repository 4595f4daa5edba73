use ccmsg_protocol::SessionRenameArgs;

use crate::{
    context::Context,
    naming::SessionName,
    output::{self, line, say},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// The new title
    #[arg(required = true)]
    title: Vec<String>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let result =
        session.call(SessionRenameArgs { sid: session.sid.clone(), title: args.title.join(" ") }).await?;
    if context.json {
        return Ok(output::json(&result)?);
    }
    Ok(say!("Typed the title \"{}\" into tmux pane {}.", line(&result.title), line(&result.terminal_id))?)
}
