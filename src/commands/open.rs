use std::{
    fs::{DirBuilder, File},
    io::{self, IsTerminal, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
};

use anyhow::bail;
use serde_json::json;

use crate::{
    context::Context,
    output::{self, say},
};

/// The browser is handed a private file that redirects, since any user can read a command line.
pub(super) async fn run(context: &Context) -> anyhow::Result<()> {
    context.connect().await?;
    let (url, token) = context.endpoint()?.url_and_token()?;
    let page = format!("http{}/", url.trim_start_matches("ws").trim_end_matches("/ws"));
    let link = format!("{page}#token={token}");

    DirBuilder::new().recursive(true).mode(0o700).create(&context.state_dir)?;
    let redirect = std::path::absolute(context.state_dir.join("open.html"))?;
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&redirect)?;
    let target = link.replace('&', "&amp;").replace('"', "&quot;");
    writeln!(
        file,
        r#"<!doctype html><meta http-equiv="refresh" content="0;url={target}"><title>ccmsg</title>"#
    )?;

    let opened = match std::env::var("BROWSER") {
        Ok(browser) if !browser.is_empty() => open::with_detached(&redirect, browser),
        _ => open::that(&redirect),
    };
    match opened {
        Ok(()) if context.json => output::json(&json!({"url": page, "redirect_file": redirect}))?,
        Ok(()) => say!("Opened {page}")?,
        Err(_) if io::stdout().is_terminal() && !context.json => {
            say!("No browser could be started. Open {link}")?
        }
        Err(error) => bail!("no browser could be started ({error}). Open {} in one", redirect.display()),
    }
    Ok(())
}
