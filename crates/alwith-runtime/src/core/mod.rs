//! All decisions, as a plain state machine: an input and the time go in, entries and effects come out. The core does
//! no I/O, reads no clock and never awaits. Its owner commits the entries with the changed state, and only then
//! carries out the effects.

mod agents;
mod answers;
mod clients;
mod discovery;
pub mod entry;
mod handshake;
mod inbound;
mod inputs;
mod log;
mod modules;
mod opening;
mod options;
mod outbound;
mod questions;
mod requests;
mod run_states;
mod secrets;
mod sessions;
#[cfg(test)]
mod simulation;
#[allow(missing_docs)] // Fields whose names say it all have no comment.
pub mod state;
pub mod table;
mod turns;
mod waiting;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::{
    AgentInfo, Launch, ModuleInfo, Reason, Request, ResponseError, RunState, SessionEventsParams, SessionsParams,
};
pub use answers::foreign_error;
pub use clients::REMEMBERED;
pub use log::response;
use serde::Serialize;
use state::{AgentKey, ClientKey, ConnectionKey, Millis, Session, State};

use crate::config::limits::Limits;
use crate::core::entry::Batch;
use crate::keeper::protocol::Record;

/// A response: its result as JSON text, or its error.
pub type Outcome = Result<String, ResponseError>;

/// What the core is given once.
#[derive(Debug, Clone)]
pub struct Config {
    /// The limits.
    pub limits: Limits,
    /// Each engine's name, and the ACP version to offer it.
    pub engines: BTreeMap<String, u8>,
    /// What a relative `cwd` is relative to.
    pub base_dir: PathBuf,
    /// Names this run of positions.
    pub journal: String,
}

/// Finds a stored session that is not in memory. The answer depends on nothing but what the core itself stored.
pub type Archive = Box<dyn Fn(&str) -> Option<Session>>;

/// What a client sends.
#[derive(Debug)]
pub enum Message {
    /// A request for a method of the table.
    Request(u64, Box<Request>),
    /// A request for `modules/<module>/<method>`.
    ModuleCall {
        /// The request's id.
        id: u64,
        /// What follows `modules/`.
        path: String,
        /// The params, as JSON text.
        params: String,
    },
    /// A module's answer to the relay with this id.
    ModuleAnswer(u64, Outcome),
    /// A module's event, as JSON text.
    ModuleEvent(String),
    /// Something that was refused before it reached the core.
    Refused(u64, ResponseError),
}

/// Something that happened.
#[derive(Debug)]
pub enum Input {
    /// A connection sent something.
    Message(ConnectionKey, Message),
    /// A connection ended.
    Disconnected(ConnectionKey),
    /// An agent's keeper was reached, and has taken the inputs up to this number.
    Linked(AgentKey, u64),
    /// A keeper's record, with its number.
    Record(AgentKey, u64, Record),
    /// An agent's keeper is gone, and so is what was left of its tree.
    KeeperLost(AgentKey, String),
    /// The ports that an agent's tree listens on.
    Ports(AgentKey, Vec<u16>),
    /// A session's turn was cancelled while nothing could be stored.
    Cancelled(AgentKey, String),
    /// [`Core::alarm`] has come.
    Alarm,
    /// The runtime is ending: stop every agent.
    End,
}

/// Something to do once the entries are committed.
#[derive(Debug)]
pub enum Effect {
    /// Start a keeper and its agent.
    Spawn(AgentKey, Box<Launch>),
    /// Give an agent the input with this number.
    Write(AgentKey, u64, Arc<str>),
    /// End an agent's tree.
    Stop(AgentKey),
    /// The agent's end is stored: its keeper may go.
    Release(AgentKey),
    /// Pause this long before each frame of each agent.
    Pace(Duration),
    /// Have a connection do something, after the events that precede it.
    Job(ConnectionKey, Job),
    /// Show a connection only these event types of the entries to come.
    Subscribe(ConnectionKey, Option<Vec<String>>),
    /// End a connection.
    Close(ConnectionKey),
    /// End the runtime.
    Shutdown,
}

/// Work for one connection that leaves no entry.
#[derive(Debug)]
pub enum Job {
    /// Send this response.
    Reply(u64, Outcome),
    /// Run this query and send its result.
    Read(u64, Query),
    /// Send these run states as the response, unless newer ones have been published.
    RunStates(u64, String),
    /// Carry on as this client, and say so.
    Resume(u64, Resumption),
    /// This request came again and is not open: unless its response has gone out on this connection, it is lost.
    Repeat(u64),
    /// Send a module this request.
    Relay(u64, String),
}

/// How a connection carries on after `resume`.
#[derive(Debug)]
pub struct Resumption {
    /// Whose responses it delivers.
    pub client: ClientKey,
    /// Names this run of positions.
    pub journal: String,
    /// The last position that the client handled, if it is resumed.
    pub position: Option<u64>,
    /// The highest request id that the client could repeat.
    pub highest: Option<u64>,
    /// Whether the client has been away, and so may have missed run states.
    pub returning: bool,
    /// The event types that it wants.
    pub events: Option<Vec<String>>,
}

/// A read that runs off the core's thread.
#[derive(Debug)]
pub enum Query {
    /// A page of history.
    Events(SessionEventsParams),
    /// A page of prompts, permission requests and tool calls.
    Lifecycle(SessionEventsParams),
    /// Every line of a session.
    Replay(String),
    /// A page of stored sessions.
    Sessions(SessionsParams),
    /// These agents, with what their processes use filled in.
    Agents(Vec<(AgentKey, AgentInfo)>),
}

/// A change to rows that are already in the journal.
#[derive(Debug)]
pub enum Amendment {
    /// The request in the entry with this index got this answer.
    Answer(u64, String),
    /// Erase this session's entries before this index.
    Erase(String, u64),
}

/// What the core has produced since it was last asked.
#[derive(Debug)]
pub struct Output {
    /// The new entries.
    pub batch: Batch,
    /// Changes to older ones.
    pub amendments: Vec<Amendment>,
    /// Whether state changed in a way that cannot be worked out again from the entries.
    pub state_changed: bool,
    /// Whether a run state changed.
    pub run_states_changed: bool,
    /// What to do after the commit.
    pub effects: Vec<Effect>,
}

impl Output {
    fn new(head: u64) -> Self {
        let (amendments, effects) = (Vec::new(), Vec::new());
        Self { batch: Batch::new(head), amendments, state_changed: false, run_states_changed: false, effects }
    }
}

/// The state machine.
pub struct Core {
    /// The tables, which the journal stores.
    pub state: State,
    config: Config,
    archive: Archive,
    now: Millis,
    out: Output,
    alarm: Option<Millis>,
    ending: bool,
    connections: BTreeMap<ConnectionKey, ClientKey>,
    modules: BTreeMap<ConnectionKey, ModuleInfo>,
    /// The run states as last published.
    shown: BTreeMap<String, RunState>,
    /// The sessions whose run state is to be worked out again.
    stale: BTreeSet<String>,
    /// How the latest agents ended, by id, for a request that comes a moment too late.
    exits: VecDeque<(String, ResponseError)>,
}

impl Core {
    /// Carries on from stored `state`, with the next entry at `head`. Every client is away, and no keeper is reached.
    pub fn new(config: Config, state: State, head: u64, archive: Archive, now: Millis) -> Self {
        let mut core = Self {
            state,
            config,
            archive,
            now,
            out: Output::new(head),
            alarm: Some(now),
            ending: false,
            connections: BTreeMap::new(),
            modules: BTreeMap::new(),
            shown: BTreeMap::new(),
            stale: BTreeSet::new(),
            exits: VecDeque::new(),
        };
        core.part_from_all_clients();
        core.fail_relays(|_| true, Reason::OutcomeUnknown, "the runtime restarted");
        core.stale.extend(core.state.sessions.keys().cloned());
        core.refresh_run_states();
        core
    }

    /// Goes back to stored `state` after a commit failed. Connections stay; keepers are to be linked again.
    pub fn roll_back(&mut self, mut state: State, head: u64) {
        state.counters = self.state.counters;
        state.clients = std::mem::take(&mut self.state.clients);
        self.state = state;
        self.out = Output::new(head);
        self.alarm = Some(self.now);
        self.recount_open_requests();
        self.stale.extend(self.shown.keys().chain(self.state.sessions.keys()).cloned());
        self.refresh_run_states();
    }

    /// Acts on one input.
    pub fn handle(&mut self, now: Millis, input: Input) {
        self.now = now;
        match input {
            Input::Message(connection, message) => self.message(connection, message),
            Input::Disconnected(connection) => self.disconnect(connection),
            Input::Linked(agent, taken) => self.linked(agent, taken),
            Input::Record(agent, number, record) => self.record(agent, number, record),
            Input::KeeperLost(agent, why) => self.keeper_lost(agent, why),
            Input::Ports(agent, ports) => self.set_ports(agent, ports),
            Input::Cancelled(agent, session) if self.holder(&session) == Some(agent) => {
                _ = self.cancel(agent, &session)
            }
            Input::Cancelled(..) => {}
            Input::Alarm => self.expire(),
            Input::End => {
                self.ending = true;
                self.out.state_changed = true;
                Vec::from_iter(self.state.agents.keys().copied()).into_iter().for_each(|agent| self.stop(agent));
            }
        }
        self.refresh_run_states();
    }

    /// Hands over what has been produced.
    pub fn take_output(&mut self) -> Output {
        let head = self.out.batch.head;
        std::mem::replace(&mut self.out, Output::new(head))
    }

    /// The size of the entries that have been produced.
    pub fn output_bytes(&self) -> usize {
        self.out.batch.bytes
    }

    /// When the core next wants [`Input::Alarm`].
    pub fn alarm(&self) -> Option<Millis> {
        self.alarm
    }

    fn expire(&mut self) {
        self.alarm = None;
        self.expire_handshakes();
        self.expire_cancels();
        self.expire_receipts();
        self.expire_relays();
        self.expire_clients();
    }

    /// A deadline this far ahead, with the alarm set for it.
    fn deadline(&mut self, after: Duration) -> Millis {
        let deadline = self.now + after.as_millis() as u64;
        self.due(deadline);
        deadline
    }

    /// Whether `deadline` has come; if not, sets the alarm for it.
    fn due(&mut self, deadline: Millis) -> bool {
        if deadline > self.now {
            self.alarm = Some(self.alarm.map_or(deadline, |alarm| alarm.min(deadline)));
        }
        deadline <= self.now
    }

    fn next_key(&mut self) -> u64 {
        self.state.counters.key += 1;
        self.state.counters.key
    }

    /// `path` as an absolute one.
    fn absolute(&self, path: &str) -> String {
        if std::path::Path::new(path).is_absolute() {
            return path.to_owned();
        }
        self.config.base_dir.join(path).components().collect::<PathBuf>().to_string_lossy().into_owned()
    }
}

/// `value` as JSON text.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("wire types have string keys only")
}

fn refuse<T>(reason: Reason, message: impl Into<String>) -> Result<T, ResponseError> {
    Err(ResponseError::refused(reason, message))
}

fn invalid(message: impl Into<String>) -> ResponseError {
    ResponseError::new(ResponseError::INVALID_PARAMS, message)
}
