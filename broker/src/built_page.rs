//! The dashboard's build, embedded in the binary.

#[derive(rust_embed::Embed)]
#[folder = "page/"]
pub(crate) struct Files;
