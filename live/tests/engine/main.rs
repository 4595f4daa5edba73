//! The engine on real files and a real database. Every reply and topic value is checked against the schema.

mod bed;
mod channel;
mod crashes;
mod documents;
mod paths;
mod web;
