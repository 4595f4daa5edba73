//! What records mean: who said what, and what was done.
//!
//! The decoding does no IO and looks at one record at a time. [`entries`] gives all that a record
//! adds. [`speech`], [`title`], [`calls`] and [`outputs`] borrow from the line and give only a
//! part, for readers that go through gigabytes.
//!
//! What depends on other records is in the `Index`: repeats, rewinds, the queue, and which call a
//! result answers. A [`Conversation`] puts the two together as pages.

mod call;
mod cut;
mod diff;
mod entries;
mod incoming;
mod index;
mod markup;
mod notification;
mod queue;
mod reader;
mod result;
mod rewinds;
mod speech;
mod step;
mod turn;
mod view;

pub use call::{Call, FileUse, calls};
pub use diff::{diff, diff_lines};
pub use entries::entries;
pub(crate) use index::Index;
pub(crate) use notification::Notification;
pub use reader::{Conversation, Conversations, Place};
pub use result::{REFUSED_FROM_ELSEWHERE, outputs, succeeded_calls};
pub use rewinds::Rewinds;
pub(crate) use speech::request;
pub use speech::{Speech, Voice, speech, title};
pub(crate) use step::{Step, can_retry, step};
pub use turn::{Arrival, Ending, Lookout, Turn, ending, essence};
pub use view::Length;
