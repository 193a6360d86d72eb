//! Hands each event to every receiver, and knows which process each agent id stands for at that moment.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::agent_process::AgentProcess;
use super::inbox::Inbox;
use super::routes::{Route, Routes};
use super::subscription::Listeners;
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
    processes: HashMap<String, Weak<AgentProcess>>,
    routes: Routes,
    /// Until a conversation is opened, the application alone decides which events come.
    has_conversations: bool,
    count: u64,
    closed: Option<String>,
}

impl State {
    fn has_receivers(&self) -> bool {
        self.inboxes.iter().any(|inbox| inbox.strong_count() > 0)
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
        if let ClientEvent::Runtime(RuntimeEvent::AcpNotification { agent_id, params, .. }) = &event
            && params["update"]["sessionUpdate"] == "state_update"
        {
            self.process(agent_id).note_state(params);
        }
        let bytes = serde_json::to_vec(&event).map_or(0, |json| json.len());
        self.publish(event, bytes);
    }

    /// The events from now on.
    pub fn events(&self) -> Events {
        self.open(None)
    }

    /// The events of one process from now on, which end with it.
    pub(crate) fn events_of(&self, process: &AgentProcess) -> Events {
        self.open(Some(process))
    }

    fn open(&self, process: Option<&AgentProcess>) -> Events {
        let inbox = Arc::new(Inbox::default());
        let mut state = lock(&self.state);
        if let Some(process) = process {
            inbox.narrow(process);
        }
        if let Some(reason) = state.closed.clone() {
            inbox.push(&Arc::new(ClientEvent::Closed { reason }), 0, state.count);
        }
        state.inboxes.retain(|inbox| inbox.strong_count() > 0);
        state.inboxes.push(Arc::downgrade(&inbox));
        drop(state);
        self.resubscribe();
        Events::new(inbox, self.client())
    }

    /// Confines `events`, with what it already holds, to one process.
    pub(crate) fn narrow(&self, events: &Events, process: &AgentProcess) {
        let _no_exit_meanwhile = lock(&self.state);
        events.inbox.narrow(process);
    }

    /// The process that has this id now, or else the next one to have it.
    pub(crate) fn process(&self, agent_id: &str) -> Arc<AgentProcess> {
        let mut state = lock(&self.state);
        state.processes.retain(|_, process| process.strong_count() > 0);
        if let Some(process) = state.processes.get(agent_id).and_then(Weak::upgrade) {
            return process;
        }
        let process = Arc::new(AgentProcess::new(agent_id));
        match &state.closed {
            Some(reason) => process.cut_off(reason),
            None => drop(state.processes.insert(agent_id.to_owned(), Arc::downgrade(&process))),
        }
        drop(state);
        self.resubscribe();
        process
    }

    /// From now on, the connection asks only for the events that somebody listens to.
    pub(crate) fn expect_conversations(&self) {
        lock(&self.state).has_conversations = true;
        self.resubscribe();
    }

    pub(super) fn add_route(&self, route: &Route) {
        let mut state = lock(&self.state);
        if let Some(reason) = state.closed.clone() {
            route.inbox.push(&Arc::new(ClientEvent::Closed { reason }), 0, state.count);
        }
        state.routes.add(route);
        drop(state);
        self.resubscribe();
    }

    pub(super) fn edit_routes(&self, edit: impl FnOnce(&mut Routes)) {
        edit(&mut lock(&self.state).routes);
    }

    pub(super) fn listeners(&self) -> Option<Listeners> {
        let state = lock(&self.state);
        state.has_conversations.then(|| Listeners {
            conversation_ids: state.routes.conversation_ids(),
            others: state.has_receivers() || state.processes.values().any(|process| process.strong_count() > 0),
        })
    }

    /// A receiver is being dropped, which may leave only conversations to listen.
    pub(super) fn close(&self, inbox: &Arc<Inbox>) {
        lock(&self.state).inboxes.retain(|other| other.as_ptr() != Arc::as_ptr(inbox));
        self.resubscribe();
    }

    pub(super) fn resubscribe(&self) {
        if let Some(client) = self.client() {
            client.0.link.resubscribe();
        }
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
        let state = lock(&self.state);
        matches!(kind, "exit" | "lagged") || !state.routes.is_empty() || state.has_receivers()
    }

    pub(super) fn publish(&self, event: ClientEvent, bytes: usize) {
        let event = Arc::new(event);
        let mut state = lock(&self.state);
        if state.closed.is_some() {
            return;
        }
        state.count += 1;
        let count = state.count;
        state.routes.deliver(&event, bytes, count);
        state.inboxes.retain(|inbox| inbox.upgrade().is_some_and(|inbox| inbox.push(&event, bytes, count)));
        match &*event {
            ClientEvent::Runtime(RuntimeEvent::Exit { agent_id, code, signal, stderr, reason, .. }) => {
                if let Some(process) = state.processes.remove(agent_id).and_then(|process| process.upgrade()) {
                    process.exited(AgentGoneError {
                        agent_id: agent_id.clone(),
                        code: *code,
                        signal: signal.clone(),
                        stderr: stderr.clone(),
                        reason: reason.clone(),
                    });
                }
            }
            ClientEvent::Runtime(RuntimeEvent::Lagged { .. }) => {
                let processes = state.processes.values().filter_map(Weak::upgrade).collect();
                drop(state);
                self.look_for_lost_exits(processes);
            }
            ClientEvent::Closed { reason } => {
                state.closed = Some(reason.clone());
                for process in state.processes.drain().filter_map(|(_, process)| process.upgrade()) {
                    process.cut_off(reason);
                }
            }
            _ => {}
        }
    }

    /// The runtime could not say what happened during a break. With another journal, the old numbers mean nothing.
    pub(super) fn lost_place(&self, new_journal: bool) {
        if new_journal {
            let state = lock(&self.state);
            for inbox in state.inboxes.iter().filter_map(Weak::upgrade).chain(state.routes.all().cloned()) {
                inbox.push_new_journal(state.count);
            }
        }
        self.emit(RuntimeEvent::Lagged { dropped: 0 });
    }

    /// An `exit` may be among lost events, and whoever waits for it would wait for ever.
    fn look_for_lost_exits(&self, processes: Vec<Arc<AgentProcess>>) {
        let Some(client) = self.client().filter(|_| !processes.is_empty()) else { return };
        tokio::spawn(async move {
            let Ok(alive) = client.agents().await else { return };
            for process in processes {
                if process.ended().is_none() && !alive.iter().any(|agent| agent.agent_id == process.agent_id) {
                    client.hub().emit(RuntimeEvent::Exit {
                        agent_id: process.agent_id.clone(),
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
