use std::{
    io::{self, IsTerminal, Read},
    time::Duration,
};

use ccmsg_client::{Client, Error};
use ccmsg_protocol::{
    Delivery, DeliveryRoute, ErrorCode, SessionRetryArgs, SessionSendArgs, SessionTurnReadArgs,
    SessionTurnReadResult, TurnState, limits::MESSAGE_CHARS,
};
use serde_json::json;

use crate::{
    context::Context,
    exit::Exit,
    naming::SessionName,
    output::{self, block, remark, say, short},
    when,
};

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    name: SessionName,
    /// The message [default: standard input]
    text: Vec<String>,
    /// Run text that begins with / or ! as a command
    #[arg(long)]
    command: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub(crate) struct RetryArgs {
    #[command(flatten)]
    name: SessionName,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
struct Waiting {
    /// Wait for the turn that takes the message, and print its reply
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long, such as 90s or 10m, with exit code 1
    #[arg(long, value_name = "TIME", value_parser = when::duration, requires = "wait")]
    timeout: Option<Duration>,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let text = if args.text.is_empty() || args.text == ["-"] { read_input()? } else { args.text.join(" ") };
    if text.is_empty() {
        Err(Exit::Usage("the message is empty".to_owned()))?;
    }
    let session = args.name.resolve(context).await?;
    let sid = session.sid.clone();
    let sent = session
        .call(SessionSendArgs { sid, text, as_command: Some(args.command), idempotency_key: None })
        .await?;
    report(&session.client, json!(sent), &sent.delivery, &args.waiting, context).await
}

pub(super) async fn retry(args: RetryArgs, context: &Context) -> anyhow::Result<()> {
    let session = args.name.resolve(context).await?;
    let sent = session.call(SessionRetryArgs { sid: session.sid.clone(), idempotency_key: None }).await?;
    report(&session.client, json!(sent), &sent.delivery, &args.waiting, context).await
}

fn read_input() -> anyhow::Result<String> {
    if io::stdin().is_terminal() {
        remark!("Type the message, and end it with Ctrl+D.");
    }
    let most_bytes = 4 * MESSAGE_CHARS;
    let mut bytes = Vec::new();
    io::stdin().take(most_bytes as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > most_bytes {
        Err(Exit::Usage(format!(
            "the message is longer than {MESSAGE_CHARS} characters. Put it in a file, and name that"
        )))?;
    }
    Ok(String::from_utf8(bytes).map_err(|_| Exit::Usage("standard input is not UTF-8 text".to_owned()))?)
}

async fn report(
    client: &Client,
    mut result: serde_json::Value,
    delivery: &Delivery,
    waiting: &Waiting,
    context: &Context,
) -> anyhow::Result<()> {
    if !waiting.wait {
        return Ok(if context.json { output::json(&result) } else { say!("{}", describe(delivery)) }?);
    }
    if delivery.route == DeliveryRoute::Inbox || delivery.queued {
        remark!("{}", describe(delivery));
    }
    let name = short(&delivery.sid);
    let turn = tokio::time::timeout(waiting.timeout.unwrap_or(Duration::MAX), end_of_turn(client, delivery));
    let turn =
        turn.await.map_err(|_| Exit::Negative(format!("{name} has the message, and has not finished")))??;
    if context.json {
        result["turn"] = json!(turn);
        output::json(&result)?;
    } else if let (TurnState::Finished, Some(reply)) = (turn.state, &turn.reply) {
        say!("{}", block(reply))?;
    }
    let shortfall = match turn.state {
        TurnState::Failed => format!("{name} stopped on an error: {}", turn.error.unwrap_or_default()),
        TurnState::Interrupted => format!("{name} was interrupted"),
        TurnState::Abandoned => format!("{name} ended, or the message was taken back, before it had replied"),
        _ => return Ok(()),
    };
    Err(Exit::Negative(shortfall))?
}

fn describe(delivery: &Delivery) -> String {
    let name = short(&delivery.sid);
    let taken = if delivery.queued {
        format!("Queued for {name}, which is in the middle of a turn")
    } else {
        format!("Sent to {name}")
    };
    match delivery.route {
        DeliveryRoute::Terminal => format!("{taken}."),
        DeliveryRoute::Inbox => format!(
            "{taken}. It is not in tmux, so this arrives as a peer's message: the model is told that you did not type it."
        ),
    }
}

/// Waits through a restart of the broker, and an outage of the session's machine.
async fn end_of_turn(client: &Client, delivery: &Delivery) -> anyhow::Result<SessionTurnReadResult> {
    let mut state = None;
    loop {
        let read =
            SessionTurnReadArgs { sid: delivery.sid.clone(), offset: delivery.offset, while_state: state };
        let turn = match client.call(read).await {
            Ok(turn) => turn,
            Err(error) if is_outage(&error) => {
                tokio::time::sleep(ASK_AGAIN_AFTER).await;
                continue;
            }
            Err(error) => return Err(error.into()),
        };
        match turn.state {
            TurnState::Waiting if state != Some(TurnState::Waiting) => {
                remark!("It needs you: `ccmsg answer {}`. Still waiting.", short(&delivery.sid));
            }
            TurnState::Queued | TurnState::Working | TurnState::Waiting => {}
            _ => return Ok(turn),
        }
        state = Some(turn.state);
    }
}

fn is_outage(error: &Error) -> bool {
    match error {
        Error::Refused(refusal) => refusal.code == ErrorCode::InstanceUnreachable,
        other => matches!(other, Error::Disconnected | Error::Unreachable(_)),
    }
}
