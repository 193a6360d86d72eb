//! Everything that the core knows, in parts that each keep their own rules and know nothing of the core.
//!
//! These types are the journal's format for state: a new field needs a default, and any other change a migration. No
//! row holds a JSON tree from outside, since one that is nested deeply enough could be written and not read again.

mod agent;
mod background;
mod clients;
mod keys;
mod listing;
mod options;
mod questions;
mod session;
mod sessions;
mod table;
mod tools;
pub mod turn;

use std::sync::Arc;

pub use agent::{Agent, Handshake, Owner, StopCause};
pub use clients::{Caller, Clients, Grant, Interest, OpenRequest, Peer, REMEMBERED, Scope};
pub use keys::{AgentKey, ClientKey, ConnectionKey, ConversationKey, Counters, Millis, RelayKey, WorkKey};
pub use listing::Listing;
pub use options::Options;
pub use questions::{PERMISSION, QUESTIONNAIRE, Question};
use serde::{Deserialize, Serialize};
pub use session::{Cost, MAX_ID_BYTES, Opening, Session, Undo};
pub use sessions::{Archive, Sessions};
pub use table::{Stored, Table};
pub use tools::{ToolDetails, ToolUpdate};

/// The core's tables.
pub struct State {
    pub counters: Counters,
    /// Live agents.
    pub agents: Table<AgentKey, Agent>,
    pub sessions: Sessions,
    pub clients: Clients,
    /// The clients' requests that are owed a response, by id.
    pub requests: Table<(ClientKey, u64), OpenRequest>,
    /// Open requests to agents, by ACP id.
    pub calls: Table<(AgentKey, String), Call>,
    /// Open requests from agents, by ACP id.
    pub questions: Table<(AgentKey, String), Question>,
    /// Frames that an agent's pipe has yet to take, by number.
    pub writes: Table<(AgentKey, u64), Write>,
    /// Requests that wait for a handshake or a turn, in order.
    pub waiting: Table<(AgentKey, u64), Waiting>,
    /// Open requests to modules.
    pub relays: Table<RelayKey, Relay>,
    /// Slow work that has been asked for and is not done.
    pub work: Table<WorkKey, PendingWork>,
    /// The stored rows that could not be read.
    pub damage: Vec<Damage>,
}

impl State {
    /// Empty tables, in front of the sessions in `archive`.
    pub fn new(counters: Counters, archive: Box<dyn Archive>) -> Self {
        Self {
            counters,
            agents: Table::default(),
            sessions: Sessions::new(archive),
            clients: Clients::default(),
            requests: Table::default(),
            calls: Table::default(),
            questions: Table::default(),
            writes: Table::default(),
            waiting: Table::default(),
            relays: Table::default(),
            work: Table::default(),
            damage: Vec::new(),
        }
    }

    /// The tables that are stored by name. Sessions have a table of their own in the journal.
    pub fn tables(&mut self) -> [(&'static str, &mut dyn Stored); 9] {
        [
            ("agent", &mut self.agents),
            ("client", &mut self.clients.table),
            ("request", &mut self.requests),
            ("call", &mut self.calls),
            ("question", &mut self.questions),
            ("input", &mut self.writes),
            ("waiting", &mut self.waiting),
            ("relay", &mut self.relays),
            ("work", &mut self.work),
        ]
    }

    /// Whether anything has changed that cannot be read off the log.
    pub fn must_store(&mut self) -> bool {
        self.sessions.table.must_store() || self.tables().iter().any(|(_, table)| table.must_store())
    }

    /// Notes that a row of the table `name` could not be read.
    pub fn note_damage(&mut self, name: &str, key: &str) {
        let damage = match name {
            "agent" => serde_json::from_str(key).map(Damage::Agent),
            "call" | "question" | "input" | "waiting" => {
                serde_json::from_str::<(AgentKey, serde::de::IgnoredAny)>(key).map(|(agent, _)| Damage::Agent(agent))
            }
            _ => Ok(Damage::Other),
        };
        self.damage.push(damage.unwrap_or(Damage::Other));
    }
}

/// What a row that could not be read belonged to.
#[derive(Debug)]
pub enum Damage {
    Agent(AgentKey),
    Session(String),
    Other,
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
        /// The option's id, and its value as JSON text.
        #[serde(default)]
        chosen: Option<(String, String)>,
    },
    /// `session/set_mode` or `session/set_model`.
    SetLegacy {
        session: String,
        option: String,
        value: Option<String>,
    },
    /// `session/close` or `session/delete`.
    Close {
        session: String,
    },
    /// `session/list`, for the agent's [`Listing`].
    List,
    Other,
}

impl Purpose {
    /// The session that the call is about, if the runtime knows.
    pub fn session(&self) -> Option<&str> {
        match self {
            Self::Open { session }
            | Self::Prompt { session }
            | Self::SetOption { session, .. }
            | Self::SetLegacy { session, .. }
            | Self::Close { session } => Some(session),
            Self::Initialize | Self::Create { .. } | Self::List | Self::Other => None,
        }
    }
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

    pub fn is_for_layer(self) -> bool {
        self.caller().is_some_and(Caller::is_layer)
    }
}

/// A frame on its way to an agent.
#[derive(Debug, Serialize, Deserialize)]
pub struct Write {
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

impl Write {
    /// The frame, unless it held a secret that went with another runtime.
    pub fn text(&self) -> Option<Arc<str>> {
        self.line.clone().or_else(|| self.secret.clone())
    }
}

/// A request that cannot be acted on yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct Waiting {
    pub caller: Caller,
    pub method: String,
    /// Its params as JSON text, unless they hold a secret.
    pub params: Option<String>,
    #[serde(skip)]
    pub secret: Option<String>,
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

/// Slow work, and who is to get its outcome as a response.
#[derive(Debug, Serialize, Deserialize)]
pub struct PendingWork {
    pub work: Work,
    pub caller: Caller,
}

/// What takes too long to be done between two inputs. Doing it twice must be harmless.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Work {
    Erase(Erasure),
    /// Find the first rule that matches a permission request. The outcome is its index, or null.
    Judge(Box<Case>),
    /// Write the last `budget` characters of these sessions as text, less the conversation's undone turns. The outcome
    /// is a JSON string, or null.
    Transcript {
        #[serde(default)]
        conversation: ConversationKey,
        sessions: Vec<SessionRef>,
        budget: usize,
    },
    /// List an agent's processes and ports. The outcome is a [`Scan`](crate::system::scan::Scan), and is never stored.
    Scan(AgentKey),
    /// Work on a conversation's folder.
    Folder(crate::workspace::Folder, Box<crate::workspace::Task>),
}

/// A permission request, and all that it is judged by.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Case {
    pub rules: Vec<alwith_api::Rule>,
    pub tool: ToolDetails,
    pub cwd: String,
}

/// One history of a session. An agent may use a session's id again, and that begins another epoch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SessionRef {
    pub id: String,
    pub epoch: u64,
    pub engine: String,
}

/// Entries that are to leave the disk.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Erasure {
    /// Every entry of these sessions goes.
    pub sessions: Vec<String>,
    /// So does every entry of this conversation and of its agents that belongs to no session.
    pub conversation: ConversationKey,
    /// Later entries stay: a session's id may be used again.
    pub before: u64,
    /// The conversation's turns that ran in those sessions, or never ran, go if their place is lower.
    pub turns_before: u64,
}
