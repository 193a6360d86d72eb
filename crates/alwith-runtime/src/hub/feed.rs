//! What the hub publishes to every cursor: how far the journal has come, and its newest runs.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::core::entry::{Batch, Run};

/// How much is kept besides the last commit. A cursor that is further behind reads from the disk.
const TAIL_BYTES: usize = 4 * 1024 * 1024;

/// The latest run states.
#[derive(Debug, Clone)]
pub struct RunStates {
    /// Rises with each change.
    pub edition: u64,
    /// The head of the journal when they were made.
    pub head: u64,
    /// The run states, as a JSON array.
    pub sessions: Arc<str>,
}

/// The committed end of the journal.
#[derive(Debug)]
pub struct Feed {
    /// The index of the next entry.
    pub head: u64,
    /// The run states.
    pub run_states: RunStates,
    /// Whether the runtime is ending, and nothing more will come.
    pub closing: bool,
    tail: VecDeque<Arc<Run>>,
    tail_bytes: usize,
}

fn weight(run: &Run) -> usize {
    run.body.capacity() + 2 * size_of::<Run>()
}

impl Feed {
    pub(super) fn new(head: u64, run_states: &str) -> Self {
        let none = RunStates { edition: 0, head, sessions: "".into() };
        let mut feed = Self { head, run_states: none, closing: false, tail: VecDeque::new(), tail_bytes: 0 };
        feed.set_run_states(run_states);
        feed
    }

    pub(super) fn append(&mut self, batch: Batch) {
        while let Some(oldest) = self.tail.pop_front_if(|_| self.tail_bytes > TAIL_BYTES) {
            self.tail_bytes -= weight(&oldest);
        }
        self.tail_bytes += batch.runs.iter().map(weight).sum::<usize>();
        self.tail.extend(batch.runs.into_iter().map(Arc::new));
        self.head = batch.head;
    }

    pub(super) fn set_run_states(&mut self, sessions: &str) {
        self.run_states =
            RunStates { edition: self.run_states.edition + 1, head: self.head, sessions: sessions.into() };
    }

    /// Lets go of the runs before `index`.
    pub(super) fn forget_before(&mut self, index: u64) {
        let count = self.tail.partition_point(|run| run.first < index);
        self.tail_bytes -= self.tail.drain(..count).map(|run| weight(&run)).sum::<usize>();
        self.tail.shrink_to(self.tail.len() * 2);
    }

    /// The runs from entry `index` on, up to about `bytes`; `None` if memory no longer has that entry.
    pub fn runs(&self, index: u64, mut bytes: usize) -> Option<Vec<Arc<Run>>> {
        self.tail.front().filter(|oldest| oldest.first <= index)?;
        let first = match self.tail.back() {
            Some(newest) if newest.first <= index => self.tail.len() - 1,
            _ => self.tail.partition_point(|run| run.end() <= index),
        };
        let wanted = self.tail.range(first..).take_while(|run| {
            let more = bytes > 0;
            bytes = bytes.saturating_sub(run.body.len());
            more
        });
        Some(wanted.cloned().collect())
    }
}
