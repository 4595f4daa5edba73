use ccmsg_protocol::SessionEnvReadArgs;

use crate::{
    context::Context,
    naming::SessionName,
    output::{self, line, say, style::*},
};

const MASK: &str = "********";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// Show the values that look secret too
    #[arg(long)]
    reveal: bool,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let mut result = session.call(SessionEnvReadArgs { sid: session.sid.clone() }).await?;
    for (name, value) in &mut result.env {
        if !args.reveal && result.secret.contains(name) {
            *value = MASK.to_owned();
        }
    }
    if context.json {
        return Ok(output::json(&result)?);
    }
    for (name, value) in &result.env {
        say!("{ACCENT}{}{ACCENT:#}={}", line(name), line(value))?;
    }
    Ok(())
}
