//! What the hub publishes to every cursor: how far the journal has come, its newest runs, and the run states.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use alwith_api::RunState;

use crate::core::entry::{Batch, Run};
use crate::core::state::ConversationKey;
use crate::core::to_json;

/// How much is kept besides the last commit. A cursor that is further behind reads from the disk.
const TAIL_BYTES: usize = 4 * 1024 * 1024;

/// The latest run states. A change costs the same however many there are: the list is made only for who asks for it.
#[derive(Debug, Default)]
pub struct RunStates {
    /// Rises when one of them changes in more than its time of activity. It is never 0.
    pub edition: u64,
    /// The head of the journal at that change.
    pub head: u64,
    sessions: BTreeMap<String, Box<(ConversationKey, RunState)>>,
    json: OnceLock<Arc<str>>,
}

impl RunStates {
    /// All of them, or `only` one conversation's, as a JSON array.
    pub fn json(&self, only: Option<ConversationKey>) -> Arc<str> {
        let render = || {
            let shown = self.sessions.values().filter(|entry| only.is_none_or(|only| only == entry.0));
            to_json(&Vec::from_iter(shown.map(|entry| &entry.1))).into()
        };
        if only.is_some() { render() } else { self.json.get_or_init(render).clone() }
    }

    fn update(&mut self, id: String, new: Option<(ConversationKey, RunState)>, head: u64) {
        let mut former = self.sessions.remove(&id);
        if let (Some((_, former)), Some((_, new))) = (former.as_deref_mut(), &new) {
            former.last_activity_at = new.last_activity_at;
        }
        if former.as_deref() != new.as_ref() {
            self.edition += 1;
            self.head = head;
        }
        self.sessions.extend(new.map(|new| (id, Box::new(new))));
        self.json.take();
    }
}

/// The committed end of the journal.
#[derive(Debug)]
pub struct Feed {
    /// The index of the next entry.
    pub head: u64,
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
    pub(super) fn new(head: u64) -> Self {
        let run_states = RunStates { edition: 1, head, ..RunStates::default() };
        Self { head, run_states, closing: false, tail: VecDeque::new(), tail_bytes: 0 }
    }

    pub(super) fn publish(&mut self, batch: Batch, run_states: Vec<(String, Option<(ConversationKey, RunState)>)>) {
        while let Some(oldest) = self.tail.pop_front_if(|_| self.tail_bytes > TAIL_BYTES) {
            self.tail_bytes -= weight(&oldest);
        }
        self.tail_bytes += batch.runs.iter().map(weight).sum::<usize>();
        self.tail.extend(batch.runs.into_iter().map(Arc::new));
        self.head = batch.head;
        for (id, run_state) in run_states {
            self.run_states.update(id, run_state, self.head);
        }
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
