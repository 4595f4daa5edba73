//! Tells a person that a session needs them, with no client connected.
//!
//! Each broker decides for its own sessions, and offers the result as the topic `notices`. A broker with a
//! way out follows that topic on every machine, and merges what is new into an alert. The ways out are Web
//! Push, the person's command, and the topic `alerts` for open pages. With none of them on, nothing runs.

mod alert;
mod command;
mod heard;
mod notices;
mod push;
mod teller;

use std::{io, sync::Arc, time::Duration};

use ccmsg_protocol::{
    AlertsData, Check, Notice, NoticesData, NotifyTestResult, PushStatusArgs, PushStatusResult,
    PushSubscribeArgs, PushSubscribeResult, PushUnsubscribeArgs, PushUnsubscribeResult, Topic, WireError,
    now_ms,
};
use command::Command;
use heard::Heard;
use notices::Decider;
use parking_lot::Mutex;
use push::Push;
use tokio::sync::watch;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::{
    access::Caller,
    budget::{self, Upkeep},
    mesh::Mesh,
    sessions::Sessions,
    state::{Devices, Folder, PushSubscriptions, Told, database::Database},
    streams::{Cell, Cells, Round},
};

/// Notices are computed at most this often, however fast rows change.
const PACE: Duration = Duration::from_millis(250);

/// When and how a person is told.
#[derive(Clone)]
pub struct NotifyConfig {
    /// A program and its arguments, or nothing.
    pub command: Vec<String>,
    pub command_time_limit: Duration,
    /// How long a need must last before it is told. Alerts are at least twice this far apart.
    pub delay: Duration,
    /// The shortest turn whose end is told.
    pub long_turn: Duration,
    /// Push services beside the browser makers' own, as `scheme://host[:port]`.
    pub push_services: Vec<String>,
}

impl Default for NotifyConfig {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            command_time_limit: Duration::from_secs(30),
            delay: Duration::from_secs(5),
            long_turn: Duration::from_secs(60),
            push_services: Vec::new(),
        }
    }
}

pub(crate) struct Notifier {
    config: NotifyConfig,
    sessions: Arc<Sessions>,
    cells: Arc<Cells>,
    mesh: Option<Arc<Mesh>>,
    told: Told,
    command: Option<Command>,
    push: Arc<Push>,
    ways: watch::Sender<Ways>,
    heard: watch::Sender<Heard>,
    /// The notices of the latest alert.
    latest: Mutex<Vec<Notice>>,
    deliveries: TaskTracker,
}

/// Which ways out are on.
struct Ways {
    has_command: bool,
    has_subscriptions: bool,
    /// Cells of `alerts`. For a moment there may be two, as one closes and the next opens.
    alert_cells: usize,
}

impl Ways {
    fn any_is_on(&self) -> bool {
        self.has_command || self.has_subscriptions || self.alert_cells > 0
    }
}

impl Notifier {
    /// `page` is the dashboard's address, up to its `#`.
    pub(crate) fn new(
        config: NotifyConfig,
        page: &str,
        sessions: &Arc<Sessions>,
        mesh: Option<Arc<Mesh>>,
        folder: &Folder,
        database: &Database,
        devices: &Arc<Devices>,
    ) -> anyhow::Result<Arc<Self>> {
        let command = Command::new(&config.command, config.command_time_limit, page);
        let push = Push::new(&config.push_services, page, folder, PushSubscriptions::new(database, devices));
        let ways = Ways {
            has_command: command.is_some(),
            has_subscriptions: push.has_subscriptions()?,
            alert_cells: 0,
        };
        Ok(Arc::new(Self {
            config,
            sessions: sessions.clone(),
            cells: sessions.cells.clone(),
            mesh,
            told: Told::load(database)?,
            command,
            push: Arc::new(push),
            ways: watch::Sender::new(ways),
            heard: watch::Sender::default(),
            latest: Mutex::default(),
            deliveries: TaskTracker::new(),
        }))
    }

    pub(crate) fn notices_cell(self: &Arc<Self>) -> Arc<Cell> {
        let notifier = self.clone();
        let mut decider = Decider::new(&self.config);
        let mut timer = None;
        self.cells.get(Topic::Notices, PACE, move |round: &Round<'_>| {
            let decision = decider.decide(&notifier.sessions.running_rows(round), now_ms());
            if let Some(wait) = decision.look_again_in {
                timer.replace(notifier.look_again_in(wait));
            }
            Ok(NoticesData {
                notices: decision.notices,
                has_command: notifier.command.is_some().then_some(true),
                commanded: notifier.commanded(),
            })
        })
    }

    pub(crate) fn alerts_cell(self: &Arc<Self>) -> Arc<Cell> {
        let pages = OpenPages::new(self);
        self.cells.get(Topic::Alerts, Duration::ZERO, move |_: &Round<'_>| Ok(pages.value()))
    }

    /// Blocks.
    pub(crate) fn push_status(
        &self,
        caller: &Caller,
        args: &PushStatusArgs,
    ) -> Result<PushStatusResult, WireError> {
        Ok(self.push.status(device_of(caller), args.endpoint.as_deref())?)
    }

    /// Blocks.
    pub(crate) fn push_subscribe(
        &self,
        caller: &Caller,
        args: PushSubscribeArgs,
    ) -> Result<PushSubscribeResult, WireError> {
        self.push.subscribe(device_of(caller), args)?;
        self.look_at_subscriptions()?;
        Ok(PushSubscribeResult {})
    }

    /// Blocks.
    pub(crate) fn push_unsubscribe(
        &self,
        caller: &Caller,
        args: &PushUnsubscribeArgs,
    ) -> Result<PushUnsubscribeResult, WireError> {
        self.push.unsubscribe(device_of(caller), &args.endpoint)?;
        self.look_at_subscriptions()?;
        Ok(PushUnsubscribeResult {})
    }

    pub(crate) async fn test(self: Arc<Self>, caller: Arc<Caller>) -> Result<NotifyTestResult, WireError> {
        let alert = alert::test();
        let device = device_of(&caller);
        let by_command = async {
            let command = self.command.as_ref().filter(|_| device.is_none())?;
            Some(command.test(alert.clone()).await)
        };
        let (by_command, by_push) = tokio::join!(by_command, self.push.test(device, &alert));
        Ok(NotifyTestResult { checks: by_command.into_iter().chain(by_push?).collect(), alert })
    }

    /// A line for each way out that is on, with its last failure. Blocks.
    pub(crate) fn checks(&self) -> Vec<Check> {
        self.command.iter().map(Command::check).chain(self.push.checks()).collect()
    }

    /// Waits for the alerts that are on their way, and tries none again.
    pub(crate) async fn finish(&self) {
        self.push.stop_retrying();
        self.deliveries.close();
        self.deliveries.wait().await;
    }

    /// Blocks.
    fn look_at_subscriptions(&self) -> io::Result<()> {
        // Of two that look at once, the later must have the last word.
        static LOOKING: Mutex<()> = Mutex::new(());
        let _looking = LOOKING.lock();
        let has_subscriptions = self.push.has_subscriptions()?;
        self.ways.send_modify(|ways| ways.has_subscriptions = has_subscriptions);
        Ok(())
    }

    fn still_open(&self, notices: &[Notice]) -> Vec<Notice> {
        self.heard.borrow().still_open(notices)
    }

    fn look_again_in(&self, wait: Duration) -> AbortOnDropHandle<()> {
        let cells = self.cells.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            cells.poke(&Topic::Notices);
        }))
    }
}

/// Keeps the notifier at work while a client follows `alerts`.
struct OpenPages(Arc<Notifier>);

impl OpenPages {
    fn new(notifier: &Arc<Notifier>) -> Self {
        notifier.ways.send_modify(|ways| ways.alert_cells += 1);
        Self(notifier.clone())
    }

    fn value(&self) -> AlertsData {
        let notices = self.0.latest.lock().clone();
        let holds = !self.0.still_open(&notices).is_empty();
        AlertsData { latest: alert::merge(&notices).filter(|_| holds) }
    }
}

impl Drop for OpenPages {
    fn drop(&mut self) {
        self.0.ways.send_modify(|ways| ways.alert_cells -= 1);
    }
}

fn device_of(caller: &Caller) -> Option<&str> {
    caller.device.as_ref().map(|device| device.id.as_str())
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, WireError> {
    budget::run_upkeep(Upkeep::Fixed, move |_| Ok(work()?)).await
}
