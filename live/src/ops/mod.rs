//! The ops, each a method of [`Live`](crate::Live) that is named after it.
//!
//! Those for one role take no [`Actor`](crate::Actor): the caller has checked the table.

mod attach;
mod commit;
mod history;
mod read;
mod render;
mod reply;
mod request;
mod resolve;
mod revert;
mod submit;
mod workspaces;

use ccmsg_protocol::{ErrorCode, LiveRequest};

use crate::{
    error::{Result, refuse},
    markdown::Document,
};

/// Where a request's block is in the document at the request's revision.
fn block_index(document: &Document, request: &LiveRequest) -> Result<usize> {
    match document.refs().iter().position(|known| Some(known) == request.block_ref.as_ref()) {
        Some(index) => Ok(index),
        None => refuse(ErrorCode::BlockNotFound, format!("that block is not in {}", request.path)),
    }
}
