//! Installs engines from the ACP registry. Each request has a thread of its own, and none touches the journal.

mod archive;
mod changes;
mod download;
mod packages;
mod registry;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use alwith_api::{InstallStep, Reason, ResponseError, RuntimeEvent};
use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use tokio::sync::{Semaphore, mpsc};

use self::changes::Changes;
use crate::config::offer::Offer;
use crate::core::{EngineTask, Outcome};
use crate::http_client::Url;

const DEFAULT_REGISTRY: &str = "https://cdn.agentclientprotocol.com/registry/v1/latest/registry.json";
const REGISTRY: &str = "ALWITH_RUNTIME_REGISTRY";
const ALLOW_INSTALL: &str = "ALWITH_RUNTIME_ALLOW_INSTALL";
const MAX_INSTALL: &str = "ALWITH_RUNTIME_MAX_INSTALL";

/// The variables of [`Options`].
pub const VARIABLES: [&str; 3] = [REGISTRY, ALLOW_INSTALL, MAX_INSTALL];

/// How many requests may be under way at once.
const MAX_TASKS: u32 = 16;

/// How long a download, or a package manager, may take.
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// How often a wait is looked at, and a download reported.
const TICK: Duration = Duration::from_millis(100);

/// How long an ending runtime waits for its installs to clear up.
const GRACE: Duration = Duration::from_secs(2);

/// The flags for installing engines.
#[derive(Debug, clap::Args)]
#[group(id = "install")]
pub struct Options {
    /// The address of the ACP registry's JSON file
    #[arg(long, env = REGISTRY, hide_env_values = true, value_name = "URL", default_value = DEFAULT_REGISTRY)]
    registry: String,
    /// Install engines, and offer the installed ones, although an engine table is given
    #[arg(long, env = ALLOW_INSTALL, value_parser = clap::builder::BoolishValueParser::new())]
    pub allow_install: bool,
    /// The most that an agent's archive may hold, packed or unpacked
    #[arg(long, env = MAX_INSTALL, value_name = "SIZE", default_value = "4GiB")]
    max_install: ByteSize,
}

impl Options {
    /// The variables that give another runtime the same options.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let values = [self.registry.clone(), self.allow_install.to_string(), self.max_install.as_u64().to_string()];
        VARIABLES.into_iter().zip(values).collect()
    }

    /// Refuses options that can never work.
    pub fn check(&self) -> Result<()> {
        Url::parse(&self.registry).map(drop).context("cannot use the registry's address (--registry)")
    }
}

/// What a request tells the connection that made it.
pub enum Report {
    Progress(Box<RuntimeEvent>),
    /// The request with this id has ended.
    Done(u64, Box<Outcome>),
}

/// Carries out the requests about installed engines.
pub struct Installer {
    options: Options,
    offer: Arc<Offer>,
    places: Arc<Semaphore>,
    is_ending: AtomicBool,
}

impl Installer {
    pub fn new(options: Options, offer: Arc<Offer>) -> Result<Arc<Self>> {
        options.check()?;
        let places = Arc::new(Semaphore::new(MAX_TASKS as usize));
        Ok(Arc::new(Self { options, offer, places, is_ending: AtomicBool::new(false) }))
    }

    /// Begins the request with this id. It goes on if nobody takes its reports any more.
    pub fn begin(self: &Arc<Self>, id: u64, task: EngineTask, to: mpsc::Sender<Report>) -> Result<(), ResponseError> {
        let store = self.offer.store().map_err(|why| ResponseError::refused(Reason::Unsupported, why))?.clone();
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            ResponseError::refused(Reason::Limit, format!("{MAX_TASKS} requests about engines are under way already"))
        })?;
        let installer = self.clone();
        let work = move || {
            let progress = Progress { id: String::new(), to: &to, is_ending: &installer.is_ending, last: None };
            let changes = Changes { options: &installer.options, offer: &installer.offer, store: &store, progress };
            // An archive is a stranger's input to several parsers, and its caller must be answered whatever they do.
            let mut done = Err(anyhow::anyhow!("the installer panicked; please report this as a bug"));
            crate::hub::guard(|| done = changes.perform(task));
            drop(place);
            let _ = to.blocking_send(Report::Done(id, Box::new(done.map_err(refusal))));
        };
        std::thread::Builder::new().name("install".into()).spawn(work).map(drop).map_err(|error| refusal(error.into()))
    }

    /// Resolves once no request is under way. It holds up none that comes meanwhile.
    pub async fn finished(&self) {
        while self.places.available_permits() < MAX_TASKS as usize {
            tokio::time::sleep(TICK).await;
        }
    }

    /// Breaks off what is under way, and gives it a moment to end its processes and delete its files.
    pub async fn end(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
        let _ = tokio::time::timeout(GRACE, self.places.acquire_many(MAX_TASKS)).await;
    }
}

fn refusal(error: anyhow::Error) -> ResponseError {
    error.downcast().unwrap_or_else(|error| ResponseError::refused(Reason::InstallFailed, format!("{error:#}")))
}

/// Tells how one request is getting on, and is where it learns that it must stop.
struct Progress<'a> {
    /// The agent, as the request named it.
    id: String,
    to: &'a mpsc::Sender<Report>,
    is_ending: &'a AtomicBool,
    last: Option<(InstallStep, Instant)>,
}

impl Progress<'_> {
    /// Fails if the runtime is ending.
    fn check(&self) -> Result<()> {
        ensure!(!self.is_ending.load(Ordering::Relaxed), "the runtime is ending");
        Ok(())
    }

    /// Reports a step, unless that was the last one reported.
    fn step(&mut self, step: InstallStep) -> Result<()> {
        if self.last.is_none_or(|(last, _)| last != step) {
            self.send(step, None, None);
        }
        self.check()
    }

    /// Reports a download: its start, its known end, and every [`TICK`] between.
    fn downloaded(&mut self, bytes: u64, total: Option<u64>) -> Result<()> {
        if bytes == 0 || Some(bytes) == total || self.last.is_none_or(|(_, at)| at.elapsed() >= TICK) {
            self.send(InstallStep::Downloading, Some(bytes), total);
        }
        self.check()
    }

    fn send(&mut self, step: InstallStep, bytes: Option<u64>, total: Option<u64>) {
        self.last = Some((step, Instant::now()));
        let event = RuntimeEvent::EngineProgress { id: self.id.clone(), step, bytes, total };
        // A slow reader misses some progress, and slows nothing.
        let _ = self.to.try_send(Report::Progress(Box::new(event)));
    }
}
