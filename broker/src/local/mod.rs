//! This machine's side of the broker: its parts put together, and the ops and topics that it answers.

mod check;
mod dispatch;
mod host;
mod instance;
mod topics;

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use ccmsg_guard::Guard;
use ccmsg_live::Live;
use ccmsg_protocol::{InstanceId, now_ms};
use ccmsg_watchers::{
    archive::Archive, catalogue::Catalogue, conversation::Conversations, digest::Cache, dump, homes::Homes,
    platform, search::Search, transcript::Transcripts, watch::Watcher,
};
pub(crate) use instance::Instance;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    apps::Apps,
    config::Config,
    mesh::{KnownMember, Mesh},
    notifier::Notifier,
    sessions::Sessions,
    state::{Acts, Audit, Devices, Folder, JsonFile, SignInCodes, Tokens, database},
    streams::Cells,
    tls::Certificate,
    workspaces,
};

pub(crate) struct Local {
    pub(crate) instance: Arc<Instance>,
    pub(crate) sessions: Arc<Sessions>,
    pub(crate) conversations: Conversations,
    pub(crate) search: Arc<Search>,
    pub(crate) archive: Arc<Archive>,
    pub(crate) live: Arc<Live>,
    pub(crate) apps: Arc<Apps>,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) devices: Arc<Devices>,
    pub(crate) codes: SignInCodes,
    pub(crate) audit: Audit,
    pub(crate) cache: Cache,
    pub(crate) cells: Arc<Cells>,
    pub(crate) members: JsonFile<Vec<KnownMember>>,
    guard: Guard,
    acts: Acts,
    certificate: Option<Arc<Certificate>>,
    trust_mesh: bool,
    /// Last, so that its lock is released only after the database is closed.
    pub(crate) folder: Folder,
}

impl Local {
    pub(crate) fn open(
        config: Config,
        folder: Folder,
        mesh: Option<Arc<Mesh>>,
        address: SocketAddr,
        tls: Option<(SocketAddr, Arc<Certificate>)>,
    ) -> anyhow::Result<Arc<Self>> {
        let guard = config.guard()?;
        let host = platform::host_name();
        let id: InstanceId = match config.instance {
            Some(id) => id,
            None => format!("ws://{host}:{}", address.port())
                .parse()
                .context("the host name is unusable; give --instance")?,
        };
        let database = database::open(&folder.database())?;
        let homes = Homes::new(&config.config_homes)?;
        let catalogue = Catalogue::open(&homes, &folder.join(""));
        let cache = Cache::new(folder.join("cache"));
        if let Err(error) = dump::remove_unfinished(&folder.join("dumps")) {
            tracing::warn!("cannot remove unfinished dumps: {error}");
        }
        let watcher = Watcher::start();
        let cells = Arc::new(Cells::new(&id, &watcher));

        let poked = cells.clone();
        let live = Live::open(
            database::connect(&folder.database())?,
            &guard,
            config.workspaces,
            move |workspace| workspaces::poke(&poked, workspace),
        )?;
        let live = Arc::new(live);
        let apps = Apps::open(&live, config.apps, folder.join("apps.json"), address)?;
        let search = Search::new(&catalogue, &cache, &id);
        let archive = Archive::new(&catalogue, &id);
        let transcripts = Transcripts::new(&catalogue, folder.marks());
        let sessions =
            Sessions::new(&id, &catalogue, transcripts, &cache, &database, &watcher, &cells, &guard)?;
        let (tls_address, certificate) = tls.unzip();
        let instance = Instance {
            id,
            host,
            address,
            tls_address,
            public_url: config.public_url,
            started_at: now_ms(),
            mesh,
            connections: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        let sessions = Arc::new(sessions);
        let tokens = Arc::new(Tokens::load(&folder.owner_token, &database)?);
        let devices = Arc::new(Devices::load(&database)?);
        let mesh = instance.mesh.clone();
        let notifier =
            Notifier::new(config.notify, &instance.page(), &sessions, mesh, &folder, &database, &devices)?;
        Ok(Arc::new(Self {
            instance: Arc::new(instance),
            sessions,
            notifier,
            conversations: Conversations::new(&cache),
            search: Arc::new(search),
            archive: Arc::new(archive),
            live,
            apps: Arc::new(apps),
            tokens,
            devices,
            codes: SignInCodes::default(),
            certificate,
            guard,
            cache,
            cells,
            members: JsonFile::new(folder.join("members.json")),
            acts: Acts::new(folder.join("acts")),
            audit: Audit::new(folder.join("audit.log")),
            trust_mesh: config.trust_mesh,
            folder,
        }))
    }
}
