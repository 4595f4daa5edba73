//! The commands, one to a file: its arguments, then `run`.

mod answer;
mod archive;
mod attach;
mod call;
mod completions;
mod device;
mod doctor;
mod dump;
mod env;
mod files;
mod forget;
mod hook;
mod interrupt;
mod kill;
mod live;
mod ls;
mod man;
mod mesh_key;
mod open;
mod origin;
mod pair;
mod rename;
mod search;
mod send;
mod serve;
mod service;
mod start;
mod status;
mod stop;
mod tail;
mod token;
mod wait;
mod watch;
pub(crate) mod workspace;

pub(crate) use serve::DEFAULT_ADDRESS;

use crate::{context::Context, naming::SessionName};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the broker
    Serve(serve::Args),
    /// Open the dashboard in a browser
    Open,
    /// Let a phone in, with a QR code and a narrow token of its own
    Pair(pair::Args),
    /// List and revoke paired devices
    #[command(alias = "devices")]
    Device(device::Args),
    /// List sessions, those that need you first
    Ls(ls::Args),
    /// Show a session's tasks, background work and agents
    Status(SessionName),
    /// Print the end of a session's conversation, or follow it
    Tail(tail::Args),
    /// Find sessions by what was said in them
    Search(search::Args),
    /// Wait until a session is idle, waiting, stopped on an error or gone, or until any needs you
    Wait(wait::Args),
    /// Give a session a message
    Send(send::Args),
    /// Stop a session's turn, as Escape does
    Interrupt(SessionName),
    /// Tell a session that is stopped on an error to continue
    Retry(send::RetryArgs),
    /// Start a session in tmux
    New(start::NewArgs),
    /// Take up an ended session again, in tmux
    Resume(start::ResumeArgs),
    /// Go to a session's terminal
    Attach(SessionName),
    /// Answer what a session asks: allow or deny a tool, approve a plan, or choose an option
    Answer(answer::Args),
    /// Let sessions that do not run in tmux be answered from here
    #[command(subcommand)]
    Hook(hook::Command),
    /// End a session's process
    Kill(kill::Args),
    /// Retitle a session that runs in tmux
    Rename(rename::Args),
    /// Show a session's environment, with secrets masked
    Env(env::Args),
    /// Write a Markdown hand-off for a successor session
    Dump(dump::Args),
    /// List a session's folder, or print one of its files
    Files(files::Args),
    /// Show which session this one was forked from
    Origin(SessionName),
    /// Show or manage the copies that outlive Claude Code's clean-up
    Archive(archive::Args),
    /// Take an ended session off the list
    Forget(SessionName),
    /// Ask an agent for variants of a block or an element, and accept one
    Live(live::Args),
    /// Choose the folders that are open for live collaboration
    #[command(subcommand)]
    Workspace(workspace::Command),
    /// Issue and revoke tokens that limit what an agent can reach
    #[command(subcommand)]
    Token(token::Command),
    /// Give an agent the live tools
    ///
    /// Register it with: claude mcp add --scope user ccmsg -- ccmsg mcp
    Mcp(crate::mcp::Args),
    /// Print a topic's frames as they come
    Watch(watch::Args),
    /// Run any op and print its result
    Call(call::Args),
    /// Check the set-up, and say how to mend it
    Doctor(doctor::Args),
    /// Make a key for a mesh of several machines
    MeshKey(mesh_key::Args),
    /// Have systemd or launchd keep the broker running
    #[command(subcommand)]
    Service(service::Command),
    /// Stop the broker
    Stop,
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write the man pages
    #[command(hide = true)]
    Man(man::Args),
}

impl Default for Command {
    fn default() -> Self {
        Self::Ls(ls::Args::default())
    }
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> anyhow::Result<()> {
        match self {
            Self::Serve(args) => serve::run(args, context).await,
            Self::Open => open::run(context).await,
            Self::Pair(args) => pair::run(args, context).await,
            Self::Device(args) => device::run(args, context).await,
            Self::Ls(args) => ls::run(args, context).await,
            Self::Status(name) => status::run(name, context).await,
            Self::Tail(args) => tail::run(args, context).await,
            Self::Search(args) => search::run(args, context).await,
            Self::Wait(args) => wait::run(args, context).await,
            Self::Send(args) => send::run(args, context).await,
            Self::Interrupt(name) => interrupt::run(name, context).await,
            Self::Retry(args) => send::retry(args, context).await,
            Self::New(args) => start::new(args, context).await,
            Self::Resume(args) => start::resume(args, context).await,
            Self::Attach(name) => attach::run(name, context).await,
            Self::Answer(args) => answer::run(args, context).await,
            Self::Hook(command) => hook::run(command, context),
            Self::Kill(args) => kill::run(args, context).await,
            Self::Rename(args) => rename::run(args, context).await,
            Self::Env(args) => env::run(args, context).await,
            Self::Dump(args) => dump::run(args, context).await,
            Self::Files(args) => files::run(args, context).await,
            Self::Origin(name) => origin::run(name, context).await,
            Self::Archive(args) => archive::run(args, context).await,
            Self::Forget(name) => forget::run(name, context).await,
            Self::Live(args) => live::run(args, context).await,
            Self::Workspace(command) => workspace::run(command, context).await,
            Self::Token(command) => token::run(command, context).await,
            Self::Mcp(args) => crate::mcp::run(args, context).await,
            Self::Watch(args) => watch::run(args, context).await,
            Self::Call(args) => call::run(args, context).await,
            Self::Doctor(args) => doctor::run(args, context).await,
            Self::MeshKey(args) => mesh_key::run(args, context),
            Self::Stop => stop::run(context).await,
            Self::Completions(args) => completions::run(&args, context).await,
            Self::Man(args) => man::run(&args),
            Self::Service(command) => service::run(command, context).await,
        }
    }
}
