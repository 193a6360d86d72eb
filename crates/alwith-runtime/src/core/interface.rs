//! What goes into the core, and what comes out.

use std::sync::Arc;
use std::time::Duration;

use alwith_api::{
    AgentInfo, ConversationHistoryParams, ConversationTurnParams, ConversationTurnsParams, ConversationsParams, Launch,
    Request, ResponseError, RunState, SessionEventsParams, SessionsParams,
};

use super::entry::Batch;
use super::state::{AgentKey, ClientKey, ConnectionKey, ConversationKey, Interest, RelayKey, Work, WorkKey};
use super::{Directive, Fact};
use crate::keeper::protocol::Record;

/// A response: its result as JSON text, or its error.
pub type Outcome = Result<String, ResponseError>;

/// What a client sends.
#[derive(Debug)]
pub enum Message {
    /// A request for a method of the table.
    Request(u64, Box<Request>),
    /// A request for `modules/<path>`, with its params as JSON text.
    ModuleCall { id: u64, path: String, params: String },
    /// A module's answer.
    ModuleAnswer(RelayKey, Outcome),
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
    /// A login to this engine has succeeded.
    LoggedIn(String),
    /// A connection ended.
    Disconnected(ConnectionKey),
    /// An agent's keeper was reached, and has taken the writes up to this number.
    Linked(AgentKey, u64),
    /// A keeper's record, with its number.
    Record(AgentKey, u64, Record),
    /// An agent's keeper is gone, and so is what was left of its tree.
    KeeperLost(AgentKey, String),
    /// The ports that an agent's tree listens on.
    Ports(AgentKey, Vec<u16>),
    /// The PATH that an agent is being started with.
    SearchPath(AgentKey, std::ffi::OsString),
    /// The conversation layer wants something done for this conversation.
    Directive(ConversationKey, Directive),
    /// Slow work is done.
    WorkDone(WorkKey, Outcome),
    /// This was done while nothing could be stored.
    Unstored(Urgent),
    /// The journal can be written again.
    Recovered,
    /// One of this agent's frames cannot be handled, for this reason.
    Untrackable(AgentKey, String),
    /// [`Core::alarm`](super::Core::alarm) has come.
    Alarm,
    /// The runtime is ending: stop every agent.
    End,
}

/// What is done for a client even while nothing can be stored.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgent {
    Stop(AgentKey),
    /// Cancel the turn of this session.
    Cancel(AgentKey, String),
}

/// Something to do once the entries are committed.
#[derive(Debug)]
pub enum Effect {
    /// Start a keeper and its agent.
    Spawn(AgentKey, Box<Launch>),
    /// Give an agent the frame with this number.
    Write(AgentKey, u64, Arc<str>),
    /// Give an agent that is about to be stopped this long to leave by itself.
    Grace(AgentKey, Duration),
    /// End an agent's tree.
    Stop(AgentKey),
    /// The agent's end is stored: its keeper may go.
    Release(AgentKey),
    /// Pause this long before each frame of each agent.
    Pace(Duration),
    /// Do this without holding up the inputs, unless it is under way, and then give [`Input::WorkDone`].
    Work(WorkKey, Work),
    /// Have a connection do something, after the events that precede it.
    Job(ConnectionKey, Job),
    /// Change what a connection is shown, from the entry with this index on.
    Subscribe(ConnectionKey, u64, Wanted),
    /// End a connection.
    Close(ConnectionKey),
    /// End the runtime.
    Shutdown,
}

impl Effect {
    /// Whether it must be dropped if the commit before it fails.
    pub fn needs_commit(&self) -> bool {
        match self {
            Self::Spawn(..) | Self::Write(..) | Self::Grace(..) | Self::Stop(_) | Self::Release(_) => true,
            Self::Pace(_) | Self::Work(..) => true,
            Self::Job(_, job) => matches!(job, Job::Relay(..)),
            Self::Subscribe(..) | Self::Close(_) | Self::Shutdown => false,
        }
    }
}

/// What a connection wants to be shown.
#[derive(Debug)]
pub enum Wanted {
    /// These event types, or all.
    Events(Option<Vec<String>>),
    Conversations(Interest),
}

/// Work for one connection that leaves no entry.
#[derive(Debug)]
pub enum Job {
    /// Send this response.
    Reply(u64, Outcome),
    /// Run this query and send its result.
    Read(u64, Query),
    /// Have the installer do this, and send its progress and its result when they come.
    Engines(u64, EngineTask),
    /// Look into a folder, and send the result when it comes.
    LookUp(u64, crate::workspace::Lookup),
    /// Act on this request about a login, and answer it.
    Login(u64, Box<LoginJob>),
    /// Send the run states as the response.
    RunStates(u64),
    /// Carry on as this client, and say so.
    Resume(u64, Resumption),
    /// This request came again and is not open: unless its response has gone out on this connection, it is lost.
    Repeat(u64),
    /// Send a module this request.
    Relay(RelayKey, String),
}

/// A request about installed engines. A string is an id in the registry, or an engine's name.
#[derive(Debug)]
pub enum EngineTask {
    Registry,
    Installed,
    Install(String),
    Update(String),
    Remove(String),
}

/// A request about a login to an engine. Those that name a login have its id.
#[derive(Debug)]
pub enum LoginJob {
    Status(Launch),
    Logout(Launch),
    Start(alwith_api::EngineLoginParams),
    Read(String),
    Write(alwith_api::LoginWriteParams),
    Cancel(String),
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
    pub interest: Option<Interest>,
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
    /// The conversation with this key and id.
    Conversation(ConversationKey, String),
    /// The conversation with this key of the application's, unless that is another than `only`.
    Named {
        name: String,
        only: Option<ConversationKey>,
        otherwise: ResponseError,
    },
    /// A page of conversations, and the only one that may be on it.
    Conversations(ConversationsParams, Option<ConversationKey>),
    Turn(ConversationKey, ConversationTurnParams),
    Turns(ConversationKey, ConversationTurnsParams),
    History(ConversationKey, ConversationHistoryParams),
    Content(ConversationKey, alwith_api::ConversationContentParams),
    Stderr(ConversationKey, alwith_api::ConversationStderrParams),
    /// These agents, with what their processes use filled in.
    Agents(Vec<(AgentKey, AgentInfo)>),
}

/// An answer to note beside the entry of its request.
#[derive(Debug)]
pub struct NotedAnswer {
    pub index: u64,
    pub answer: String,
    pub by: Option<String>,
}

/// What the core has produced since it was last asked.
#[derive(Debug)]
pub struct Output {
    /// The new entries.
    pub batch: Batch,
    pub answers: Vec<NotedAnswer>,
    /// The sessions whose run state may have changed, each with its conversation and its new one, unless it has none.
    pub run_states: Vec<(String, Option<(ConversationKey, RunState)>)>,
    /// What to do after the commit.
    pub effects: Vec<Effect>,
    pub facts: Vec<Fact>,
}

impl Output {
    pub(super) fn new(head: u64) -> Self {
        Self {
            batch: Batch::new(head),
            answers: Vec::new(),
            run_states: Vec::new(),
            effects: Vec::new(),
            facts: Vec::new(),
        }
    }
}
