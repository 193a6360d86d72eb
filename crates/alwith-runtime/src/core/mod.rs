//! All decisions, as a plain state machine: an input and the time go in, entries and effects come out. The core does
//! no I/O, reads no clock and never awaits. Its owner commits the entries with the changed state, and only then
//! carries out the effects.
//!
//! The parts in [`state`] each keep the rules of one thing. The files here lead one kind of input through them.

mod access;
mod agents;
mod answers;
mod clients;
mod clock;
mod config;
mod discovery;
pub mod entry;
mod facts;
mod handshake;
mod inbound;
mod interface;
mod layer;
mod listing;
mod log;
pub mod login_methods;
mod mcp_servers;
mod modules;
mod offers;
mod opening;
mod options;
mod outbound;
mod questions;
mod refusals;
mod repair;
mod requests;
mod run_states;
mod secrets;
mod sessions;
pub mod state;
mod tool_input;
mod turns;
mod waiting;
mod watching;
mod work;
mod writes;

use std::collections::{BTreeMap, VecDeque};

use agents::RecentExit;
pub use agents::STOP_GRACE;
use alwith_api::{ModuleInfo, Reason, ResponseError};
pub use answers::foreign_error;
pub use answers::id_key;
pub use clock::Clock;
pub use config::{Config, EngineNames, no_conversation};
pub use facts::{AgentName, Fact, Refusal, WebhookEvent};
pub use handshake::{VERSION_REFUSALS, own_info};
pub use interface::*;
pub use layer::{Command, Directive, Moment, Notice};
pub use log::response;
use serde::Serialize;
use state::{Agent, AgentKey, ConnectionKey, ConversationKey, Millis, State, StopCause};
pub use turns::cancel_frame;

/// The state machine.
pub struct Core {
    /// The tables, which the journal stores.
    pub state: State,
    config: Config,
    clock: Clock,
    out: Output,
    notices: Vec<(ConversationKey, Notice)>,
    ending: bool,
    modules: BTreeMap<ConnectionKey, ModuleInfo>,
    /// How the latest agents ended, newest first, for a request that comes a moment too late.
    recent_exits: VecDeque<RecentExit>,
}

impl Core {
    /// Carries on from stored `state`, with the next entry at `head`. Every client is away, and no keeper is reached.
    pub fn new(config: Config, state: State, head: u64, now: Millis) -> Self {
        let mut core = Self {
            state,
            config,
            clock: Clock { now, alarm: Some(now) },
            out: Output::new(head),
            notices: Vec::new(),
            ending: false,
            modules: BTreeMap::new(),
            recent_exits: VecDeque::new(),
        };
        core.repair();
        core.part_from_all_clients();
        core.fail_relays(|_| true, Reason::OutcomeUnknown, "the runtime restarted");
        core.ask_for_work_again();
        core.refresh_run_states();
        core
    }

    /// Goes back to stored `state` after a commit failed. Connections stay; keepers are to be linked again.
    pub fn roll_back(&mut self, mut state: State, head: u64) {
        state.counters = self.state.counters;
        state.clients = std::mem::take(&mut self.state.clients);
        self.state = state;
        self.out = Output::new(head);
        self.notices.clear();
        self.clock.wake_at(self.clock.now);
        self.repair();
        self.refresh_run_states();
    }

    /// Acts on one input.
    pub fn handle(&mut self, now: Millis, input: Input) {
        self.clock.now = now;
        match input {
            Input::Message(connection, message) => self.message(connection, message),
            Input::Disconnected(connection) => self.disconnect(connection),
            Input::Linked(agent, taken) => self.linked(agent, taken),
            Input::Record(agent, number, record) => self.record(agent, number, record),
            Input::KeeperLost(agent, why) => self.keeper_lost(agent, why),
            Input::Ports(agent, ports) => self.set_ports(agent, ports),
            Input::SearchPath(agent, path) => self.set_search_path(agent, path),
            Input::Directive(conversation, directive) => self.direct(conversation, directive),
            Input::WorkDone(key, outcome) => self.work_done(key, outcome),
            Input::Unstored(Urgent::Stop(agent)) => self.stop_for_client(agent),
            Input::Unstored(Urgent::Cancel(agent, session)) => {
                if self.state.sessions.holder(&session) == Some(agent) {
                    let _ = self.cancel_for_client(agent, &session);
                }
            }
            // It concerns the conversations alone.
            Input::LoggedIn(_) => {}
            Input::Recovered => self.ask_for_work_again(),
            Input::Untrackable(agent, why) => self.give_up_on(agent, why),
            Input::Alarm => self.expire(),
            Input::End => {
                self.ending = true;
                for agent in Vec::from_iter(self.state.agents.keys().copied()) {
                    self.stop(agent, StopCause::RuntimeEnding);
                }
            }
        }
        self.refresh_run_states();
    }

    /// Hands over what has been produced.
    pub fn take_output(&mut self) -> Output {
        self.publish_run_states();
        self.abandon_output()
    }

    /// Hands over what has been produced without looking at the state, which is about to be rolled back.
    pub fn abandon_output(&mut self) -> Output {
        let head = self.out.batch.head;
        std::mem::replace(&mut self.out, Output::new(head))
    }

    /// The size of the entries that have been produced.
    pub fn output_bytes(&self) -> usize {
        self.out.batch.bytes
    }

    /// Whether the output that has not been taken asks for this agent's process.
    pub fn is_yet_to_spawn(&self, agent: AgentKey) -> bool {
        self.out.effects.iter().any(|effect| matches!(effect, Effect::Spawn(key, _) if *key == agent))
    }

    /// When the core next wants [`Input::Alarm`].
    pub fn alarm(&self) -> Option<Millis> {
        self.clock.alarm
    }

    fn expire(&mut self) {
        self.clock.alarm = None;
        self.expire_handshakes();
        self.expire_listings();
        self.expire_cancels();
        self.expire_receipts();
        self.expire_relays();
        self.expire_clients();
    }

    /// An agent that is known to be live.
    fn agent(&self, key: AgentKey) -> &Agent {
        &self.state.agents[&key]
    }

    /// The same, about to change.
    fn edit_agent(&mut self, key: AgentKey) -> &mut Agent {
        self.state.agents.edit(&key).expect("a live agent")
    }
}

/// `value` as JSON text.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("wire types have string keys only")
}

/// A state or a reason as its word on the wire.
pub fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

pub fn refuse<T>(reason: Reason, message: impl Into<String>) -> Result<T, ResponseError> {
    Err(ResponseError::refused(reason, message))
}

pub fn invalid(message: impl Into<String>) -> ResponseError {
    ResponseError::new(ResponseError::INVALID_PARAMS, message)
}
