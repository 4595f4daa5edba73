//! The engine on real files and a real database. Every reply and topic value is checked against the schema.

mod attributes;
mod bed;
mod channel;
mod crashes;
mod documents;
mod edits;
mod paths;
mod render;
mod stored;
mod web;
