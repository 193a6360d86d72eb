//! Decides when the search index is brought up to date: a moment after a change, or at once for a search. Another
//! thread reads what has changed and makes a plan, which the hub carries out in short steps between its commits.

use std::sync::Arc;

use alwith_api::ResponseError;
use anyhow::Result;
use tokio::sync::{mpsc, oneshot};

use super::Event;
use crate::core::state::Millis;
use crate::journal::{Journal, Plan, Reader};
use crate::logging;
use crate::system::fault_injection;

/// Changes gather for this long, so that they share their writes.
const DELAY: Millis = 1000;

/// How soon to try again after a failure.
const RETRY: Millis = 10_000;

enum Phase {
    Resting,
    /// The next plan is to be made at this time.
    Due(Millis),
    Planning {
        is_wanted: bool,
    },
    Writing(Plan),
}

pub(super) struct Indexer {
    hub: mpsc::Sender<Event>,
    reader: Arc<Reader>,
    phase: Phase,
    /// The searches that wait. A search goes ahead when its sender is dropped.
    searches: Vec<oneshot::Sender<()>>,
    /// Those that came before the present plan was begun, so that it covers what they must find.
    covered: Vec<oneshot::Sender<()>>,
}

impl Indexer {
    pub fn new(hub: mpsc::Sender<Event>, reader: Arc<Reader>) -> Self {
        Self { hub, reader, phase: Phase::Resting, searches: Vec::new(), covered: Vec::new() }
    }

    /// Holds a search back until the index has all that is stored by now.
    pub fn catch_up(&mut self, journal: &Journal, search: oneshot::Sender<()>) {
        if !matches!(self.phase, Phase::Resting) || journal.needs_indexing() {
            self.searches.retain(|search| !search.is_closed());
            self.searches.push(search);
        }
    }

    pub fn alarm(&self) -> Option<Millis> {
        if let Phase::Due(at) = self.phase { Some(at) } else { None }
    }

    pub fn has_step(&self, journal: &Journal, now: Millis) -> bool {
        match self.phase {
            Phase::Resting => journal.needs_indexing() || !self.searches.is_empty(),
            // A clock that was set back must not put it off.
            Phase::Due(at) => at <= now || at > now + RETRY || !self.searches.is_empty(),
            Phase::Planning { .. } => false,
            Phase::Writing(_) => true,
        }
    }

    pub fn step(&mut self, journal: &mut Journal, now: Millis) {
        match self.next_phase(journal, now) {
            Ok(phase) => self.phase = phase,
            Err(error) => self.fail(&logging::cause(&error), now),
        }
    }

    fn next_phase(&mut self, journal: &mut Journal, now: Millis) -> Result<Phase> {
        Ok(match std::mem::replace(&mut self.phase, Phase::Resting) {
            Phase::Resting => Phase::Due(now + DELAY),
            Phase::Due(_) => {
                journal.begin_indexing()?;
                self.covered.retain(|search| !search.is_closed());
                self.covered.append(&mut self.searches);
                let (reader, hub) = (self.reader.clone(), self.hub.clone());
                tokio::task::spawn_blocking(move || hub.blocking_send(Event::Planned(reader.plan_index())).is_ok());
                Phase::Planning { is_wanted: true }
            }
            Phase::Writing(mut plan) if !plan.is_done() => {
                journal.index(&mut plan)?;
                fault_injection::pass("indexed");
                Phase::Writing(plan)
            }
            Phase::Writing(plan) if plan.leaves_more => Phase::Due(now),
            Phase::Writing(_) => {
                self.covered.clear();
                Phase::Resting
            }
            planning @ Phase::Planning { .. } => planning,
        })
    }

    pub fn planned(&mut self, plan: Result<Plan, ResponseError>, now: Millis) {
        match (&self.phase, plan) {
            (Phase::Planning { is_wanted: true }, Ok(plan)) => self.phase = Phase::Writing(plan),
            (_, Ok(_)) => self.phase = Phase::Due(now),
            // The reader has logged the cause. Its message for clients may quote what is stored.
            (_, Err(_)) => self.fail("cannot read the journal", now),
        }
    }

    /// An erasure begins, and a plan from before it could bring back what it erases.
    pub fn drop_plan(&mut self) {
        match &mut self.phase {
            Phase::Planning { is_wanted } => *is_wanted = false,
            Phase::Writing(_) => self.phase = Phase::Due(0),
            Phase::Resting | Phase::Due(_) => {}
        }
    }

    fn fail(&mut self, cause: &str, now: Millis) {
        tracing::warn!(cause, "cannot update the search index");
        self.searches.clear();
        self.covered.clear();
        self.phase = Phase::Due(now + RETRY);
    }
}
