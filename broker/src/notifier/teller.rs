//! Tells of each notice once, and of a burst together. It runs only while a way out is on.

use std::{sync::Arc, time::Duration};

use ccmsg_protocol::{InstanceId, Notice, Topic, now_ms};
use tokio::time::{Instant, sleep_until};

use super::{
    Notifier, blocking,
    heard::{self, Heard},
};

/// How long the first notice of a burst waits for others, unless the delay is shorter.
const GATHER: Duration = Duration::from_secs(1);
/// Two heartbeats and a little. By then a broker knows which others are there, and what they have run.
const MESH_SETTLES: Duration = Duration::from_secs(5);

/// What has yet to be told, by each way.
struct News {
    /// Pushes and open pages.
    for_browsers: Vec<Notice>,
    for_command: Vec<Notice>,
}

/// What a person saw as they turned a way on: the first notices of these machines, from before that time.
#[derive(Default)]
struct NoNews {
    instances: Vec<InstanceId>,
    before: u64,
}

impl Notifier {
    /// Runs for as long as the broker.
    pub(crate) async fn run(self: Arc<Self>) {
        let mut ways = self.ways.subscribe();
        // What happened while the broker was down is news.
        if self.ways.borrow().any_is_on() {
            self.tell_while_wanted(NoNews::default()).await;
        }
        while ways.wait_for(|ways| ways.any_is_on()).await.is_ok() {
            self.tell_while_wanted(self.no_news()).await;
        }
    }

    async fn tell_while_wanted(self: &Arc<Self>, no_news: NoNews) {
        let mut ways = self.ways.subscribe();
        let instance = &self.sessions.instance;
        tokio::select! {
            () = heard::follow(&self.heard, instance, self.notices_cell(), self.mesh.as_deref()) => {}
            () = self.tell(no_news) => {}
            _ = ways.wait_for(|ways| !ways.any_is_on()) => {}
        }
        self.heard.send_replace(Heard::default());
        self.latest.lock().clear();
    }

    async fn tell(self: &Arc<Self>, mut no_news: NoNews) {
        let mut changes = self.heard.subscribe();
        let mut quiet_until = Instant::now();
        let mut send_at = None;
        loop {
            let heard = changes.borrow_and_update().clone();
            self.cells.poke(&Topic::Alerts);
            self.note_known(&heard, &mut no_news).await;

            let now = Instant::now();
            let settles_at = heard.members_changed_at.map(|at| at + MESH_SETTLES).filter(|at| *at > now);
            let news = self.news(&heard, settles_at.is_none());
            if news.for_browsers.is_empty() && news.for_command.is_empty() {
                send_at = None;
            } else if send_at.is_none() {
                send_at = Some(quiet_until.max(now + GATHER.min(self.config.delay)));
            }
            if send_at.take_if(|at| *at <= now).is_some() {
                self.send(&heard, news).await;
                quiet_until = now + 2 * self.config.delay;
            }
            let wake_at = send_at.into_iter().chain(settles_at).min();
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep_until(wake_at.unwrap_or(now)), if wake_at.is_some() => {}
            }
        }
    }

    /// Marks as told what is no news, and what another machine has run its command for.
    async fn note_known(self: &Arc<Self>, heard: &Heard, no_news: &mut NoNews) {
        let mut keys = Vec::new();
        for notice in heard.notices() {
            if self.command.is_some() && heard.was_commanded(&notice) {
                keys.push(command_key(&notice));
            }
            if no_news.instances.contains(&notice.instance) && notice.since < no_news.before {
                keys.push(notice.id);
            }
        }
        no_news.instances.retain(|instance| !heard.by_instance.contains_key(instance));
        keys.retain(|key| !self.told.has(key));
        if !keys.is_empty() {
            self.mark_told(keys).await;
        }
    }

    fn news(&self, heard: &Heard, has_settled: bool) -> News {
        let here = &self.sessions.instance;
        let is_for_command = |notice: &&Notice| {
            heard.runs_command_for(notice) == Some(here)
                && (notice.instance == *here || has_settled)
                && !self.told.has(&command_key(notice))
        };
        let notices = heard.notices();
        News {
            for_command: notices.iter().filter(is_for_command).cloned().collect(),
            for_browsers: notices.into_iter().filter(|notice| !self.told.has(&notice.id)).collect(),
        }
    }

    /// They are marked first, so a crash can lose an alert but never repeat one.
    async fn send(self: &Arc<Self>, heard: &Heard, news: News) {
        let News { for_browsers, for_command } = news;
        // Older ones are renewed, so that none is forgotten while it holds.
        let mut keys = Vec::new();
        for notice in heard.notices() {
            if for_command.contains(&notice) || self.told.has(&command_key(&notice)) {
                keys.push(command_key(&notice));
            }
            keys.push(notice.id);
        }
        self.mark_told(keys).await;

        if !for_command.is_empty() {
            self.deliveries.spawn(self.clone().run_command(for_command));
        }
        if !for_browsers.is_empty() {
            self.latest.lock().clone_from(&for_browsers);
            self.cells.poke(&Topic::Alerts);
            self.deliveries.spawn(self.clone().push_everywhere(for_browsers));
        }
    }

    async fn run_command(self: Arc<Self>, notices: Vec<Notice>) {
        if let Some(command) = &self.command {
            command.tell(|| self.still_open(&notices)).await;
        }
    }

    async fn push_everywhere(self: Arc<Self>, notices: Vec<Notice>) {
        self.push.tell(|| self.still_open(&notices)).await;
        // A subscription may have expired, or gone with its device.
        let _ = blocking(move || self.look_at_subscriptions()).await;
    }

    async fn mark_told(self: &Arc<Self>, keys: Vec<String>) {
        let notifier = self.clone();
        if let Err(error) = blocking(move || notifier.told.add(&keys)).await {
            tracing::warn!("cannot store what was told, so a restart may repeat it: {}", error.msg);
        }
        self.cells.poke(&Topic::Notices);
    }

    /// The ids of the open notices for which a command has run, here or elsewhere.
    pub(super) fn commanded(&self) -> Vec<String> {
        let notices = self.heard.borrow().notices();
        let commanded = notices.into_iter().filter(|notice| self.told.has(&command_key(notice)));
        commanded.map(|notice| notice.id).collect()
    }

    fn no_news(&self) -> NoNews {
        let others = self.mesh.iter().flat_map(|mesh| mesh.others()).filter(|other| other.reachable);
        let instances = others.map(|other| other.id).chain([self.sessions.instance.clone()]).collect();
        NoNews { instances, before: now_ms() }
    }
}

/// Commands are counted apart, since a mesh runs one for a notice while each broker tells its own browsers.
fn command_key(notice: &Notice) -> String {
    format!("command {}", notice.id)
}
