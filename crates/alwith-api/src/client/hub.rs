//! Hands each event to every receiver, and knows which process each agent id stands for at that moment.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use tokio::sync::watch;

use super::inbox::Inbox;
use super::{ClientEvent, Events, Handle, RuntimeClient, lock};
use crate::{AgentGoneError, RuntimeEvent};

/// Where the events of an [`AgentPort`](crate::AgentPort) come from. A hand-written port owns one and emits into it.
#[derive(Default)]
pub struct EventHub {
    state: Mutex<State>,
    /// The client that can fetch what a receiver missed. A hand-written port has none.
    history: OnceLock<Weak<Handle>>,
}

#[derive(Default)]
struct State {
    inboxes: Vec<Weak<Inbox>>,
    lives: HashMap<String, Weak<Life>>,
    count: u64,
    closed: Option<String>,
}

/// One process under an agent id, up to the next `exit` of that id.
pub(crate) struct Life {
    pub agent_id: String,
    end: watch::Sender<Option<AgentGoneError>>,
}

impl Life {
    pub fn ended(&self) -> Option<AgentGoneError> {
        self.end.borrow().clone()
    }

    pub async fn end(&self) -> AgentGoneError {
        let mut changes = self.end.subscribe();
        loop {
            if let Some(gone) = self.ended() {
                return gone;
            }
            let _ = changes.changed().await;
        }
    }

    fn cut_off(&self, reason: &str) {
        let gone =
            AgentGoneError { agent_id: self.agent_id.clone(), reason: Some(reason.into()), ..Default::default() };
        self.end.send_replace(Some(gone));
    }
}

impl EventHub {
    /// A hub with no receivers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Delivers an event to every receiver, without waiting. Nothing follows [`ClientEvent::Closed`].
    pub fn emit(&self, event: impl Into<ClientEvent>) {
        let event = event.into();
        let bytes = serde_json::to_vec(&event).map_or(0, |json| json.len());
        self.publish(event, bytes);
    }

    /// The events from now on.
    pub fn events(&self) -> Events {
        self.open(None)
    }

    /// The events of one process from now on, which end with it.
    pub(crate) fn events_of(&self, life: &Life) -> Events {
        self.open(Some(life))
    }

    fn open(&self, life: Option<&Life>) -> Events {
        let inbox = Arc::new(Inbox::default());
        let mut state = lock(&self.state);
        if let Some(life) = life {
            inbox.narrow(life);
        }
        if let Some(reason) = state.closed.clone() {
            inbox.push(&Arc::new(ClientEvent::Closed { reason }), 0, state.count);
        }
        state.inboxes.retain(|inbox| inbox.strong_count() > 0);
        state.inboxes.push(Arc::downgrade(&inbox));
        drop(state);
        Events::new(inbox, self.client())
    }

    /// Confines `events`, with what it already holds, to one process.
    pub(crate) fn narrow(&self, events: &Events, life: &Life) {
        let _no_exit_meanwhile = lock(&self.state);
        events.inbox.narrow(life);
    }

    /// The process that has this id now, or else the next one to have it.
    pub(crate) fn life(&self, agent_id: &str) -> Arc<Life> {
        let mut state = lock(&self.state);
        state.lives.retain(|_, life| life.strong_count() > 0);
        if let Some(life) = state.lives.get(agent_id).and_then(Weak::upgrade) {
            return life;
        }
        let life = Arc::new(Life { agent_id: agent_id.to_owned(), end: watch::Sender::new(None) });
        match &state.closed {
            Some(reason) => life.cut_off(reason),
            None => drop(state.lives.insert(agent_id.to_owned(), Arc::downgrade(&life))),
        }
        life
    }

    pub(super) fn serve_history_by(&self, client: Weak<Handle>) {
        let _ = self.history.set(client);
    }

    fn client(&self) -> Option<RuntimeClient> {
        self.history.get()?.upgrade().map(RuntimeClient)
    }

    /// How many events there have been.
    pub(super) fn count(&self) -> u64 {
        lock(&self.state).count
    }

    /// Whether an event of this type is worth parsing.
    pub(super) fn wants(&self, kind: &str) -> bool {
        matches!(kind, "exit" | "lagged") || lock(&self.state).inboxes.iter().any(|inbox| inbox.strong_count() > 0)
    }

    pub(super) fn publish(&self, event: ClientEvent, bytes: usize) {
        let event = Arc::new(event);
        let mut state = lock(&self.state);
        if state.closed.is_some() {
            return;
        }
        state.count += 1;
        let count = state.count;
        state.inboxes.retain(|inbox| inbox.upgrade().is_some_and(|inbox| inbox.push(&event, bytes, count)));
        match &*event {
            ClientEvent::Runtime(RuntimeEvent::Exit { agent_id, code, signal, stderr, reason, .. }) => {
                if let Some(life) = state.lives.remove(agent_id).and_then(|life| life.upgrade()) {
                    life.end.send_replace(Some(AgentGoneError {
                        agent_id: agent_id.clone(),
                        code: *code,
                        signal: signal.clone(),
                        stderr: stderr.clone(),
                        reason: reason.clone(),
                    }));
                }
            }
            ClientEvent::Runtime(RuntimeEvent::Lagged { .. }) => {
                let lives = state.lives.values().filter_map(Weak::upgrade).collect();
                drop(state);
                self.look_for_lost_exits(lives);
            }
            ClientEvent::Closed { reason } => {
                state.closed = Some(reason.clone());
                state.lives.drain().filter_map(|(_, life)| life.upgrade()).for_each(|life| life.cut_off(reason));
            }
            _ => {}
        }
    }

    /// The runtime could not say what happened during a break. With another journal, the old numbers mean nothing.
    pub(super) fn lost_place(&self, new_journal: bool) {
        if new_journal {
            let state = lock(&self.state);
            state.inboxes.iter().filter_map(Weak::upgrade).for_each(|inbox| inbox.push_new_journal(state.count));
        }
        self.emit(RuntimeEvent::Lagged { dropped: 0 });
    }

    /// An `exit` may be among lost events, and whoever waits for it would wait for ever.
    fn look_for_lost_exits(&self, lives: Vec<Arc<Life>>) {
        let Some(client) = self.client().filter(|_| !lives.is_empty()) else { return };
        tokio::spawn(async move {
            let Ok(alive) = client.agents().await else { return };
            for life in lives {
                if life.ended().is_none() && !alive.iter().any(|agent| agent.agent_id == life.agent_id) {
                    client.hub().emit(RuntimeEvent::Exit {
                        agent_id: life.agent_id.clone(),
                        code: None,
                        signal: None,
                        stderr: Vec::new(),
                        reason: Some("it ended while this client was away".into()),
                        position: None,
                    });
                }
            }
        });
    }
}

impl fmt::Debug for EventHub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventHub").finish_non_exhaustive()
    }
}
