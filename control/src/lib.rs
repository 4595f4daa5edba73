//! All that acts on a Claude Code session: signals, its terminal, its inbox, and starting it.
//!
//! Every action begins with a [`Target`], which is a session whose process was just verified.

pub mod ask;
pub mod attach;
pub mod hook;
pub mod inbox;
pub mod inbox_setting;
pub mod interrupt;
pub mod kill;
pub mod message;
pub mod pane;
mod process;
mod program;
pub mod rename;
pub mod secrets;
pub mod send;
pub mod start;
mod target;
pub mod text;
mod typing;

pub use target::Target;
