use ccmsg_protocol::SessionLastLiveRemoveArgs;

use crate::{
    context::Context,
    naming::SessionName,
    output::{self, say},
};

pub(super) async fn run(name: SessionName, context: &Context) -> anyhow::Result<()> {
    let session = name.resolve(context).await?;
    let result = session.call(SessionLastLiveRemoveArgs { sid: session.sid.clone() }).await?;
    Ok(match result.removed {
        _ if context.json => output::json(&result),
        true => say!("{} is off the list. Its transcript is untouched.", session.short()),
        false => say!("{} was not among the ended sessions.", session.short()),
    }?)
}
