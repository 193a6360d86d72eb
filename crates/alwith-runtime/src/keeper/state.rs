//! What a keeper's threads tell each other, and how they wait for it.

use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use super::protocol::{Program, Status};
use crate::mutex::locked;

/// How long a new keeper waits for the runtime that made it.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

/// Where a keeper and its agent stand.
#[derive(Default)]
pub struct State {
    /// What the first runtime to attach brought.
    pub program: Option<Option<Program>>,
    /// When to give up waiting for a runtime; `None` while one is attached.
    pub give_up_at: Option<Instant>,
    /// The last record that a runtime committed.
    pub acknowledged: u64,
    /// Whether the agent is to be ended.
    pub stop: bool,
    /// How long it may then take to leave by itself, if that is longer than usual.
    pub grace: Duration,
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

/// A [`State`] that can be waited for.
pub struct SharedState {
    state: Mutex<State>,
    changed: Condvar,
}

impl SharedState {
    /// The state of a keeper that no runtime has reached yet.
    pub fn new() -> Self {
        let state = State { give_up_at: Some(Instant::now() + FIRST_CONTACT), ..State::default() };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Changes the state and wakes whoever waits.
    pub fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut locked(&self.state));
        self.changed.notify_all();
    }

    /// Reads from the state.
    pub fn read<T>(&self, pick: impl FnOnce(&State) -> T) -> T {
        pick(&locked(&self.state))
    }

    /// Waits at most `limit` for `holds`, and tells whether it does.
    pub fn wait_at_most(&self, limit: Duration, holds: impl Fn(&State) -> bool) -> bool {
        self.changed
            .wait_timeout_while(locked(&self.state), limit, |state| !holds(state))
            .is_ok_and(|(state, _)| holds(&state))
    }

    /// Waits for `holds`, or until no runtime has come back in time.
    pub fn wait_until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let (done, deadline) = self.read(|state| (holds(state), state.give_up_at));
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if done || left.is_zero() {
                return;
            }
            self.wait_at_most(left, |state| holds(state) || state.give_up_at != deadline);
        }
    }
}
