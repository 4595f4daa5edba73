use std::sync::LazyLock;

use ccmsg_protocol::SessionEnvReadArgs;
use regex::Regex;

use crate::{
    context::Context,
    naming::SessionName,
    output::{self, line, say, style::*},
};

const MASK: &str = "********";

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)key|token|secret|pass|_pwd|_pw$|_pat$|cred|auth|cookie|private|signature|salt|dsn|webhook|headers|connection_?string")
        .expect("a valid pattern")
});
/// A password in a URL or a setting, a key block, or a long run of letters and digits such as issued keys have.
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?ix) ://[^/\s]*@ | (password|pwd|secret|token|key|sig)"?\s*[=:] | bearer\s | -----BEGIN
        | \b(sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|npm|hf)[-_][\w-]{8,} | \bAKIA[A-Z0-9]{12,} | [a-z0-9+]{24,}"#;
    Regex::new(pattern).expect("a valid pattern")
});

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
    for (name, value) in result.env.iter_mut().filter(|(_, value)| !args.reveal && !value.is_empty()) {
        if SECRET_NAME.is_match(name) || SECRET_VALUE.is_match(value) {
            *value = MASK.to_owned();
        }
    }
    if context.json {
        return Ok(output::json(&result)?);
    }
    Ok(result
        .env
        .iter()
        .try_for_each(|(name, value)| say!("{ACCENT}{}{ACCENT:#}={}", line(name), line(value)))?)
}
