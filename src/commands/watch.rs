use ccmsg_protocol::{Topic, table::TOPICS};
use serde_json::Value;

use crate::{context::Context, exit::Exit, naming::SessionName, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Such as agents, sessions or session_status:SESSION. Frames are printed as lines of JSON
    topic: String,
    /// Stop after this many frames
    #[arg(short = 'n', long)]
    count: Option<u64>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let (client, name) = match args.topic.split_once(':') {
        Some((family @ ("session_status" | "transcript"), name)) => {
            let session = SessionName::from(name).resolve(context).await?;
            (session.client, format!("{family}:{}", *session.sid))
        }
        _ => (context.connect().await?, args.topic),
    };
    let families = || TOPICS.iter().map(|row| row.name).collect::<Vec<_>>().join(", ");
    let topic = Topic::parse(&name)
        .ok_or_else(|| Exit::Usage(format!("{name:?} is no topic. The families are {}", families())))?;
    let mut frames = client.subscribe::<Value>(&topic).await?;
    for _ in 0..args.count.unwrap_or(u64::MAX) {
        output::json(&frames.next_frame().await?)?;
    }
    Ok(())
}
