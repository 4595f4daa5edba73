//! The two mechanisms behind every topic, and no third: a [`Cell`] holds a whole value, and a
//! [`Feed`] streams what is appended to a file. Each exists only while someone listens.

mod cell;
mod computed;
mod feed;
mod file_log;
mod recent;

use std::sync::Arc;

pub(crate) use cell::{Cell, Change, Receipt, Sink, Value};
pub(crate) use computed::{Cells, Pace, Round};
pub(crate) use feed::{Feed, Log, Page, Position};
pub(crate) use file_log::{FileLog, Pages};

/// A topic of this machine that a caller may follow.
pub(crate) enum Opened {
    Cell(Arc<Cell>, Option<Box<dyn Receipt>>),
    Log(FileLog),
}
