//! The host starts and finds the spaces on its machine. It trusts nothing in one, and keeps nothing of a stopped one.

mod credentials;
mod in_use;
mod runtime;
mod trial;
mod webhooks;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use alwith_runtime::embedding::Webhook;
use alwith_runtime::embedding::logging::EVERY;
use alwith_runtime::embedding::web::Protocol;
use anyhow::Result;
use clap::Args;
use tokio::sync::{Notify, Semaphore};

use self::in_use::{InUse, Use};
use crate::link::{Link, Reason, Refusal};
use crate::metrics::{Counted, METRICS};
use crate::sandbox::control::{Supervisor, stop_and_lock};
use crate::sandbox::program::Program;
use crate::sandbox::{Plan, supervisor};
use crate::store::{Key, Lock, Record, Store};
use crate::tokens::Grant;

/// How long a client waits for a space that is ending, or that an operator has locked.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

/// How long a runtime may take to answer. One that was killed first adopts its agents.
const HANDSHAKE: Duration = Duration::from_secs(15);

const BETWEEN_TRIALS: Duration = Duration::from_secs(10);

/// How many sandboxes are made at once, as after a reboot.
const STARTS: usize = 8;

/// The flags.
#[derive(Debug, Clone, Args)]
#[group(id = "host-options")]
#[command(next_help_heading = "Spaces")]
pub struct Options {
    /// Spaces on this machine's disk, running or not
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    max_spaces: usize,
    /// Run this at each start of a space, with the name on stdin; it prints that space's variables as a JSON object
    #[arg(long, value_name = "PROGRAM", value_parser = credentials::find)]
    credentials: Option<PathBuf>,
}

pub struct Host {
    pub store: Arc<Store>,
    options: Options,
    program: Program,
    plan: Plan,
    webhook: Option<Arc<Webhook>>,
    in_use: InUse,
    starts: Semaphore,
    last_trial_worked: AtomicBool,
    /// Notified when a space could not be made or started, which may be its own fault or the machine's.
    doubt: Notify,
}

impl Host {
    pub fn new(
        store: Arc<Store>,
        options: Options,
        program: Program,
        plan: Plan,
        webhook: Option<Webhook>,
        max_connections: usize,
    ) -> Self {
        Self {
            store,
            options,
            program,
            plan,
            webhook: webhook.map(Arc::new),
            in_use: InUse::new(max_connections),
            starts: Semaphore::new(STARTS),
            last_trial_worked: AtomicBool::new(false),
            doubt: Notify::new(),
        }
    }

    pub fn can_make_sandboxes(&self) -> bool {
        self.last_trial_worked.load(Ordering::Relaxed)
    }

    /// Makes a trial sandbox now, and again whenever there is doubt.
    pub async fn keep_trying_sandboxes(self: Arc<Self>) {
        self.try_sandbox().await;
        tokio::spawn(async move {
            loop {
                if self.can_make_sandboxes() {
                    self.doubt.notified().await;
                }
                self.try_sandbox().await;
                tokio::time::sleep(BETWEEN_TRIALS).await;
            }
        });
    }

    async fn try_sandbox(&self) {
        let tried = trial::run(&self.program, &self.plan).await;
        self.last_trial_worked.store(tried.is_ok(), Ordering::Relaxed);
        if let Err(error) = tried {
            tracing::error!(cause = format!("{error:#}"), "cannot make a trial sandbox");
        }
    }

    /// How many more spaces it can take.
    pub fn room(&self) -> usize {
        let count = self.store.count().ok().filter(|_| self.can_make_sandboxes());
        count.map_or(0, |count| self.options.max_spaces.saturating_sub(count))
    }

    /// What the host keeps of a space, for as long as the caller holds it.
    pub fn use_space(&self, name: &str) -> Use {
        self.in_use.get(name)
    }

    /// Stops a copy of a space that counts no more, and moves it to where it is kept but never served.
    pub async fn set_aside(&self, copy: &Record) -> Result<()> {
        let lock = stop_and_lock(&self.store, copy.key()).await?;
        // An import may have replaced it meanwhile.
        if self.store.record(lock.key)?.is_some_and(|now| now.generation == copy.generation) {
            let kept = tokio::task::block_in_place(|| self.store.set_aside(&lock))?;
            tracing::warn!(target: EVERY, space = copy.name, path = %kept.display(), "space set aside: another copy counts");
        }
        Ok(())
    }

    /// Finds the spaces that have outlived the last server, and gives those that were killed, as by a reboot.
    pub async fn adopt(&self) -> Result<Vec<Record>> {
        let mut killed = Vec::new();
        for key in self.store.keys_left_running()? {
            let Ok(Some(record)) = self.store.record(key).map_err(Refusal::storage) else { continue };
            match Supervisor::find(&self.store, key).await {
                Some(supervisor) => {
                    tracing::info!(target: EVERY, space = record.name, pid = supervisor.pid, "space adopted");
                    let space = self.in_use.get(&record.name);
                    *space.watcher.lock().await = Some(self.watch(space.clone(), supervisor));
                }
                None => killed.push(record),
            }
        }
        Ok(killed)
    }

    /// Starts a space without a client, so that it delivers and runs what was waiting.
    pub async fn wake(&self, name: &str) {
        if let Err(refusal) = self.ensure_running(&self.in_use.get(name)).await {
            tracing::warn!(space = name, cause = refusal.message, "cannot start a space again");
        }
    }

    /// Makes an empty space, unless there is one of that name.
    pub async fn make(&self, name: &str, generation: u64) -> Result<(), Refusal> {
        let (record, deadline) = (Record::new(name, generation), Instant::now() + PATIENCE);
        let key = record.key();
        let exists = || self.store.record(key).map(|found| found.is_some()).map_err(Refusal::storage);
        while !exists()? {
            let Some(lock) = self.lock_or_pause(key, deadline).await? else { continue };
            if exists()? {
                break;
            }
            let most = self.options.max_spaces;
            let made = tokio::task::block_in_place(|| self.store.make(&record, most, &lock));
            if !made.inspect_err(|_| self.doubt.notify_one()).map_err(Refusal::storage)? {
                return Err(Reason::Full.because("the server is full: it has no room for a new space (--max-spaces)"));
            }
            tracing::info!(target: EVERY, space = name, "space made");
        }
        Ok(())
    }

    /// Opens a connection to the runtime of a space that exists, and starts it if need be.
    pub async fn connect(&self, grant: &Grant, protocol: &Protocol) -> Result<Link, Refusal> {
        let space = self.in_use.get(&grant.space);
        let place = self.in_use.take_place(&space, grant.access)?;
        let (mut starts, deadline) = (0, Instant::now() + HANDSHAKE);
        // A runtime that ends or dies at this moment breaks the connection. One that cannot start does so every time.
        while starts < 2 && Instant::now() < deadline {
            starts += u32::from(self.ensure_running(&space).await?);
            match tokio::time::timeout(HANDSHAKE, runtime::open(&self.store, space.key, grant, protocol)).await {
                Ok(Ok(stream)) => return Ok(Link { stream: stream?, _counted: Box::new((place, space)) }),
                Ok(Err(_)) => tokio::time::sleep(POLL * 5).await,
                Err(_) => break,
            }
        }
        Err(Reason::Runtime.because("the space's runtime does not answer; `alwith-server spaces log` shows why"))
    }

    /// Sees to it that the space runs and is watched, and tells whether that took a start.
    async fn ensure_running(&self, space: &Use) -> Result<bool, Refusal> {
        let deadline = Instant::now() + PATIENCE;
        let mut watcher = space.watcher.lock().await;
        if watcher.as_ref().is_some_and(|watcher| !watcher.is_finished()) {
            return Ok(false);
        }
        let mut has_started = false;
        loop {
            if let Some(supervisor) = Supervisor::find(&self.store, space.key).await {
                if has_started {
                    tracing::info!(target: EVERY, space = space.name, pid = supervisor.pid, "space started");
                }
                *watcher = Some(self.watch(space.clone(), supervisor));
                return Ok(has_started);
            }
            if has_started {
                return Ok(true);
            }
            if let Some(lock) = self.lock_or_pause(space.key, deadline).await? {
                self.start(&space.name, lock).await?;
                has_started = true;
            }
        }
    }

    async fn lock_or_pause(&self, key: Key, deadline: Instant) -> Result<Option<Lock>, Refusal> {
        let lock = self.store.try_lock(key).map_err(Refusal::storage)?;
        if lock.is_none() {
            if Instant::now() > deadline {
                return Err(Reason::Busy.because("the space is being exported, imported or deleted; try again later"));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(lock)
    }

    async fn start(&self, name: &str, lock: Lock) -> Result<(), Refusal> {
        if self.store.record(lock.key).map_err(Refusal::storage)?.is_none() {
            return Err(Reason::Busy.because("the space has just been deleted or moved; try again"));
        }
        let mut plan = Plan::clone(&self.plan);
        plan.space = name.into();
        if let Some(program) = &self.options.credentials {
            let variables = credentials::ask(program, name).await.map_err(|error| {
                tracing::error!(space = name, cause = format!("{error:#}"), "cannot get a space's credentials");
                Reason::Sandbox.because("the server cannot get the space's credentials; its log says why")
            })?;
            plan.inside.environment.extend(variables);
        }
        let _permit = self.starts.acquire().await;
        let began = Instant::now();
        let started = supervisor::start(&self.program, &plan, lock).await;
        if let Err(error) = started {
            self.doubt.notify_one();
            METRICS.start_failures.inc();
            tracing::error!(space = name, cause = format!("{error:#}"), "cannot make a sandbox");
            return Err(Reason::Sandbox.because(format!("no sandbox can be made: {error:#}")));
        }
        METRICS.start_seconds.observe(began.elapsed().as_secs_f64());
        Ok(())
    }

    /// Counts a running space, and collects its webhook events, until it stops.
    fn watch(&self, space: Use, supervisor: Supervisor) -> tokio::task::JoinHandle<()> {
        let (store, webhook) = (self.store.clone(), self.webhook.clone());
        let counted = Counted::new(&METRICS.running);
        tokio::spawn(async move {
            let collect = async {
                match webhook {
                    Some(webhook) => webhooks::collect(&store, &space.name, webhook).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = supervisor.ended() => {}
                () = collect => {}
            }
            drop(counted);
            tracing::info!(target: EVERY, space = space.name, "space stopped");
        })
    }
}
