//! Everything that the core knows. These types are the journal's format for state: a new field needs a default, and
//! any other change a migration.

use std::collections::VecDeque;
use std::sync::Arc;

use alwith_api::{Activity, Request, StoredSession, Task};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::{Stored, Table};

/// Epoch milliseconds.
pub type Millis = u64;

/// Names one process for ever, which an agent's id does not.
pub type AgentKey = u64;

/// Names a connection.
pub type ConnectionKey = u64;

/// Names a client: the key of its first connection.
pub type ClientKey = u64;

/// The core's tables.
#[derive(Debug, Default)]
pub struct State {
    /// What is not in a table.
    pub counters: Counters,
    /// Live agents.
    pub agents: Table<AgentKey, Agent>,
    /// The sessions that are in use; the others are read from the journal on demand.
    pub sessions: Table<String, Session>,
    /// Connected clients, and those that may come back.
    pub clients: Table<ClientKey, Client>,
    /// Open requests to agents, by ACP id.
    pub calls: Table<(AgentKey, String), Call>,
    /// Open requests from agents, by ACP id.
    pub questions: Table<(AgentKey, String), Question>,
    /// Frames that an agent's pipe has yet to take, by number.
    pub inputs: Table<(AgentKey, u64), Input>,
    /// Requests that wait for a handshake or a turn, in order.
    pub waiting: Table<(AgentKey, u64), Waiting>,
    /// Open requests to modules.
    pub relays: Table<u64, Relay>,
}

impl State {
    /// The tables that are stored by name. Sessions have a table of their own in the journal.
    pub fn tables(&mut self) -> [(&'static str, &mut dyn Stored); 7] {
        [
            ("agent", &mut self.agents),
            ("client", &mut self.clients),
            ("call", &mut self.calls),
            ("question", &mut self.questions),
            ("input", &mut self.inputs),
            ("waiting", &mut self.waiting),
            ("relay", &mut self.relays),
        ]
    }
}

/// Numbers that only rise.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counters {
    /// The last key given to an agent, a connection or a relay.
    pub key: u64,
    /// The last `updated_at` given to a session.
    pub stamp: Millis,
}

/// A request of a client, which is owed one response.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Caller {
    pub client: ClientKey,
    pub id: u64,
}

/// A party that makes requests, over one connection at a time.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Client {
    /// Its owner id.
    pub name: String,
    /// The hash of the secret with which it can come back.
    pub secret: Option<String>,
    /// The highest request id that took effect.
    pub highest: Option<u64>,
    /// The ids that are owed a response.
    pub open: Vec<u64>,
    /// When its last connection ended.
    pub left_at: Option<Millis>,
    #[serde(skip)]
    pub connection: Option<ConnectionKey>,
}

/// Who an agent belongs to, while that client is connected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub client: ClientKey,
    pub label: Option<String>,
}

/// A live agent.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Agent {
    pub id: String,
    pub engine: String,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub connection: Option<String>,
    pub started_at: Millis,
    /// Only ever reported; never signalled.
    pub pid: Option<u32>,
    pub owner: Option<Owner>,
    /// The ACP version to offer.
    pub offer: u8,
    pub handshake: Handshake,
    pub starter: Option<Caller>,
    pub stoppers: Vec<Caller>,
    pub stopping: bool,
    /// The last record of its keeper that was handled.
    pub record: u64,
    /// The last number given to an input, a waiting request or an ACP id.
    pub counter: u64,
    /// The size of its inputs and waiting requests.
    pub unread: usize,
    /// Why nothing more can be written to it.
    pub stdin_closed: Option<String>,
    /// Why the runtime had it stopped.
    pub fault: Option<String>,
    pub stderr: VecDeque<String>,
    /// Whether this runtime has reached its keeper.
    #[serde(skip)]
    pub linked: bool,
    #[serde(skip)]
    pub ports: Vec<u16>,
}

impl Agent {
    /// Whether it speaks ACP v2.
    pub fn v2(&self) -> bool {
        matches!(self.handshake, Handshake::Done { version: 2.., .. })
    }

    pub fn next_number(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }
}

/// How far `initialize` has come.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Handshake {
    #[default]
    NotAsked,
    /// The deadline is gone once it has passed, until somebody waits again.
    Asked {
        deadline: Option<Millis>,
    },
    Done {
        version: u64,
        result: String,
    },
}

/// An open request to an agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub purpose: Purpose,
    pub reply: Reply,
}

/// What an answer means to the runtime.
#[derive(Debug, Serialize, Deserialize)]
pub enum Purpose {
    Initialize,
    /// `session/new` or `session/fork`.
    Create {
        cwd: String,
        draft: bool,
        #[serde(default)]
        continues: Option<String>,
    },
    /// `session/load` or `session/resume`.
    Open {
        session: String,
    },
    Prompt {
        session: String,
    },
    SetOption {
        session: String,
    },
    /// `session/set_mode` or `session/set_model`.
    SetLegacy {
        session: String,
        option: String,
        value: Value,
    },
    /// `session/close` or `session/delete`.
    Close {
        session: String,
    },
    Other,
}

/// Where an answer goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reply {
    /// To `inbound`: the application wrote the request itself.
    Inbound,
    /// To the caller of `acpRequest`, untouched.
    Verbatim(Caller),
    /// To the caller of a method that hides the ACP version.
    Wrapped(Caller),
    Nobody,
}

impl Reply {
    pub fn caller(self) -> Option<Caller> {
        match self {
            Self::Verbatim(caller) | Self::Wrapped(caller) => Some(caller),
            Self::Inbound | Self::Nobody => None,
        }
    }
}

/// An open request from an agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// Its id, as the agent wrote it.
    pub id: String,
    pub method: String,
    /// The whole frame.
    pub line: String,
    pub session: Option<String>,
    /// The session whose turn was running when it was asked.
    pub turn: Option<String>,
    /// The tool calls, terminals and child sessions that it is about.
    pub subjects: Vec<String>,
    /// The entry that first recorded it.
    pub index: u64,
    /// The position of its latest event.
    pub position: u64,
}

/// A frame on its way to an agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Input {
    /// The frame, unless it holds a secret.
    pub line: Option<Arc<str>>,
    #[serde(skip)]
    pub secret: Option<Arc<str>>,
    pub bytes: usize,
    pub at: Millis,
    /// Who waits to hear that it was written.
    pub receipt: Option<Caller>,
    /// The ACP id of the call that it opens.
    pub call: Option<String>,
    /// The questionnaire to open again if this answer is lost.
    pub reopen: Option<Question>,
}

/// A request that cannot be acted on yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub caller: Caller,
    /// The request, unless it holds a secret.
    pub request: Option<Request>,
    #[serde(skip)]
    pub secret: Option<Request>,
    /// The session in whose line it stands; `None` if it waits for the handshake.
    pub session: Option<String>,
    pub bytes: usize,
}

/// An open request to a module.
#[derive(Debug, Serialize, Deserialize)]
pub struct Relay {
    pub caller: Caller,
    pub module: String,
    pub deadline: Millis,
}

/// A session, live or stored.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Session {
    /// False once it is deleted, or if it never opened. What remains keeps its epochs from being used again.
    pub exists: bool,
    pub engine: String,
    pub cwd: String,
    pub title: String,
    /// Whether the agent's titles are passed over.
    #[serde(default)]
    pub keeps_title: bool,
    pub parent: Option<String>,
    #[serde(default)]
    pub continues: Option<String>,
    pub created_at: Millis,
    pub updated_at: Millis,
    pub last_activity_at: Millis,

    pub agent: Option<AgentKey>,
    pub agent_id: Option<String>,
    /// Known only from its updates; the response that names it has yet to come.
    pub provisional: bool,
    #[serde(default)]
    pub guess: Option<Guess>,
    pub opening: Option<Opening>,

    pub epoch: u64,
    /// How many epochs have been used.
    pub epochs: u64,
    /// The sequence of its next frame.
    pub sequence: u64,

    /// The prompts whose turn has not ended.
    pub prompts: Vec<Prompt>,
    /// What the last `state_update` said, be it the agent's or synthetic.
    pub reported: Activity,
    /// User messages seen while a v2 prompt awaited its response, each with the end of its turn if that came too.
    pub echoes: Vec<(String, Option<String>)>,
    pub cancel: Option<Cancel>,

    pub state: Activity,
    pub since: Millis,
    pub version: u64,
    pub unread: bool,
    pub interruption: Option<String>,
    /// The interruption that `version` accounts for.
    pub versioned_interruption: Option<String>,
    pub draft: bool,
    pub execution: Option<(String, Option<String>)>,
    /// Tool calls that declared themselves background work.
    pub declared_tasks: Vec<Task>,
    /// A v2 agent's latest `background` snapshot.
    pub reported_tasks: Vec<Task>,
    /// Recent titles by id, for the entries of that snapshot.
    #[serde(skip)]
    pub titles: VecDeque<(String, String)>,
    /// Its options in v2's shape.
    pub options: Vec<Value>,
}

impl Session {
    /// A session with no history, whose first `epochs` are used up.
    pub fn blank(epochs: u64) -> Self {
        Self { epoch: epochs, epochs, ..Self::default() }
    }

    /// Whether a turn is running.
    pub fn busy(&self) -> bool {
        !self.prompts.is_empty() || self.reported != Activity::Idle
    }

    /// Whether it has a run state.
    pub fn shown(&self) -> bool {
        self.agent.is_some() || self.unread || self.interruption.is_some()
    }

    /// Whether the core keeps it in memory.
    pub fn resident(&self) -> bool {
        self.shown() || self.execution.is_some()
    }

    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        let declared = |task: &&Task| self.declared_tasks.iter().any(|other| other.id == task.id);
        self.declared_tasks.iter().chain(self.reported_tasks.iter().filter(move |task| !declared(task)))
    }

    /// Its row in the result of `sessions`.
    pub fn listing(self, session_id: String) -> StoredSession {
        let Self { engine, cwd, title, created_at, updated_at, epoch, sequence: length, agent_id, parent, .. } = self;
        StoredSession {
            session_id,
            engine,
            cwd,
            title,
            created_at,
            updated_at,
            epoch,
            length,
            agent_id,
            parent_session_id: parent,
            continues: self.continues,
        }
    }
}

/// What a session was before its updates were taken for those of one that is being created.
#[derive(Debug, Serialize, Deserialize)]
pub enum Guess {
    New,
    Deleted,
    Stored { epoch: u64, sequence: u64, engine: String, cwd: String, title: String, updated_at: Millis },
}

/// A load or resume that the agent has yet to answer, with what to go back to if it fails.
#[derive(Debug, Serialize, Deserialize)]
pub struct Opening {
    pub replay: bool,
    /// Whether the agent has sent `replay_complete`.
    pub complete: bool,
    pub cwd: String,
    pub was_held: bool,
    /// The former epoch and its next sequence, if the session existed.
    pub former: Option<(u64, u64)>,
    /// The title that it had.
    #[serde(default)]
    pub title: String,
}

/// A prompt that went to the agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Prompt {
    /// Its ACP id.
    pub call: String,
    /// The caller of `prompt`; a raw prompt has none.
    pub caller: Option<Caller>,
    pub token: Option<String>,
    /// Whether a v2 agent has answered that it is part of the conversation.
    pub inserted: bool,
    /// Whether the agent has spoken since.
    pub worked: bool,
}

/// A cancel that the agent has yet to act on.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Cancel {
    /// Gone once it has passed.
    pub deadline: Option<Millis>,
    /// Whether the runtime answers the turn's questions; after a raw cancel the application does.
    pub answers_questions: bool,
}
