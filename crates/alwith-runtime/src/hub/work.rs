//! Does the slow work that the core asks for. SQLite has one writer, so what writes to the journal is done on the hub's
//! thread, a short step between two commits. All that waits is done on another thread.

use std::collections::{BTreeSet, VecDeque};

use tokio::sync::mpsc::Sender;

use super::Event;
use crate::core::Input;
use crate::core::state::{Erasure, Work, WorkKey};
use crate::journal::Journal;

pub(super) struct Workers {
    hub: Sender<Event>,
    /// What has been begun, and is not known to the core as done.
    under_way: BTreeSet<WorkKey>,
    erasures: VecDeque<(WorkKey, Erasure)>,
    /// Whether the last step failed, so that the next has to wait for [`Self::retry`].
    is_stuck: bool,
}

impl Workers {
    pub fn new(hub: Sender<Event>) -> Self {
        Self { hub, under_way: BTreeSet::new(), erasures: VecDeque::new(), is_stuck: false }
    }

    pub fn begin(&mut self, key: WorkKey, work: Work) {
        if !self.under_way.insert(key) {
            return;
        }
        match work {
            Work::Erase(erasure) => self.erasures.push_back((key, erasure)),
        }
    }

    /// The core is about to hear that it is done. If that cannot be stored, it will ask again.
    pub fn done(&mut self, key: WorkKey) {
        self.under_way.remove(&key);
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty() || self.is_stuck
    }

    pub fn has_step(&self) -> bool {
        !self.erasures.is_empty() && !self.is_stuck
    }

    pub fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    pub fn retry(&mut self) {
        self.is_stuck = false;
    }

    /// Does one step. If that has erased the last of something, gives the index before which it did.
    pub fn step(&mut self, journal: &mut Journal) -> Option<u64> {
        let (_, erasure) = self.erasures.front()?;
        match journal.erase(erasure) {
            Ok(true) => None,
            Ok(false) => {
                let (key, erasure) = self.erasures.pop_front()?;
                let hub = self.hub.clone();
                journal.scrub(move || drop(hub.blocking_send(Event::Core(Input::WorkDone(key, Ok("null".into()))))));
                Some(erasure.before)
            }
            Err(error) => {
                tracing::debug!("cannot erase a session yet: {error:#}");
                self.is_stuck = true;
                None
            }
        }
    }
}
