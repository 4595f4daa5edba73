//! What the archive tells the catalogue of its sole copies.

use std::path::Path;

use ccmsg_protocol::Sid;

use super::{Catalogue, Listed};
use crate::archive::Shelves;

impl Catalogue {
    pub(crate) fn shelves(&self) -> &Shelves {
        &self.0.shelves
    }

    pub(crate) fn sole_copies(&self, sid: &Sid) -> Vec<Listed> {
        self.index_as_it_is().sessions.get(sid).map(|session| session.archived.clone()).unwrap_or_default()
    }

    pub(crate) fn add_sole_copy(&self, copy: Listed) {
        let mut index = self.index_as_it_is();
        index.take_sole_copy(copy);
        index.settle(self.shelves());
    }

    pub(crate) fn forget_sole_copy(&self, sid: &Sid, path: &Path) {
        let mut index = self.index_as_it_is();
        index.forget_sole_copy(sid, path);
        index.settle(self.shelves());
    }
}
