//! The broker and the command line, driven from outside through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod entry;
