//! One receiver's bounded queue. When it is full it notes what can be fetched again, instead of holding it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use super::agent_process::AgentProcess;
use super::sequences::Number;
use super::{ClientEvent, lock};
use crate::RuntimeEvent;

/// Bytes of wire text past which history and diagnostics are shed, until half of it has been read.
const FULL: usize = 32 << 20;
/// Past this, so is everything but the event that ends the queue.
const HARD_LIMIT: usize = 2 * FULL;

#[derive(Default)]
pub(crate) struct Inbox(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    slots: VecDeque<Slot>,
    bytes: usize,
    shedding: bool,
    /// The only agent whose events are wanted.
    scope: Option<String>,
    ended: bool,
    waker: Option<Waker>,
}

struct Slot {
    item: Item,
    bytes: usize,
    /// The hub's count of events when it arrived.
    count: u64,
}

pub(super) enum Item {
    Event(Arc<ClientEvent>),
    Shed(Shed),
    NewJournal,
}

/// Stands for a run of events that did not fit.
#[derive(Default)]
pub(super) struct Shed {
    /// By session and epoch: the agent, and the sequences to fetch.
    pub history: BTreeMap<(String, u64), (String, Range<u64>)>,
    pub run_states: Option<Arc<ClientEvent>>,
    /// How many cannot be had again.
    pub lost: u64,
}

pub(super) enum Popped {
    Item(Item),
    Empty,
    Ended,
}

impl Inbox {
    /// Takes an event, and tells whether it will take more.
    pub(super) fn push(&self, event: &Arc<ClientEvent>, bytes: usize, count: u64) -> bool {
        let mut queue = lock(&self.0);
        if queue.ended || !queue.scope.as_deref().is_none_or(|scope| concerns(event, scope)) {
            return !queue.ended;
        }
        queue.ended = matches!(**event, ClientEvent::Closed { .. }) || queue.scope.is_some() && is_exit(event);
        queue.shedding = queue.bytes >= if queue.shedding { FULL / 2 } else { FULL };
        if !queue.ended && (queue.bytes >= HARD_LIMIT || queue.shedding && is_sheddable(event)) {
            queue.shed(event, count);
        } else {
            queue.bytes += bytes;
            queue.slots.push_back(Slot { item: Item::Event(event.clone()), bytes, count });
        }
        if let Some(waker) = queue.waker.take() {
            waker.wake();
        }
        !queue.ended
    }

    pub(super) fn push_new_journal(&self, count: u64) {
        lock(&self.0).slots.push_back(Slot { item: Item::NewJournal, bytes: 0, count });
    }

    /// The oldest item, if it was among the hub's first `horizon` events.
    pub(super) fn pop(&self, waker: &Waker, horizon: u64) -> Popped {
        let mut queue = lock(&self.0);
        if let Some(slot) = queue.slots.pop_front_if(|slot| slot.count <= horizon) {
            queue.bytes -= slot.bytes;
            return Popped::Item(slot.item);
        }
        queue.waker = Some(waker.clone());
        if queue.ended && queue.slots.is_empty() { Popped::Ended } else { Popped::Empty }
    }

    /// Keeps, and from now on takes, only what concerns one process.
    pub(super) fn narrow(&self, process: &AgentProcess) {
        let mut queue = lock(&self.0);
        queue.slots.retain_mut(|slot| match &mut slot.item {
            Item::Event(event) => concerns(event, &process.agent_id),
            Item::Shed(shed) => {
                shed.history.retain(|_, (agent_id, _)| *agent_id == process.agent_id);
                true
            }
            Item::NewJournal => true,
        });
        let exit = queue.slots.iter().rposition(|slot| matches!(&slot.item, Item::Event(event) if is_exit(event)));
        match (process.ended(), exit) {
            (Some(_), exit) => {
                queue.slots.truncate(exit.map_or(0, |exit| exit + 1));
                queue.ended = true;
            }
            // That was the end of an earlier process with this id.
            (None, Some(exit)) => drop(queue.slots.drain(..=exit)),
            (None, None) => {}
        }
        queue.bytes = queue.slots.iter().map(|slot| slot.bytes).sum();
        queue.scope = Some(process.agent_id.clone());
    }

    pub(crate) fn holds(&self, wanted: impl Fn(&ClientEvent) -> bool) -> bool {
        lock(&self.0).slots.iter().any(|slot| matches!(&slot.item, Item::Event(event) if wanted(event)))
    }
}

impl Queue {
    fn shed(&mut self, event: &Arc<ClientEvent>, count: u64) {
        if !matches!(self.slots.back(), Some(Slot { item: Item::Shed(_), .. })) {
            self.slots.push_back(Slot { item: Item::Shed(Shed::default()), bytes: 0, count });
        }
        let Some(Slot { item: Item::Shed(shed), .. }) = self.slots.back_mut() else { return };
        if let Some(Number { agent_id, session_id, epoch, sequence }) = Number::of(event) {
            let run = shed.history.entry((session_id.to_owned(), epoch));
            run.or_insert_with(|| (agent_id.to_owned(), sequence..sequence)).1.end = sequence + 1;
        } else if let ClientEvent::Runtime(RuntimeEvent::RunStates { .. }) = **event {
            shed.run_states = Some(event.clone());
        } else {
            shed.lost += 1;
        }
    }
}

fn is_sheddable(event: &ClientEvent) -> bool {
    use RuntimeEvent::*;
    match event {
        ClientEvent::Runtime(AcpNotification { sequence, .. }) => sequence.is_some(),
        ClientEvent::Runtime(Outbound { .. } | Inbound { .. } | Wire { .. } | Stderr { .. } | RunStates { .. }) => true,
        _ => false,
    }
}

fn is_exit(event: &ClientEvent) -> bool {
    matches!(event, ClientEvent::Runtime(RuntimeEvent::Exit { .. }))
}

/// Whether the receiver of one agent's events needs this one.
fn concerns(event: &ClientEvent, agent: &str) -> bool {
    use RuntimeEvent::*;
    match event {
        ClientEvent::Runtime(
            AcpNotification { agent_id, .. }
            | AcpAgentRequest { agent_id, .. }
            | Outbound { agent_id, .. }
            | RequestSettled { agent_id, .. }
            | EpochChanged { agent_id, .. }
            | Exit { agent_id, .. },
        ) => agent_id == agent,
        ClientEvent::Runtime(Lagged { .. }) | ClientEvent::Closed { .. } => true,
        _ => false,
    }
}
