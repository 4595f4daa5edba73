//! Claude Code as seen from outside: its config homes, transcripts and processes.
//!
//! Everything here blocks, and nothing knows of sockets. A config home is only ever read.

pub mod archive;
pub mod ask;
pub mod catalogue;
pub mod conversation;
pub mod digest;
mod disk;
pub mod dump;
pub mod files;
pub mod fold;
pub mod fork;
pub mod health;
pub mod homes;
pub mod huge;
pub mod packed;
pub mod platform;
pub mod record;
pub mod registry;
pub mod repo;
pub mod resume;
pub mod search;
pub mod shared;
pub mod source;
pub mod status;
pub mod transcript;
pub mod upkeep;
pub mod version;
pub mod watch;
pub mod work;
