//! A receiver of events, which drops repeats and fetches what it missed as it is read.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::inbox::{Inbox, Item, Popped, Shed};
use super::sequences::{Number, Sequences};
use super::{Call, HISTORY_PAGE, RuntimeClient, parse_json};
use crate::{Direction, HistoryEntry, RuntimeEvent, SessionEventsParams};

/// Beyond any real sequence: the highest number that JavaScript holds exactly.
const LAST_SEQUENCE: u64 = (1 << 53) - 1;

/// What a client tells its application. [`Runtime`](Self::Runtime) and [`Other`](Self::Other) serialize to their wire
/// form; the rest as `{type: "gap", sessionId, from, to}` and `{type: "closed", reason}`.
#[derive(Debug, Clone, PartialEq)]
pub enum ClientEvent {
    /// An event of the runtime.
    Runtime(RuntimeEvent),
    /// Part of a session's history was missed and cannot be fetched.
    Gap {
        /// The ACP session.
        session_id: String,
        /// The first missing sequence.
        from: u64,
        /// The last missing sequence.
        to: u64,
    },
    /// The connection is gone for good. Nothing follows.
    Closed {
        /// What ended it.
        reason: String,
    },
    /// An event of a later runtime, which this crate does not know.
    Other(Value),
}

impl From<RuntimeEvent> for ClientEvent {
    fn from(event: RuntimeEvent) -> Self {
        Self::Runtime(event)
    }
}

impl Serialize for ClientEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Runtime(event) => event.serialize(serializer),
            Self::Other(event) => event.serialize(serializer),
            Self::Gap { session_id, from, to } => {
                json!({"type": "gap", "sessionId": session_id, "from": from, "to": to}).serialize(serializer)
            }
            Self::Closed { reason } => json!({"type": "closed", "reason": reason}).serialize(serializer),
        }
    }
}

/// A receiver of events. Each session's history arrives in order and once, or is reported as a gap.
///
/// It holds up to 32 MiB of unread events. Beyond that it notes which sequences it skipped and fetches them when
/// its reader gets there, keeps only the newest run states, and drops `inbound`, `wire`, `stderr` and unnumbered
/// `outbound` events, which a [`RuntimeEvent::Lagged`] then counts. Other events are dropped likewise past 64 MiB.
///
/// Every method that waits is cancel safe.
pub struct Events {
    pub(crate) inbox: Arc<Inbox>,
    history: Option<RuntimeClient>,
    sequences: Sequences,
    /// Whether the sequences were forgotten, because the runtime has another journal.
    new_journal: bool,
    /// What comes before the inbox's next item.
    steps: VecDeque<Step>,
    /// The page that the first step waits for.
    page: Option<Call<SessionEventsParams, Vec<HistoryEntry>>>,
}

enum Step {
    Deliver(ClientEvent),
    /// Fetch these sequences.
    Fill {
        of: Source,
        epoch: u64,
        missing: Range<u64>,
    },
    /// Find where the session's history ends, and fill up to there.
    Seek {
        of: Source,
        from_start: bool,
    },
}

#[derive(Clone)]
struct Source {
    agent_id: String,
    session_id: String,
}

impl Events {
    pub(super) fn new(inbox: Arc<Inbox>, history: Option<RuntimeClient>) -> Self {
        Self { inbox, history, sequences: Sequences::default(), new_journal: false, steps: VecDeque::new(), page: None }
    }

    /// The next event, or `None` after [`ClientEvent::Closed`].
    pub async fn recv(&mut self) -> Option<ClientEvent> {
        poll_fn(|cx| self.poll_next(cx, None)).await
    }

    /// The next event among those that have arrived already, or `None`. It waits only to fetch what was missed.
    pub async fn recv_arrived(&mut self) -> Option<ClientEvent> {
        poll_fn(|cx| self.poll_next(cx, Some(u64::MAX))).await
    }

    /// Sends `call` and gives the events up to its answer, then `None`. Awaiting the call afterwards gives its result.
    pub async fn recv_during<P: Serialize, R>(&mut self, call: &mut Call<P, R>) -> Option<ClientEvent> {
        poll_fn(|cx| match call.poll_answered(cx) {
            Poll::Ready(horizon) => self.poll_next(cx, Some(horizon)),
            Poll::Pending => self.poll_next(cx, None),
        })
        .await
    }

    /// Delivers a session's stored history next, as events of `agent_id`, and then carries on live with nothing
    /// doubled or missed. Answered permission requests are left out.
    pub fn replay(&mut self, agent_id: impl Into<String>, session_id: impl Into<String>) {
        let of = Source { agent_id: agent_id.into(), session_id: session_id.into() };
        self.steps.push_back(Step::Seek { of, from_start: true });
    }

    /// Says that the reader has a session's history before `sequence` from elsewhere.
    pub(crate) fn continue_at(&mut self, session_id: &str, epoch: u64, sequence: u64) {
        self.steps.retain(|step| step.session_id() != Some(session_id));
        self.page = None;
        self.sequences.forget(session_id);
        self.sequences.advance("", session_id, epoch, 0..sequence);
    }

    /// Delivers next whatever a session's history has beyond what the reader got, whether or not its agent lives.
    pub(crate) fn catch_up(&mut self, session_id: &str) {
        let of = Source { agent_id: String::new(), session_id: session_id.to_owned() };
        self.steps.push_back(Step::Seek { of, from_start: false });
    }

    pub(crate) fn take_new_journal(&mut self) -> bool {
        std::mem::take(&mut self.new_journal)
    }

    /// With a `horizon`, it ends at the first event past it, or when none is left.
    fn poll_next(&mut self, cx: &mut Context<'_>, horizon: Option<u64>) -> Poll<Option<ClientEvent>> {
        loop {
            let page = ready!(self.poll_page(cx));
            match self.steps.pop_front() {
                Some(Step::Deliver(event)) => return Poll::Ready(Some(event)),
                Some(Step::Fill { of, epoch, missing }) => self.fill(of, epoch, missing, page),
                Some(Step::Seek { of, from_start }) => self.seek(of, from_start, page.last()),
                None => match self.inbox.pop(cx.waker(), horizon.unwrap_or(u64::MAX)) {
                    Popped::Item(Item::Event(event)) => self.admit(Arc::unwrap_or_clone(event)),
                    Popped::Item(Item::Shed(shed)) => self.recover(shed),
                    Popped::Item(Item::NewJournal) => {
                        self.sequences = Sequences::default();
                        self.new_journal = true;
                    }
                    Popped::Empty if horizon.is_none() => return Poll::Pending,
                    Popped::Empty | Popped::Ended => return Poll::Ready(None),
                },
            }
        }
    }

    /// The history that the first step needs. What cannot be fetched is an empty page, and so a gap.
    fn poll_page(&mut self, cx: &mut Context<'_>) -> Poll<Vec<HistoryEntry>> {
        if self.page.is_none() {
            self.page = self.steps.front().zip(self.history.as_ref()).and_then(|(step, client)| step.page(client));
        }
        let Some(call) = &mut self.page else { return Poll::Ready(Vec::new()) };
        let page = ready!(Pin::new(call).poll(cx));
        self.page = None;
        Poll::Ready(page.unwrap_or_default())
    }

    fn admit(&mut self, event: ClientEvent) {
        if let Some(Number { agent_id, session_id, epoch, sequence }) = Number::of(&event) {
            let due = self.sequences.advance(agent_id, session_id, epoch, sequence..sequence + 1);
            if due.is_empty() {
                return;
            }
            if due.start < sequence {
                let of = Source { agent_id: agent_id.to_owned(), session_id: session_id.to_owned() };
                self.steps.push_back(Step::Fill { of, epoch, missing: due.start..sequence });
            }
        }
        match &event {
            ClientEvent::Runtime(RuntimeEvent::Exit { agent_id, .. }) => self.sequences.exited(agent_id),
            ClientEvent::Runtime(RuntimeEvent::Lagged { .. }) => {
                self.steps.extend(self.sequences.live().map(|(session_id, agent_id)| Step::Seek {
                    of: Source { agent_id: agent_id.clone(), session_id: session_id.clone() },
                    from_start: false,
                }));
                return self.steps.push_front(Step::Deliver(event));
            }
            ClientEvent::Runtime(RuntimeEvent::EpochChanged { session_id, epoch, .. }) => {
                let repeat = !self.sequences.enter(session_id, *epoch);
                if repeat {
                    return;
                }
            }
            _ => {}
        }
        self.steps.push_back(Step::Deliver(event));
    }

    fn recover(&mut self, shed: Shed) {
        if shed.lost > 0 {
            self.steps.push_back(Step::Deliver(RuntimeEvent::Lagged { dropped: shed.lost }.into()));
        }
        for ((session_id, epoch), (agent_id, run)) in shed.history {
            let missing = self.sequences.advance(&agent_id, &session_id, epoch, run);
            if !missing.is_empty() {
                self.steps.push_back(Step::Fill { of: Source { agent_id, session_id }, epoch, missing });
            }
        }
        self.steps.extend(shed.run_states.map(|event| Step::Deliver(Arc::unwrap_or_clone(event))));
    }

    fn seek(&mut self, of: Source, from_start: bool, last: Option<&HistoryEntry>) {
        if from_start {
            self.sequences.forget(&of.session_id);
        }
        let Some(last) = last else { return };
        let epoch = last.epoch.unwrap_or(0);
        let changed = self.sequences.knows(&of.session_id) && self.sequences.enter(&of.session_id, epoch);
        let missing = self.sequences.advance(&of.agent_id, &of.session_id, epoch, 0..last.sequence + 1);
        if !missing.is_empty() {
            self.steps.push_front(Step::Fill { of: of.clone(), epoch, missing });
        }
        if changed {
            let Source { agent_id, session_id } = of;
            let event = RuntimeEvent::EpochChanged { agent_id, session_id, epoch, position: None };
            self.steps.push_front(Step::Deliver(event.into()));
        }
    }

    fn fill(&mut self, of: Source, epoch: u64, mut missing: Range<u64>, mut page: Vec<HistoryEntry>) {
        let gap =
            |from, end: u64| Step::Deliver(ClientEvent::Gap { session_id: of.session_id.clone(), from, to: end - 1 });
        page.retain(|entry| missing.contains(&entry.sequence));
        if page.is_empty() {
            return self.steps.push_front(gap(missing.start, missing.end));
        }
        let mut steps = VecDeque::with_capacity(page.len() + 1);
        for entry in page {
            if entry.sequence > missing.start {
                steps.push_back(gap(missing.start, entry.sequence));
            }
            missing.start = entry.sequence + 1;
            steps.extend(of.event(epoch, entry).map(|event| Step::Deliver(event.into())));
        }
        if !missing.is_empty() {
            steps.push_back(Step::Fill { of, epoch, missing });
        }
        steps.append(&mut self.steps);
        self.steps = steps;
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        if let Some(client) = &self.history {
            client.hub().close(&self.inbox);
        }
    }
}

impl Step {
    fn session_id(&self) -> Option<&str> {
        match self {
            Self::Deliver(event) => Number::of(event).map(|number| number.session_id),
            Self::Fill { of, .. } | Self::Seek { of, .. } => Some(&of.session_id),
        }
    }

    fn page(&self, client: &RuntimeClient) -> Option<Call<SessionEventsParams, Vec<HistoryEntry>>> {
        let call = match self {
            Self::Deliver(_) => return None,
            Self::Fill { of, epoch, missing } => client.session_events(&of.session_id).with(|params| {
                params.epoch = Some(*epoch);
                params.after_sequence = missing.start.checked_sub(1).map(u64::cast_signed);
                params.limit = Some((missing.end - missing.start).min(HISTORY_PAGE));
            }),
            Self::Seek { of, .. } => client.session_events(&of.session_id).with(|params| {
                params.before_sequence = Some(LAST_SEQUENCE);
                params.limit = Some(1);
            }),
        };
        Some(call.with(|params| params.include_answered = Some(true)))
    }
}

impl Source {
    /// The event that announced `entry`, unless it is a question that has its answer.
    fn event(&self, epoch: u64, entry: HistoryEntry) -> Option<RuntimeEvent> {
        let HistoryEntry { sequence, direction, line, answer: None, position, .. } = entry else { return None };
        let agent_id = self.agent_id.clone();
        let session_id = Some(self.session_id.clone());
        let sequence = Some(sequence);
        let epoch = Some(epoch);
        if direction == Direction::Out {
            return Some(RuntimeEvent::Outbound { agent_id, line, session_id, sequence, epoch, position });
        }
        let mut frame: serde_json::Map<String, Value> = parse_json(&line).ok()?;
        let method = frame.get("method")?.as_str()?.to_owned();
        let params = frame.remove("params").unwrap_or_default();
        Some(match frame.remove("id").filter(|id| !id.is_null()) {
            Some(id) => {
                RuntimeEvent::AcpAgentRequest { agent_id, id, method, params, session_id, sequence, epoch, position }
            }
            None => RuntimeEvent::AcpNotification { agent_id, method, params, session_id, sequence, epoch, position },
        })
    }
}

impl futures_util::Stream for Events {
    type Item = ClientEvent;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<ClientEvent>> {
        Events::poll_next(self.get_mut(), cx, None)
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").finish_non_exhaustive()
    }
}
