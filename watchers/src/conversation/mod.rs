//! What records mean: who said what, and what was done.
//!
//! The decoding does no IO and looks at one record at a time. [`entries`] gives all that a record
//! adds. [`speech`], [`title`], [`calls`] and [`outputs`] borrow from the line and give only a
//! part, for readers that go through gigabytes.

mod call;
mod diff;
mod entries;
mod incoming;
mod markup;
mod notification;
mod result;
mod rewinds;
mod speech;

pub use call::{Call, calls};
pub use diff::diff;
pub use entries::entries;
pub(crate) use notification::Notification;
pub use result::{REFUSED_FROM_ELSEWHERE, outputs};
pub use rewinds::Rewinds;
pub use speech::{Speech, Voice, speech, title};
