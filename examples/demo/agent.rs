//! Answers the live editor's requests with fixed transformations, where a real agent would think.

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use ccmsg_client::{Client, Endpoint};
use ccmsg_protocol::{LiveElement, LiveRequest, LiveRequestState, LiveRequestsData, Sid, Topic};
use serde_json::{Value, json};

const STYLE_SHEET: &str = "style.css";
/// Long enough to see that a request is being worked on.
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) async fn attend(state_dir: PathBuf, sid: Sid, workspace: &str) -> anyhow::Result<()> {
    let client = Client::connect_as(Endpoint::StateDir(state_dir), Some(sid)).await?;
    client.call_json("live_attach", json!({"workspace": workspace, "agent_name": "Scripted agent"})).await?;
    let mut updates = client.subscribe::<LiveRequestsData>(&Topic::LiveRequests(workspace.parse()?)).await?;
    let mut answered = 0;
    loop {
        for request in updates.next().await?.data.requests {
            let is_open = matches!(request.state, LiveRequestState::Pending | LiveRequestState::Delivered);
            if !is_open || request.seq <= answered {
                continue;
            }
            answered = request.seq;
            if let Err(error) = answer(&client, workspace, &request).await {
                let id = request.live_request_id;
                let reply = json!({"workspace": workspace, "live_request_id": id, "status": "error", "message": error.to_string()});
                client.call_json("live_reply", reply).await?;
            }
        }
    }
}

async fn answer(client: &Client, workspace: &str, request: &LiveRequest) -> anyhow::Result<()> {
    let id = &request.live_request_id;
    client
        .call_json("live_reply", json!({"workspace": workspace, "live_request_id": id, "status": "working"}))
        .await?;
    tokio::time::sleep(PAUSE).await;
    let (op, variants) = match &request.element {
        Some(element) => {
            let sheet = client
                .call_json("live_snapshot", json!({"workspace": workspace, "path": STYLE_SHEET}))
                .await?;
            ("live_submit_web", restylings(element, &sheet))
        }
        None => ("live_submit_markdown", rewrites(request.block_markdown.as_deref().context("no block")?)),
    };
    let submission = json!({"workspace": workspace, "live_request_id": id, "preview_id": request.preview_id, "variants": variants});
    Ok(client.call_json(op, submission).await.map(drop)?)
}

fn rewrites(block: &str) -> Value {
    let first = block.split_inclusive(['.', '\n']).next().unwrap_or(block);
    let quoted: Vec<String> = block.lines().map(|line| format!("> {line}")).collect();
    json!([
        {"label": "Only the start", "markdown": first},
        {"label": "As a note", "markdown": format!("> **Note**\n>\n{}", quoted.join("\n"))},
    ])
}

fn restylings(element: &LiveElement, sheet: &Value) -> Value {
    let style = |prop: &str, value: &str| json!([{"type": "setStyle", "prop": prop, "value": value}]);
    let patched = |label: &str, prop: &str, value: &str| {
        let rule = format!("\n{} {{\n  {prop}: {value};\n}}\n", element.selector);
        let file = json!({"path": STYLE_SHEET, "content": format!("{}{rule}", sheet["content"].as_str().unwrap_or(""))});
        json!({
            "label": label,
            "dom_preview_ops": style(prop, value),
            "candidate_source_patch": {"summary": format!("Adds a rule for {}.", element.selector), "files": [file]},
            "base_files": [{"path": STYLE_SHEET, "sha256": sheet["sha256"]}],
        })
    };
    json!([
        patched("Warmer", "color", "#c2410c"),
        patched("Capitals", "text-transform", "uppercase"),
        {"label": "Tilted", "dom_preview_ops": style("rotate", "-2deg")},
    ])
}
