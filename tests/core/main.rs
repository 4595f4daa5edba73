//! The broker and the command line, driven from outside through the real binary.

#[path = "../support/mod.rs"]
mod support;

mod archive;
mod archive_choices;
mod asks;
mod catalogue;
mod cli;
mod client;
mod completions;
mod control;
mod conversation;
mod devices;
mod dump;
mod entry;
mod files;
mod first_minute;
mod fork;
mod hook_settings;
mod listing;
mod naming;
mod notify;
mod open;
mod processes;
mod reach;
mod real_answers;
mod real_claude;
mod real_rows;
mod real_send;
mod recorded;
mod rename;
mod roster;
mod rows;
mod search;
mod search_limits;
mod search_reach;
mod send;
mod standards;
mod start;
mod status;
mod status_files;
mod structure;
mod succession;
mod transcript;
mod versions;
