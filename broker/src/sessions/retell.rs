//! An ended session's row quotes its transcript. Text that leaves the transcript leaves the row too.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::Sid;
use ccmsg_watchers::{registry::Check, work::Cancel};

use super::{Sessions, presence::add_transcript};
use crate::budget::{self, Upkeep};

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Sessions {
    pub(super) async fn keep_ended_rows_true(self: &Arc<Self>) {
        loop {
            let sessions = self.clone();
            let retell = move |cancel: &Cancel| {
                let rewritten = sessions.catalogue.take_rewritten();
                if !rewritten.is_empty() {
                    sessions.retell_all(&rewritten, cancel);
                }
                Ok(())
            };
            let _ = budget::run_upkeep(Upkeep::Cell, retell).await;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn retell_all(self: &Arc<Self>, rewritten: &[Sid], cancel: &Cancel) {
        let view = self.rescan_with(Check::Quick);
        let quotes = |sid: &&Sid| view.past.get(sid).is_some_and(|row| row.transcript_path.is_some());
        let ended: Vec<&Sid> = rewritten.iter().filter(quotes).collect();
        for sid in &ended {
            self.retell(sid, cancel);
        }
        if !ended.is_empty() {
            self.rescan_with(Check::Quick);
            self.roster.scanning.lock().1.erase_old_versions();
        }
    }

    fn retell(&self, sid: &Sid, cancel: &Cancel) {
        let status = self.statuses.get(sid, None);
        let overview = status.current(true, cancel).map(|current| current.overview().clone());
        self.roster.scanning.lock().1.change(sid, |row| {
            // The title of one that only greeted never came from its transcript.
            if row.config_dir.is_some() {
                row.title = None;
                row.has_chosen_title = false;
            }
            row.last_reply = None;
            if let Ok(overview) = &overview {
                add_transcript(row, overview);
            }
        });
    }
}
