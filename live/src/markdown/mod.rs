//! Markdown as a list of top-level blocks, edited by splicing source bytes. Nothing here does IO.
//!
//! ```
//! use ccmsg_live::markdown::{Document, Edit};
//!
//! let document = Document::parse("# Title\nBody\n");
//! let spliced = document.splice(&[Edit::Replace(0, "Plain")]).unwrap();
//! assert_eq!(spliced.text, "Plain\n\nBody\n");
//! ```

mod anchors;
mod blocks;
mod constructs;
mod join;
mod refs;
mod render;
mod splice;
mod tree;
mod undo;

pub use blocks::{Block, Document};
pub(crate) use refs::has_twin;
pub(crate) use render::Renderer;
pub use splice::{Edit, Refusal, Spliced};
pub(crate) use undo::{Landmark, Trace};
