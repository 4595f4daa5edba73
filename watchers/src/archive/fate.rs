//! Tells a file that the clean-up took from one that a person deleted.

use std::path::Path;

use ccmsg_protocol::now_ms;

use super::shelf::Shelf;
use crate::disk::Stamp;

const DAY_MS: u64 = 24 * 3600 * 1000;
/// Clocks differ, as a file server's does. In doubt the copy stays.
const MARGIN_MS: u64 = 3600 * 1000;

/// A file that is no longer in its home.
pub(super) struct Vanished<'a> {
    pub(super) path: &'a Path,
    /// The last that is known of it.
    pub(super) stamp: Stamp,
    /// The system reported its deletion, so it is no mere absence.
    pub(super) was_seen_deleted: bool,
}

impl Shelf {
    /// True only when that is certain: it was in this very folder, and went while too young for the clean-up.
    pub(super) fn was_deleted_on_purpose(&self, vanished: &Vanished<'_>) -> bool {
        let was_here = vanished.was_seen_deleted || self.is_of_this_folder();
        was_here && !self.was_due(&vanished.stamp, gone_by(vanished.path))
    }

    /// Whether the clean-up could have taken a file with this stamp by then.
    pub(super) fn was_due(&self, stamp: &Stamp, time: u64) -> bool {
        let period = self.period_days().saturating_mul(DAY_MS);
        time.saturating_sub(stamp.modified_at()) + MARGIN_MS >= period
    }
}

/// Removing a file changes its folder, so it was gone by then, however long ago the broker last ran.
fn gone_by(path: &Path) -> u64 {
    let folder = path.ancestors().skip(1).find_map(|folder| folder.metadata().ok());
    folder.map_or_else(now_ms, |folder| ccmsg_protocol::unix_ms(Stamp::from(&folder).changed_at()))
}
