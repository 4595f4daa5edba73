//! What one caller may take of the broker's threads and memory. Both belong to the whole process,
//! so the pools are statics.

pub(crate) mod memory;
mod rest;
mod threads;

pub(crate) use rest::Work;
pub use threads::BLOCKING_THREADS;
pub(crate) use threads::{Share, Upkeep, run_for, run_upkeep};
