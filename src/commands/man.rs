use std::path::PathBuf;

use clap::CommandFactory;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write them
    dir: PathBuf,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    std::fs::create_dir_all(&args.dir)?;
    Ok(clap_mangen::generate_to(crate::Cli::command(), &args.dir)?)
}
