//! The loop that owns the core and the journal: it feeds the core whatever has arrived, commits the result, and only
//! then publishes it and carries out its effects. One lonely frame goes out at once; a flood shares transactions.

mod commit;
mod connections;
mod event;
mod facts;
mod feed;
mod folders;
mod indexing;
mod judging;
mod keepers;
mod outage;
mod panics;
mod scans;
mod usage;
mod work;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use connections::Connections;
pub use connections::{Admission, Mailbox, QueuedJob, StoredResponse};
pub use event::Event;
pub use feed::Feed;
use folders::FolderWork;
use indexing::Indexer;
use keepers::Keepers;
use outage::{Outage, Uncommitted};
pub use panics::{abort_on_panic, guard};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};
use work::Workers;

use crate::conversations::Machines;
use crate::core::state::{AgentKey, Millis};
use crate::core::{Config, Input, STOP_GRACE};
use crate::journal::{Journal, Reader};
use crate::keeper::protocol::{Order, Record};
use crate::link::{Origin, Report, Setting};
use crate::logging;
use crate::metrics::Live;
use crate::system::{fault_injection, memory};
use crate::webhook::{self, Webhook};
use crate::workspace::Workspaces;

/// How many events wait for the hub at most. Whoever has one more waits.
const QUEUE: usize = 256;

/// A commit is closed once it holds this much.
const COMMIT_BYTES: usize = 1024 * 1024;

/// How often the hub tries a journal that could not be written.
const RETRY: Millis = 250;

/// How often the hub lets go of runs that cursors have had time to read.
const TRIM: Millis = 500;

/// How long a start waits for stored keepers to answer, and an end for agents to go and work to be done.
const ADOPTION: Duration = Duration::from_secs(2);
const ENDING: Duration = Duration::from_secs(10);

/// How long an end waits for webhook events that would go with a temporary store.
const LAST_POSTS: Duration = Duration::from_secs(1);

/// The owner of the two machines and the journal.
pub struct Hub {
    machines: Machines,
    journal: Journal,
    keepers: Keepers,
    connections: Connections,
    workers: Workers,
    indexer: Indexer,
    webhook: Option<webhook::Sender>,
    /// Present if somebody asks whether the runtime is in use.
    usage: Option<watch::Sender<bool>>,
    events: mpsc::Receiver<Event>,
    feed: watch::Sender<Feed>,
    uncommitted: Vec<Uncommitted>,
    outage: Option<Outage>,
    ending: bool,
    acknowledges_early: bool,
    /// When to trim the feed next, and the entries to let go of then.
    trim: Option<(Millis, u64)>,
    /// When to try the journal again.
    retry_at: Option<Millis>,
    timer: std::pin::Pin<Box<tokio::time::Sleep>>,
    timer_at: Option<Millis>,
}

fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Hub {
    /// Carries on from what `journal` holds. Gives the hub, and the way to reach it.
    pub fn new(
        mut journal: Journal,
        reader: Arc<Reader>,
        workspaces: Arc<Workspaces>,
        config: Config,
        setting: Setting,
    ) -> Result<(Self, mpsc::Sender<Event>)> {
        let (sender, events) = mpsc::channel(QUEUE);
        let stored = journal.load()?;
        let head = stored.head;
        let folders = FolderWork::new(sender.clone(), workspaces, config.limits.checkpoint_timeout);
        let hub = Self {
            keepers: Keepers::new(setting, &config.copy_name(), sender.clone()),
            connections: Connections::new(&config.limits),
            indexer: Indexer::new(sender.clone(), reader.clone()),
            workers: Workers::new(sender.clone(), reader, folders),
            webhook: None,
            usage: None,
            machines: Machines::new(config, stored, now()),
            journal,
            events,
            feed: watch::Sender::new(Feed::new(head)),
            uncommitted: Vec::new(),
            outage: None,
            ending: false,
            acknowledges_early: fault_injection::acknowledges_early(),
            trim: None,
            retry_at: None,
            timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
            timer_at: None,
        };
        Ok((hub, sender))
    }

    /// Has webhook events stored and delivered. To miss none, it must precede the first commit.
    pub fn post_to(&mut self, webhook: Webhook, reader: Arc<Reader>, hub: mpsc::Sender<Event>) -> Result<()> {
        let max_backlog = webhook.max_backlog;
        let sender = webhook.start(reader, move |number| drop(hub.blocking_send(Event::Delivered(number))))?;
        self.keep_outbox(max_backlog, sender);
        Ok(())
    }

    /// Has webhook events stored for somebody to collect. To miss none, it must precede the first commit.
    pub fn keep_outbox(&mut self, max_backlog: usize, sender: webhook::Sender) {
        self.journal.open_outbox(max_backlog);
        self.webhook = Some(sender);
    }

    /// Finds the keepers of the stored agents, so that the first client sees who is still there.
    pub async fn adopt(&mut self) -> Result<()> {
        let core = &self.machines.core;
        // A waiting turn may have asked for a new agent already, which has no keeper to find.
        for (key, agent) in core.state.agents.iter().filter(|(key, _)| !core.is_yet_to_spawn(**key)) {
            self.keepers.link(*key, Origin::Adopt(agent.record));
        }
        self.keepers.dismiss_strays();
        self.commit()?;
        // An outage goes back to what is stored, and would then run the turns of the copy.
        if let Some(outage) = self.outage.as_ref().filter(|_| self.machines.was_just_restored) {
            anyhow::bail!("cannot write the journal, which was restored from a copy: {}", outage.cause);
        }
        self.run_until(ADOPTION, |hub| hub.keepers.all_heard()).await
    }

    /// Serves until the runtime is to end, then ends it in order.
    pub async fn run(mut self, keep_agents: bool) -> Result<()> {
        while !self.ending {
            self.publish_usage();
            self.turn().await?;
        }
        if !keep_agents {
            self.machines.handle(now(), Input::End);
            self.keepers.order_all(&Order::Grace(STOP_GRACE));
            self.keepers.order_all(&Order::Stop);
            self.commit()?;
            let are_gone = |hub: &Self| {
                hub.machines.core.state.agents.keys().all(|agent| hub.outage.is_some() && hub.keepers.has_ended(*agent))
            };
            self.run_until(ENDING, |hub| are_gone(hub) && hub.workers.is_idle()).await?;
            let _ = timeout(Duration::from_secs(1), self.keepers.see_off()).await;
        }
        self.run_until(LAST_POSTS, |hub| !hub.journal.would_lose_events()).await?;
        self.events.close();
        self.feed.send_modify(|feed| feed.closing = true);
        let _ = timeout(Duration::from_millis(1500), self.feed.closed()).await;
        self.journal.close();
        Ok(())
    }

    async fn run_until(&mut self, limit: Duration, done: impl Fn(&Self) -> bool) -> Result<()> {
        let deadline = Instant::now() + limit;
        while !done(self)
            && let Ok(turn) = tokio::time::timeout_at(deadline, self.turn()).await
        {
            turn?;
        }
        Ok(())
    }

    /// Waits for something to do, does all that has arrived, and commits it. Then does a step of any large write.
    async fn turn(&mut self) -> Result<()> {
        self.set_timer();
        let has_work = self.workers.has_step();
        let needs_upkeep = self.may_keep_up() && self.journal.needs_upkeep(now());
        let needs_indexing = self.may_keep_up() && self.indexer.has_step(&self.journal, now());
        tokio::select! {
            biased;
            () = &mut self.timer, if self.timer_at.is_some() => self.on_timer(),
            mut next = self.events.recv() => while let Some(event) = next.take() {
                let closes = event.closes_commit();
                self.handle(event)?;
                if !closes && self.machines.core.output_bytes() < COMMIT_BYTES {
                    next = self.events.try_recv().ok();
                }
            },
            () = tokio::task::yield_now(), if has_work || needs_upkeep || needs_indexing => {}
        }
        if self.acknowledges_early {
            self.keepers.committed(true);
            tokio::task::yield_now().await;
        }
        fault_injection::pass("read");
        self.commit()?;
        if has_work && let Some(before) = self.workers.step(&mut self.journal) {
            self.forget_before(before);
        }
        if needs_indexing && self.may_keep_up() {
            self.indexer.step(&mut self.journal, now());
        }
        if needs_upkeep && self.may_keep_up() {
            match self.journal.keep_up(&self.machines.core.state, now()) {
                Ok(Some(job)) => self.workers.pack(job),
                Ok(None) => {}
                Err(error) => tracing::warn!(cause = logging::cause(&error), "cannot remove old history"),
            }
        }
        Ok(())
    }

    /// A block that was made during an erasure could join what is to go with what is to stay.
    fn may_keep_up(&self) -> bool {
        self.outage.is_none() && !self.workers.is_erasing()
    }

    fn set_timer(&mut self) {
        if self.outage.is_some() || self.workers.is_stuck() {
            self.retry_at.get_or_insert_with(|| now() + RETRY);
        }
        let alarm = self.machines.alarm().filter(|_| self.outage.is_none());
        let upkeep = self.journal.upkeep_alarm().filter(|_| self.may_keep_up());
        let indexing = self.indexer.alarm().filter(|_| self.may_keep_up());
        let next = [alarm, upkeep, indexing, self.retry_at, self.trim.map(|(at, _)| at)].into_iter().flatten().min();
        if let Some(at) = next.filter(|_| next != self.timer_at) {
            self.timer.as_mut().reset(Instant::now() + Duration::from_millis(at.saturating_sub(now())));
        }
        self.timer_at = next;
    }

    fn on_timer(&mut self) {
        let now = now();
        self.timer_at = None;
        if self.retry_at.take_if(|at| *at <= now).is_some() {
            self.workers.retry();
            self.check_outage();
        }
        if self.outage.is_none() && self.machines.alarm().is_some_and(|alarm| alarm <= now) {
            self.machines.handle(now, Input::Alarm);
        }
        if let Some((_, before)) = self.trim.take_if(|(at, _)| *at <= now) {
            self.forget_before(before);
            let head = self.feed.borrow().head;
            self.trim = (head > before).then_some((now + TRIM, head));
            if self.trim.is_none() {
                memory::give_back();
            }
        }
    }

    /// Drops the runs before `index` from memory, and wakes no cursor for that.
    fn forget_before(&self, index: u64) {
        self.feed.send_if_modified(|feed| {
            feed.forget_before(index);
            false
        });
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        if let Event::Link(agent, Report::Reached(_)) = event {
            self.report_adoption(agent);
        }
        match event {
            Event::Link(agent, report) => match self.keepers.report(agent, report, self.outage.is_none()) {
                Some(input @ Input::Record(.., Record::Stdout(_))) => self.read_output(agent, input)?,
                Some(input) => self.machines.handle(now(), input),
                None => {}
            },
            Event::Core(Input::Message(connection, message)) => self.message(connection, message),
            Event::Core(input) => {
                match input {
                    Input::Disconnected(connection) => self.connections.close(connection),
                    Input::WorkDone(key, _) => self.workers.done(key),
                    _ => {}
                }
                self.machines.handle(now(), input);
            }
            Event::Connect(name, peer, grant, module, reply) => {
                let only = self.machines.core.config().only_conversation_of(&grant);
                let admission = self.machines.core.connect(name, peer, grant).map(|key| {
                    if let Some(module) = module {
                        self.machines.core.add_module(key, module);
                    }
                    self.connections.admit(key, only, self.feed.subscribe())
                });
                if let Err(Ok(unwanted)) = reply.send(admission) {
                    self.handle(Event::Core(Input::Disconnected(unwanted.key)))?;
                }
            }
            Event::Resolve(launch, reply) => drop(reply.send(self.keepers.setting.program(*launch))),
            Event::Keepers(reply) => drop(reply.send(self.keepers.pids())),
            Event::Readiness(reply) => {
                let readiness = match &self.outage {
                    Some(outage) => Err(outage.cause.clone()),
                    None => self.journal.check_in_place().map_err(|error| error.to_string()),
                };
                let _ = reply.send(readiness);
            }
            Event::Metrics(reply) => {
                let agents = self.machines.core.state.agents.len();
                let _ = reply.send(Live {
                    agents,
                    connections: self.connections.count(),
                    can_store: self.outage.is_none(),
                });
            }
            Event::Delivered(number) => _ = self.remove_delivered(number),
            Event::Collected(number, reply) => _ = reply.send(self.remove_delivered(number)),
            Event::DiskCaughtUp => self.workers.go_on(),
            Event::Packed(packed) => {
                if let Err(error) = self.journal.store_blocks(packed) {
                    tracing::warn!(cause = logging::cause(&error), "cannot compress history");
                }
            }
            Event::Scanned(outcomes) => {
                self.workers.scans.ended();
                for (key, outcome) in outcomes {
                    self.workers.done(key);
                    // Nothing may fall asleep while that cannot be stored. The core asks again afterwards.
                    if self.outage.is_none() {
                        self.machines.handle(now(), Input::WorkDone(key, outcome));
                    }
                }
            }
            // Nothing is indexed while the journal cannot be written.
            Event::Search(_) if self.outage.is_some() => {}
            Event::Search(reply) => self.indexer.catch_up(&self.journal, reply),
            Event::Planned(plan) => self.indexer.planned(plan, now()),
            Event::End => self.ending = true,
        }
        Ok(())
    }

    /// If this fails, they go with the next one, or are delivered again.
    fn remove_delivered(&mut self, number: u64) -> bool {
        let removed = self.journal.remove_delivered(number);
        if let Err(error) = &removed {
            tracing::warn!(cause = logging::cause(error), "cannot remove delivered webhook events");
        }
        removed.is_ok()
    }

    /// Gives the core a record of an agent's frames. If it cannot handle them, all goes back to the last commit and
    /// carries on without that agent.
    fn read_output(&mut self, agent: AgentKey, input: Input) -> Result<()> {
        if panics::guard(|| self.machines.handle(now(), input)) {
            return Ok(());
        }
        let output = self.machines.core.abandon_output();
        self.begin_outage("an agent sent a frame that could not be handled".into(), output)?;
        let why = "the runtime could not handle one of its frames; please report this as a bug";
        self.machines.handle(now(), Input::Untrackable(agent, why.into()));
        self.check_outage();
        Ok(())
    }
}
