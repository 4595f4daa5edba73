//! The ccmsg broker: lets clients in, checks their requests against the table, and streams topics.
//!
//! It knows nothing of Claude Code's formats, and its async threads never block.

mod access;
mod broker;
mod connection;
mod entry;
mod mesh;
mod ops;
mod roster;
mod server;
mod state;
mod topics;

pub use mesh::{MeshConfig, MeshKey};
pub use server::{Config, Server};
