//! One state directory, from its first runtime to the audit.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testkit::{DEADLINE, Sandbox};

use crate::killer::Killer;
use crate::link::Link;
use crate::talker::Talker;
use crate::user::User;
use crate::{audit, turn_audit};

const USERS: usize = 4;
const TALKERS: usize = 3;

/// How often each thing happened.
pub type Tally = BTreeMap<String, u64>;

/// The six promises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// What a client saw is stored.
    Stored,
    /// Nothing is lost or doubled.
    Once,
    /// Every request ends.
    Answered,
    /// No process leaks.
    NoLeak,
    /// The agent's frames are never rewritten.
    Verbatim,
    /// Every queue has a bound.
    Bounded,
}

/// What is done with conversations in a round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Talk {
    /// Nothing.
    Silent,
    /// All but deleting, so that every event stays in the journal.
    Keeping,
    /// All of it.
    Deleting,
    /// The client itself doubles a prompt and strands an agent, to show that the audit notices.
    Careless,
}

pub struct Plan {
    pub seed: u64,
    pub kills: u64,
    pub talk: Talk,
    /// How long a request to an agent may take.
    pub patience: Duration,
    pub acknowledge_early: bool,
}

/// What the threads of a round share.
pub struct Round {
    pub plan: Plan,
    pub sandbox: Sandbox,
    /// No other test's runtime takes it.
    pub token: String,
    /// Where the runtime listens; 0 while there is none.
    pub port: AtomicU16,
    /// How many frames the clients have read.
    pub progress: AtomicU64,
    /// Whether the killing is over, so that users are to finish.
    pub calm: AtomicBool,
    tally: Mutex<Tally>,
    broken: Mutex<Vec<(Promise, String)>>,
}

impl Round {
    pub fn count(&self, what: &str, more: usize) {
        *self.tally.lock().unwrap().entry(what.into()).or_default() += more as u64;
    }

    /// Notes a broken promise unless `holds`. The round goes on, since the audit often names the cause.
    pub fn require(&self, promise: Promise, holds: bool, how: impl FnOnce() -> String) {
        if !holds {
            self.broken.lock().unwrap().push((promise, how()));
        }
    }
}

/// Polls for something that sends no event, and tells whether it came in time.
pub fn comes(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + DEADLINE;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(2));
    }
    true
}

/// Ends the users' work, even when the killer panics.
struct Calm<'a>(&'a Round);

impl Drop for Calm<'_> {
    fn drop(&mut self) {
        self.0.calm.store(true, SeqCst);
    }
}

/// Plays a round, and gives what happened and which promises it broke.
pub fn play(plan: Plan) -> (Tally, Vec<(Promise, String)>) {
    let (mut rng, sandbox) = (Rng::with_seed(plan.seed), Sandbox::new());
    let round = Round {
        plan,
        token: format!("chaos-{:x}", fastrand::u128(..)),
        sandbox,
        port: 0.into(),
        progress: 0.into(),
        calm: false.into(),
        tally: Mutex::default(),
        broken: Mutex::default(),
    };
    let mut killer = Killer::new(&round, rng.fork());
    // All join before anything happens, so all are owed the same events. The auditor reads none until the end.
    let mut join = |name: &str| Link::join(&round, name, rng.fork());
    let (mut auditor, mut watcher) = (join("auditor"), join("watcher"));
    let mut users = Vec::from_iter((0..USERS).map(|number| User::new(join(&format!("user{number}")))));
    let talkers = if round.plan.talk == Talk::Silent { 0 } else { TALKERS };
    let mut talkers = Vec::from_iter((0..talkers).map(|number| Talker::new(&round, number, rng.fork())));

    users[0].flood_during_outage(&mut killer);
    thread::scope(|scope| {
        let _calm = Calm(&round);
        users.iter_mut().for_each(|user| _ = scope.spawn(|| user.work()));
        talkers.iter_mut().for_each(|talker| _ = scope.spawn(|| talker.work()));
        scope.spawn(|| watcher.watch());
        killer.rampage();
    });
    turn_audit::stop_agents(&round);

    // The auditor is served by a runtime that has nothing in memory.
    users.iter_mut().map(|user| &mut user.link).chain([&mut watcher]).for_each(Link::catch_up);
    killer.restart(|| {});
    auditor.catch_up();
    audit::clients(&round, &auditor, users.iter().map(|user| &user.link).chain([&watcher]));
    audit::agents(&round, &mut auditor, users.iter().flat_map(|user| &user.lives));
    turn_audit::turns(&round, talkers.iter().flat_map(|talker| &talker.chats));
    let alone = comes(|| round.sandbox.processes() == [killer.pid()]);
    round.require(Promise::NoLeak, alone, || format!("{:?} are left with {}", round.sandbox.processes(), killer.pid()));
    let log = round.sandbox.log();
    assert!(!log.contains("panicked"), "{log}");
    print!("{log}");
    (round.tally.lock().unwrap().clone(), round.broken.lock().unwrap().clone())
}
