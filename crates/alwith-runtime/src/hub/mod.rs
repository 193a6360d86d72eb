//! The loop that owns the core and the journal: it feeds the core whatever has arrived, commits the result, and only
//! then publishes it and carries out its effects. One lonely frame goes out at once; a flood shares transactions.

mod feed;
mod keepers;
mod outage;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use alwith_api::{ModuleInfo, Reason, Request, ResponseError};
use anyhow::Result;
pub use feed::Feed;
use keepers::Keepers;
use outage::{Outage, Uncommitted};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use crate::config::limits::{Limits, too_large};
use crate::core::state::{AgentKey, ConnectionKey};
use crate::core::{Amendment, Config, Core, Effect, Input, Job, Message};
use crate::journal::Journal;
use crate::keeper::protocol::Order;
use crate::link::{Origin, Report, Setting};
use crate::system::fault_injection;

/// How many events wait for the hub at most. Whoever has one more waits.
pub const QUEUE: usize = 256;

/// A commit is closed once it holds this much.
const COMMIT_BYTES: usize = 1024 * 1024;

/// How often the hub tries a journal that could not be written.
const RETRY: Duration = Duration::from_millis(250);

/// How often the hub lets go of runs that cursors have had time to read.
const TRIM: Duration = Duration::from_millis(500);

/// How long a start waits for stored keepers to answer, and an end for agents to go.
const ADOPTION: Duration = Duration::from_secs(2);
const ENDING: Duration = Duration::from_secs(10);

/// Something for the hub.
#[derive(Debug)]
pub enum Event {
    /// An input for the core.
    Core(Input),
    /// News of a keeper.
    Link(AgentKey, Report),
    /// A connection with this owner id, perhaps a module's, asks for a seat.
    Connect(String, Option<ModuleInfo>, oneshot::Sender<Result<Seat, ResponseError>>),
    /// Asks for the keepers' process ids.
    Keepers(oneshot::Sender<Vec<(AgentKey, u32)>>),
    /// End the runtime.
    End,
}

impl From<(AgentKey, Report)> for Event {
    fn from((agent, report): (AgentKey, Report)) -> Self {
        Self::Link(agent, report)
    }
}

impl Event {
    /// A subscription holds from the end of its commit, so nothing that follows it may share that commit.
    fn closes_commit(&self) -> bool {
        matches!(self, Self::Core(Input::Message(_, Message::Request(_, it))) if matches!(**it, Request::Subscribe(_)))
    }
}

/// The event types that a connection wants, and the entry from which on.
pub type Subscribed = (u64, Option<Vec<String>>);

/// A job, and the head of the journal when it was given: it is done after the entries before that.
#[derive(Debug)]
pub struct Assigned {
    /// That head.
    pub after: u64,
    /// The job.
    pub job: Job,
    /// A relay's share of its module's unread input.
    pub _share: Option<OwnedSemaphorePermit>,
}

/// What a connection is given by the hub.
#[derive(Debug)]
pub struct Seat {
    /// Its key.
    pub key: ConnectionKey,
    /// The head of the journal when it connected.
    pub head: u64,
    /// The committed end of the journal.
    pub feed: watch::Receiver<Feed>,
    /// Its jobs.
    pub jobs: mpsc::Receiver<Assigned>,
    /// The other end of `jobs`. A connection waits for room there before it sends a request, so the hub never has to.
    pub backlog: mpsc::Sender<Assigned>,
    /// Its subscriptions, which must not wait behind a slow job. Each comes with a job, and that bounds them.
    pub subscriptions: mpsc::UnboundedReceiver<Subscribed>,
    /// Resolves when the connection is to end.
    pub closed: oneshot::Receiver<()>,
}

struct Seated {
    jobs: mpsc::Sender<Assigned>,
    subscribe: mpsc::UnboundedSender<Subscribed>,
    unread_input: Arc<Semaphore>,
    _closed: oneshot::Sender<()>,
}

/// The owner of the core and the journal.
pub struct Hub {
    core: Core,
    journal: Journal,
    keepers: Keepers,
    limits: Limits,
    events: mpsc::Receiver<Event>,
    feed: watch::Sender<Feed>,
    seats: HashMap<ConnectionKey, Seated>,
    uncommitted: Vec<Uncommitted>,
    outage: Option<Outage>,
    ending: bool,
    acknowledges_early: bool,
    /// When to trim the feed next, and the entries to let go of then.
    trim: Option<(u64, u64)>,
    timer: std::pin::Pin<Box<tokio::time::Sleep>>,
    timer_at: Option<u64>,
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}

impl Hub {
    /// Carries on from what `journal` holds. Gives the hub, and the way to reach it.
    pub fn new(mut journal: Journal, config: Config, setting: Setting) -> Result<(Self, mpsc::Sender<Event>)> {
        let (sender, events) = mpsc::channel(QUEUE);
        let ((state, head), limits) = (journal.load()?, config.limits.clone());
        let core = Core::new(config, state, head, journal.archive(), now());
        let hub = Self {
            keepers: Keepers::new(setting, &journal.store, sender.clone()),
            feed: watch::Sender::new(Feed::new(head, &core.run_states())),
            core,
            journal,
            limits,
            events,
            seats: HashMap::new(),
            uncommitted: Vec::new(),
            outage: None,
            ending: false,
            acknowledges_early: fault_injection::acknowledges_early(),
            trim: None,
            timer: Box::pin(tokio::time::sleep(Duration::ZERO)),
            timer_at: None,
        };
        Ok((hub, sender))
    }

    /// Finds the keepers of the stored agents, so that the first client sees who is still there.
    pub async fn adopt(&mut self) -> Result<()> {
        for (key, agent) in self.core.state.agents.iter() {
            self.keepers.link(*key, Origin::Adopt(agent.record));
        }
        self.keepers.dismiss_strays();
        self.run_until(ADOPTION, |hub| hub.keepers.all_heard()).await
    }

    /// Serves until the runtime is to end, then ends it in order.
    pub async fn run(mut self, keep_agents: bool) -> Result<()> {
        while !self.ending {
            self.turn().await?;
        }
        if !keep_agents {
            self.core.handle(now(), Input::End);
            self.keepers.order_all(&Order::Stop);
            self.commit()?;
            let gone = |hub: &Self| {
                hub.core.state.agents.keys().all(|agent| hub.outage.is_some() && hub.keepers.has_ended(*agent))
            };
            self.run_until(ENDING, gone).await?;
            let _ = timeout(Duration::from_secs(1), self.keepers.see_off()).await;
        }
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

    /// Waits for something to do, does all that has arrived, and commits it.
    async fn turn(&mut self) -> Result<()> {
        self.set_timer();
        let untidy = self.journal.is_untidy() && self.outage.is_none();
        tokio::select! {
            biased;
            () = &mut self.timer, if self.timer_at.is_some() => self.on_timer(),
            mut next = self.events.recv() => while let Some(event) = next.take() {
                let closes = event.closes_commit();
                self.handle(event);
                if !closes && self.core.output_bytes() < COMMIT_BYTES {
                    next = self.events.try_recv().ok();
                }
            },
            () = tokio::task::yield_now(), if untidy => {}
        }
        if self.acknowledges_early {
            self.keepers.committed(true);
            tokio::task::yield_now().await;
        }
        fault_injection::pass("read");
        self.commit()?;
        if untidy && let Err(error) = self.journal.tidy(&self.core.state, now()) {
            tracing::warn!("cannot remove old history: {error:#}");
        }
        Ok(())
    }

    fn set_timer(&mut self) {
        if self.outage.is_some() && self.timer_at.is_some_and(|at| at <= now() + RETRY.as_millis() as u64) {
            return;
        }
        let work = if self.outage.is_some() { Some(now() + RETRY.as_millis() as u64) } else { self.core.alarm() };
        let next = work.into_iter().chain(self.trim.map(|(at, _)| at)).min();
        if let Some(at) = next.filter(|_| next != self.timer_at) {
            self.timer.as_mut().reset(Instant::now() + Duration::from_millis(at.saturating_sub(now())));
        }
        self.timer_at = next;
    }

    fn on_timer(&mut self) {
        let now = now();
        self.timer_at = None;
        self.check_outage();
        if self.outage.is_none() && self.core.alarm().is_some_and(|alarm| alarm <= now) {
            self.core.handle(now, Input::Alarm);
        }
        if let Some((_, before)) = self.trim.take_if(|(at, _)| *at <= now) {
            self.feed.send_if_modified(|feed| {
                feed.forget_before(before);
                false
            });
            let head = self.feed.borrow().head;
            self.trim = (head > before).then_some((now + TRIM.as_millis() as u64, head));
            if self.trim.is_none() {
                crate::system::memory::give_back();
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Link(agent, report) => {
                self.keepers
                    .report(agent, report, self.outage.is_none())
                    .into_iter()
                    .for_each(|input| self.core.handle(now(), input));
            }
            Event::Core(Input::Message(connection, message)) => self.message(connection, message),
            Event::Core(input) => {
                if let Input::Disconnected(connection) = input {
                    self.seats.remove(&connection);
                }
                self.core.handle(now(), input);
            }
            Event::Connect(name, module, seat) => {
                if let Err(Ok(unwanted)) = seat.send(self.seat(name, module)) {
                    self.handle(Event::Core(Input::Disconnected(unwanted.key)));
                }
            }
            Event::Keepers(pids) => _ = pids.send(self.keepers.pids()),
            Event::End => self.ending = true,
        }
    }

    fn message(&mut self, connection: ConnectionKey, message: Message) {
        let stored = Uncommitted::of(connection, &message).filter(|_| !self.core.leaves_no_entry(connection, &message));
        // Erasing a session is how a client makes room.
        let makes_room =
            matches!(&message, Message::Request(_, request) if matches!(**request, Request::SessionDelete(_)));
        match stored {
            Some(request) if self.outage.is_some() && !makes_room => return self.answer_unstored(request),
            request => self.uncommitted.extend(request),
        }
        self.core.handle(now(), Input::Message(connection, message));
    }

    fn seat(&mut self, name: String, module: Option<ModuleInfo>) -> Result<Seat, ResponseError> {
        let key = self.core.connect(name)?;
        module.into_iter().for_each(|module| self.core.add_module(key, module));
        let ((backlog, jobs), (_closed, closed)) = (mpsc::channel(4096 + 4 * QUEUE), oneshot::channel());
        let unread_input = Arc::new(Semaphore::new(self.limits.max_input.min(u32::MAX as usize >> 3)));
        let (subscribe, subscriptions) = mpsc::unbounded_channel();
        self.seats.insert(key, Seated { jobs: backlog.clone(), subscribe, unread_input, _closed });
        Ok(Seat {
            key,
            head: self.feed.borrow().head,
            feed: self.feed.subscribe(),
            jobs,
            backlog,
            subscriptions,
            closed,
        })
    }

    fn commit(&mut self) -> Result<()> {
        let output = self.core.take_output();
        let has_entries = !output.batch.runs.is_empty();
        if (self.outage.is_none() || has_entries)
            && let Err(error) = self.journal.commit(&output, &mut self.core.state)
        {
            return self.begin_outage(&error, output);
        }
        fault_injection::pass("committed");
        self.uncommitted.clear();
        self.keepers.committed(false);
        if has_entries || output.run_states_changed {
            let erased = output.amendments.iter().any(|amendment| matches!(amendment, Amendment::Erase(..)));
            self.trim.get_or_insert_with(|| (now() + TRIM.as_millis() as u64, output.batch.head));
            self.feed.send_modify(|feed| {
                feed.append(output.batch);
                if erased {
                    feed.forget_before(u64::MAX);
                }
                if output.run_states_changed {
                    feed.set_run_states(&self.core.run_states());
                }
            });
        }
        output.effects.into_iter().for_each(|effect| self.carry_out(effect));
        // A module that takes no more is refused through the core.
        if self.core.output_bytes() > 0 { self.commit() } else { Ok(()) }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Spawn(agent, launch) => self.keepers.link(agent, Origin::Launch(launch)),
            Effect::Write(agent, number, line) => self.keepers.write(agent, number, &line),
            Effect::Stop(agent) => self.keepers.order(agent, Order::Stop),
            Effect::Release(agent) => self.keepers.release(agent),
            Effect::Pace(pace) => self.keepers.set_pace(pace),
            Effect::Job(connection, job) => self.assign(connection, job),
            Effect::Subscribe(connection, events) => {
                _ = self.seats.get(&connection).map(|seat| seat.subscribe.send((self.feed.borrow().head, events)));
            }
            Effect::Close(connection) => _ = self.seats.remove(&connection),
            Effect::Shutdown => self.ending = true,
        }
    }

    fn assign(&mut self, connection: ConnectionKey, job: Job) {
        let Some(seat) = self.seats.get(&connection) else { return };
        let mut _share = None;
        if let Job::Relay(id, line) = &job {
            _share = seat.unread_input.clone().try_acquire_many_owned(line.len() as u32).ok();
            let refusal = match _share {
                None => Some(too_large("the module's unread input", self.limits.max_input, "max-input")),
                Some(_) if seat.jobs.capacity() < 2 * QUEUE => {
                    Some(ResponseError::refused(Reason::Limit, "the module is not reading its input"))
                }
                Some(_) => None,
            };
            if let Some(error) = refusal {
                return self.core.handle(now(), Input::Message(connection, Message::ModuleAnswer(*id, Err(error))));
            }
        }
        let _ = seat.jobs.try_send(Assigned { after: self.feed.borrow().head, job, _share });
    }
}
