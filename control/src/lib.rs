//! All that acts on a Claude Code session: signals, its terminal, its inbox, and starting it.
//!
//! Every action begins with a [`Target`], which is a session whose process was just verified.

pub mod ask;
pub mod hook;
pub mod inbox;
pub mod kill;
pub mod pane;
mod process;
mod program;
pub mod rename;
pub mod secrets;
mod target;
pub mod text;

pub use target::Target;
