use serde_json::{Map, Value};

use crate::{context::Context, exit::Exit, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The op's name, such as instance_ping
    op: String,
    /// Its arguments as a JSON object, or - to read them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
}

pub(super) async fn run(args: Args, context: &Context) -> anyhow::Result<()> {
    let text =
        if args.arguments == "-" { std::io::read_to_string(std::io::stdin())? } else { args.arguments };
    let arguments: Map<String, Value> = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Exit::Usage(format!("the arguments must be a JSON object: {error}")))?;
    Ok(output::json(&context.connect().await?.call_json(&args.op, arguments.into()).await?)?)
}
