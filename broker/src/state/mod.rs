//! What the broker keeps between runs, all in one private folder.

mod acts;
mod audit;
pub(crate) mod database;
mod devices;
mod folder;
mod json_file;
mod push;
pub(crate) mod sessions;
mod sign_in;
mod tokens;
mod told;

pub(crate) use acts::Acts;
pub(crate) use audit::Audit;
pub(crate) use devices::Devices;
pub(crate) use folder::{Folder, kept_secret};
pub(crate) use json_file::JsonFile;
pub(crate) use push::{PushSubscription, PushSubscriptions};
pub(crate) use sign_in::{Offer, Rejection, SignInCodes};
pub(crate) use tokens::{Credential, Tokens, new_secret};
pub(crate) use told::Told;
