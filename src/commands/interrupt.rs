use ccmsg_protocol::SessionInterruptArgs;

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, say},
};

pub(super) async fn run(name: SessionName, context: &Context) -> anyhow::Result<()> {
    let session = name.resolve(context).await?;
    let result =
        session.call(SessionInterruptArgs { sid: session.sid.clone(), idempotency_key: None }).await?;
    if context.json {
        output::json(&result)?;
    } else if result.interrupted {
        say!("Interrupted {}.", session.short())?;
    }
    if !result.interrupted {
        Err(Exit::Negative(format!("{} is in no turn, so there was nothing to interrupt", session.short())))?;
    }
    Ok(())
}
