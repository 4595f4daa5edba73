//! The `ccmsg` command line. It only wires the crates together and prints.

mod allocator;
mod autostart;
mod commands;
mod config;
mod context;
mod exit;
mod help;
mod listing;
mod mcp;
mod naming;
mod output;
mod when;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

/// Watch, search and control Claude Code sessions. With no command, list them.
#[derive(Parser)]
#[command(version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<commands::Command>,
    #[command(flatten)]
    options: context::Options,
}

fn main() -> ExitCode {
    allocator::tune();
    let matches = help::grouped(Cli::command()).get_matches();
    let Cli { command, options } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let command = command.unwrap_or_default();
    let run = || {
        let context = context::Context::new(options)?;
        let mut runtime = match command {
            commands::Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
            _ => tokio::runtime::Builder::new_current_thread(),
        };
        let runtime = runtime.enable_all().max_blocking_threads(ccmsg_broker::BLOCKING_THREADS).build()?;
        let outcome = runtime.block_on(command.run(&context));
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        outcome
    };
    run().map_or_else(|error| exit::report(&error), |()| ExitCode::SUCCESS)
}
