//! What every connection shares.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use ccmsg_live::Live;
use ccmsg_protocol::{Capability, ErrorCode, InstanceId, InstanceInfo, Sid, WireError, now_ms};
use ccmsg_watchers::{
    catalogue::Catalogue,
    digest::Cache,
    homes::Homes,
    platform,
    registry::Running,
    search::Search,
    status::{Status, Statuses},
    transcript::{Transcript, Transcripts},
    watch::Watcher,
    work::{Cancel, Wanted},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    Config,
    mesh::Mesh,
    roster::Roster,
    state::{Audit, Folder, Tokens, database},
    topics::Topics,
};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const CAPABILITIES: [Capability; 2] = [Capability::Fork, Capability::Terminal];

pub(crate) struct Broker {
    pub(crate) instance: InstanceId,
    pub(crate) host: String,
    pub(crate) address: SocketAddr,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) started_at: u64,

    pub(crate) homes: Homes,
    pub(crate) catalogue: Catalogue,
    pub(crate) watcher: Watcher,
    pub(crate) cache: Cache,
    pub(crate) transcripts: Transcripts,
    pub(crate) statuses: Statuses,
    pub(crate) search: Search,
    pub(crate) roster: Roster,
    pub(crate) live: Live,

    pub(crate) tokens: Tokens,
    pub(crate) audit: Audit,

    pub(crate) topics: Arc<Topics>,
    pub(crate) mesh: Option<Mesh>,
    pub(crate) connections: TaskTracker,
    pub(crate) remote_requests: TaskTracker,
    pub(crate) stopping: CancellationToken,

    /// Last, so that its lock is released only after the database is closed.
    pub(crate) folder: Folder,
}

impl Broker {
    pub(crate) fn open(
        config: Config,
        folder: Folder,
        mesh: Option<Mesh>,
        address: SocketAddr,
    ) -> anyhow::Result<Arc<Self>> {
        let host = platform::host_name();
        let instance = match config.instance {
            Some(instance) => instance,
            None => format!("ws://{host}:{}", address.port())
                .parse()
                .context("the host name is unusable; give --instance")?,
        };
        let homes = Homes::new(&config.config_homes)?;
        let catalogue = Catalogue::open(&homes, &folder.join(""));
        let cache = Cache::new(folder.join("cache"));
        let database = database::open(&folder.database())?;
        let topics = Arc::new(Topics::default());
        let poked = topics.clone();
        let live = Live::open(database::connect(&folder.database())?, config.workspaces, move |it| {
            poked.poke_workspace(it)
        })?;
        Ok(Arc::new(Self {
            watcher: Watcher::start(),
            transcripts: Transcripts::new(&catalogue, folder.marks()),
            statuses: Statuses::new(&catalogue, &cache),
            search: Search::new(&catalogue, &cache, &instance),
            roster: Roster::load(&catalogue, &instance, &database)?,
            tokens: Tokens::load(&folder.owner_token, &database)?,
            audit: Audit::new(folder.join("audit.log")),

            connections: TaskTracker::new(),
            remote_requests: TaskTracker::new(),
            mesh,
            stopping: CancellationToken::new(),
            started_at: now_ms(),
            allowed_origins: config.allowed_origins,
            instance,
            host,
            address,
            homes,
            catalogue,
            cache,
            folder,
            live,
            topics,
        }))
    }

    /// This broker, then the others that it knows.
    pub(crate) fn instances(&self) -> Vec<InstanceInfo> {
        let own = InstanceInfo { id: self.instance.clone(), host: self.host.clone(), reachable: true };
        std::iter::once(own).chain(self.mesh.iter().flat_map(Mesh::others)).collect()
    }

    /// The transcript of a session that has one, or that is connected and soon will. Blocks.
    pub(crate) fn transcript(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Transcript>, WireError> {
        let guess = self.roster.view().newest_process(sid).map(Running::likely_transcript);
        let transcript = self.transcripts.session(sid, guess);
        if transcript.exists()? || self.rescan()?.connected.contains_key(sid) {
            Ok(transcript)
        } else {
            Err(unknown.because(format!("no session has the `sid` {}", **sid)))
        }
    }

    /// The status of such a session. Blocks.
    pub(crate) fn status(&self, sid: &Sid, unknown: ErrorCode) -> Result<Arc<Status>, WireError> {
        self.transcript(sid, unknown)?;
        Ok(self.statuses.get(sid, self.roster.view().newest_process(sid)))
    }
}

/// Runs work off the async threads. Dropping the future asks the work to stop.
pub(crate) async fn blocking<T: Send + 'static>(
    broker: &Arc<Broker>,
    work: impl FnOnce(&Arc<Broker>, &Cancel) -> Result<T, WireError> + Send + 'static,
) -> Result<T, WireError> {
    let wanted = Wanted::default();
    let (broker, cancel) = (broker.clone(), wanted.cancel());
    let outcome = tokio::task::spawn_blocking(move || work(&broker, &cancel)).await;
    outcome.map_err(|panic| ErrorCode::InternalError.because(panic.to_string()))?
}
