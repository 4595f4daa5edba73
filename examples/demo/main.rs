//! Try ccmsg without Claude Code: `cargo run --example demo`, then open the link that it prints.
//!
//! Everything lives in a temporary folder, which is removed when the demo ends.

mod agent;
mod session;
mod stories;

use std::{fs, net::Ipv4Addr, path::Path, time::Duration};

use ccmsg_broker::{Config, Server};
use tokio::signal::unix::{SignalKind, signal};

const WORKSPACE: &str = "handbook";
const WORKSPACE_FILES: [(&str, &str); 4] = [
    ("releasing.md", include_str!("handbook/releasing.md")),
    ("index.html", include_str!("handbook/index.html")),
    ("style.css", include_str!("handbook/style.css")),
    ("logo.svg", include_str!("handbook/logo.svg")),
];
const BEAT: Duration = Duration::from_secs(3);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let scratch = tempfile::Builder::new().prefix("ccmsg-demo-").tempdir()?;
    let root = scratch.path().canonicalize()?;
    for (name, text) in WORKSPACE_FILES {
        write(&root.join(WORKSPACE).join(name), text)?;
    }
    let mut cast = stories::begin(&root)?;
    let editor = cast.editor.sid.parse()?;

    let server = Server::bind(Config {
        config_homes: vec![root.join(session::CONFIG_HOME)],
        state_dir: root.join("state"),
        unserved_homes: Vec::new(),
        secrets: Vec::new(),
        listen: (Ipv4Addr::LOCALHOST, 0).into(),
        allowed_origins: Vec::new(),
        workspaces: vec![(WORKSPACE.parse()?, root.join(WORKSPACE))],
        apps: Vec::new(),
        instance: None,
        mesh: None,
        trust_mesh: false,
    })
    .await?;
    println!("Open http://{}/#token={}", server.address(), server.owner_token());
    println!("The sessions and the agent are scripted. Ctrl+C ends them.");

    let story = async {
        for beat in 0.. {
            tokio::time::sleep(BEAT).await;
            cast.advance(beat)?;
        }
        anyhow::Ok(())
    };
    let mut outcome = Ok(());
    server
        .run(async {
            tokio::select! {
                ended = story => outcome = ended,
                ended = agent::attend(root.join("state"), editor, WORKSPACE) => outcome = ended,
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        })
        .await;
    outcome
}

fn write(path: &Path, text: impl AsRef<[u8]>) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, text)
}
