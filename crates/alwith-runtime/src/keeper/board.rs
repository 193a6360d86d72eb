//! What a keeper's threads tell each other, and how they wait for it.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use super::locked;
use super::protocol::{Program, Status};

/// How long a new keeper waits for the runtime that made it.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

/// The facts on the board.
#[derive(Default)]
pub struct Facts {
    /// What the first runtime to attach brought.
    pub program: Option<Option<Program>>,
    /// When to give up waiting for a runtime; `None` while one is attached.
    pub give_up_at: Option<Instant>,
    /// The last record that a runtime committed.
    pub acknowledged: u64,
    /// Whether the agent is to be ended.
    pub stop: bool,
    /// How the agent's own process ended.
    pub status: Option<Status>,
    /// Whether the keeper has no child process left.
    pub childless: bool,
    /// Whether the agent's whole tree is gone.
    pub ended: bool,
    /// The threads that still work on one of the agent's pipes.
    pub open_pipes: usize,
    /// The pause before each line of stdout.
    pub pace: Duration,
}

/// [`Facts`] that can be waited for.
pub struct Board {
    facts: Mutex<Facts>,
    changed: Condvar,
}

impl Board {
    /// The board of a keeper that no runtime has reached yet.
    pub fn new() -> Self {
        let facts = Facts { give_up_at: Some(Instant::now() + FIRST_CONTACT), ..Facts::default() };
        Self { facts: Mutex::new(facts), changed: Condvar::new() }
    }

    /// Changes the facts and wakes whoever waits.
    pub fn post(&self, change: impl FnOnce(&mut Facts)) {
        change(&mut locked(&self.facts));
        self.changed.notify_all();
    }

    /// Reads from the facts.
    pub fn read<T>(&self, pick: impl FnOnce(&Facts) -> T) -> T {
        pick(&locked(&self.facts))
    }

    /// Waits at most `limit` for `holds`, and tells whether it does.
    pub fn within(&self, limit: Duration, holds: impl Fn(&Facts) -> bool) -> bool {
        self.changed
            .wait_timeout_while(locked(&self.facts), limit, |facts| !holds(facts))
            .is_ok_and(|(facts, _)| holds(&facts))
    }

    /// Waits for `holds`, or until no runtime has come back in time.
    pub fn until(&self, holds: impl Fn(&Facts) -> bool) {
        loop {
            let (done, deadline) = self.read(|facts| (holds(facts), facts.give_up_at));
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if done || left.is_zero() {
                return;
            }
            self.within(left, |facts| holds(facts) || facts.give_up_at != deadline);
        }
    }
}
