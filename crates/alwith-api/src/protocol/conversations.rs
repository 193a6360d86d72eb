//! What the runtime says of conversations and their turns. Later releases may add fields.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{FileChange, HistoryEntry, LoginMethod, ResponseError, RewindInfo, Rule, Worktree};

wire_words! {
    /// What a conversation is doing.
    pub enum ConversationState {
        /// It has no agent. The next prompt starts one.
        #[default]
        Asleep,
        /// Its agent is being made ready, or the folder is being recorded before a turn.
        Starting,
        /// A turn is running.
        Running,
        /// It cannot go on until somebody acts.
        RequiresAction,
        /// Its agent waits for a prompt.
        Idle,
    }

    /// What keeps a conversation from going on.
    pub enum WaitsFor {
        /// An answer to one of its `questions`.
        #[default]
        Question,
        /// A login, by one of `login.methods` or outside the runtime.
        Login,
        /// The secrets of its `launch` or `mcpServers`, which a restart has forgotten. `conversationOpen` gives them.
        Launch,
        /// A free place among the agents.
        Place,
        /// Another value for an option that its agent does not take. `error` says which.
        Options,
    }

    /// How far a turn has come, or how it ended.
    pub enum TurnState {
        /// It has not gone to the agent.
        #[default]
        Waiting,
        /// The agent is working on it.
        Running,
        /// The agent ended it, for the `stopReason` that it gave.
        Completed,
        /// The agent, its model or its start failed; `error` says how.
        Failed,
        /// It was cancelled while it ran.
        Cancelled,
        /// Its agent was stopped while it ran.
        Stopped,
        /// Its `timeoutMs` passed.
        TimedOut,
        /// It was taken back before it ran.
        Withdrawn,
    }
}

impl TurnState {
    /// Whether the turn is over.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Waiting | Self::Running)
    }
}

wire_structs! {
    /// A conversation as it is now. Times are epoch milliseconds.
    pub struct ConversationInfo {
        /// Names it until it is deleted.
        pub conversation_id: String,
        /// The application's own name for it.
        pub key: Option<String>,
        /// Rises with every change, so of two copies the higher is the newer.
        pub version: u64,
        /// What it is doing.
        pub state: ConversationState,
        /// What keeps it from going on.
        pub waits_for: Option<WaitsFor>,
        /// Its title, or `""`.
        pub title: String,
        /// The application's labels.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string>"))]
        pub labels: BTreeMap<String, String>,
        /// The engine of its agent.
        pub engine: String,
        /// The directory that its agent works in.
        pub cwd: String,
        /// The values that every agent of it is given for its options, by `configId`.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string | boolean>"))]
        pub options: BTreeMap<String, Value>,
        /// The rules that answer its permission requests.
        #[serde(default, deserialize_with = "super::rules::shown")]
        pub rules: Vec<Rule>,
        /// How long its agent may be without work before it is stopped.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "number | \"never\""))]
        pub sleep_after_ms: super::SleepAfter,
        /// Whether the files of its folder are recorded before and after each turn.
        #[serde(default)]
        pub checkpoints: bool,
        /// Its own checkout, if it has one.
        pub worktree: Option<Worktree>,
        /// The rewind that `conversationUndoRewind` would undo.
        pub rewind: Option<RewindInfo>,
        /// Its current session, which is the last of `sessions`; null until an agent has made one.
        pub session_id: Option<String>,
        /// Its sessions, oldest first.
        pub sessions: Vec<ConversationSession>,
        /// Its live agent.
        pub agent_id: Option<String>,
        /// Who has claimed that agent. Only they may act on the conversation then.
        pub owner: Option<String>,
        /// The turn that is running.
        pub turn_id: Option<String>,
        /// How many turns are waiting.
        pub waiting: u64,
        /// The oldest 16 of its open questions, less those that its rules have yet to judge.
        pub questions: Vec<QuestionInfo>,
        /// Set while its agent wants a login.
        pub login: Option<LoginInfo>,
        /// Why its last turn or start failed, or why an option cannot be set.
        pub error: Option<ResponseError>,
        /// Whether a turn has ended that nobody has marked read.
        pub unread: bool,
        /// Whether its last turn failed or timed out.
        pub failed: bool,
        /// The transcript that goes to a new session with the next prompt.
        pub carried: Option<String>,
        /// The first 16 processes that a cancelled turn has left running. `conversationStop` ends them with the agent.
        #[serde(default)]
        pub left_running: Vec<LeftProcess>,
        /// When it was made.
        pub created_at: u64,
        /// When it was last active.
        pub updated_at: u64,
        /// Where the words were found. Only `conversations` with `text` gives this.
        #[serde(rename = "match", default, skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub matched: Option<SearchMatch>,
    }

    /// A process that goes on after its turn was cancelled.
    pub struct LeftProcess {
        /// Its id on the runtime's machine.
        pub pid: u32,
        /// The name of its program. The arguments are left out, since they may hold secrets.
        pub program: String,
    }

    /// The place in a conversation that has most of the words of a search.
    pub struct SearchMatch {
        /// A line of the text around them, without markup.
        pub snippet: String,
        /// The turn that has them. Null for the title, and for history that was stored or replayed without turns.
        pub turn_id: Option<String>,
    }

    /// One of a conversation's sessions.
    pub struct ConversationSession {
        /// The ACP session.
        pub session_id: String,
        /// The engine that it was made with.
        pub engine: String,
        /// Whether it is the session before it, which the agent has resumed under this new id.
        #[serde(default)]
        pub renamed: bool,
    }

    /// A permission request or a questionnaire that waits for an answer, in one shape for all agents.
    pub struct QuestionInfo {
        /// Names it for ever.
        pub question_id: String,
        /// `session/request_permission` or `elicitation/create`.
        pub method: String,
        /// The session that asks, which may be a subagent's.
        pub session_id: Option<String>,
        /// The title of the tool, or the message of a questionnaire.
        pub title: Option<String>,
        /// The kind of the tool, such as `edit` or `execute`.
        pub kind: Option<String>,
        /// The command that the tool would run, as a shell would read it.
        pub command: Option<String>,
        /// The absolute paths that the tool would touch.
        pub paths: Option<Vec<String>>,
        /// The ACP params. If they are larger than 256 KiB, only `conversationQuestion` gives them.
        #[cfg_attr(feature = "typescript", ts(type = "unknown"))]
        pub params: Value,
    }

    /// An agent's wish for a login.
    pub struct LoginInfo {
        /// What the agent said, and how to log in.
        pub message: String,
        /// The ways that it offers.
        pub methods: Vec<LoginMethod>,
    }

    /// A page of conversations, newest first.
    pub struct ConversationPage {
        /// The conversations.
        pub items: Vec<ConversationInfo>,
        /// Leads to the next page; null after the last.
        pub cursor: Option<String>,
    }

    /// The result of `conversationSend`.
    pub struct SendResult {
        /// Names the turn within its conversation.
        pub turn_id: String,
    }

    /// A turn as it is now. Times are epoch milliseconds.
    pub struct TurnInfo {
        /// Names it within its conversation.
        pub turn_id: String,
        /// Rises with every change, so of two copies the higher is the newer.
        pub version: u64,
        /// How far it has come, or how it ended.
        pub state: TurnState,
        /// Turns run in the order of this number.
        pub place: u64,
        /// Its content blocks, unless they have gone to the agent and so are in the history.
        #[cfg_attr(feature = "typescript", ts(type = "Array<ContentBlock> | null"))]
        pub prompt: Option<Vec<Value>>,
        /// The session in which it ran.
        pub session_id: Option<String>,
        /// The sequence of its prompt in that session's history.
        pub sequence: Option<u64>,
        /// The numbering that `sequence` belongs to.
        pub epoch: Option<u64>,
        /// The agent's stop reason; or `"error"`, `"cancelled"`, `"stopped"` or `"timeout"`.
        pub stop_reason: Option<String>,
        /// Why it failed.
        pub error: Option<ResponseError>,
        /// Whether that error means that the prompt was refused or its agent ended, as against a turn that broke.
        pub rejected: bool,
        /// All that the agent said in it, joined. Only `conversationTurn` gives this, and not once retention has removed it.
        pub text: Option<String>,
        /// What the agent told the user beside the conversation. It is given when `text` is.
        #[serde(default)]
        #[cfg_attr(
            feature = "typescript",
            ts(type = "Array<{ severity: string, title: string, description: string | null, at: number }>")
        )]
        pub notices: Vec<crate::session::Notice>,
        /// The tokens that it used, as ACP counts them.
        #[cfg_attr(feature = "typescript", ts(type = "Usage | null"))]
        pub usage: Option<Value>,
        /// What it cost.
        pub cost: Option<TurnCost>,
        /// The `_meta` of the frame that ended it.
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, unknown> | null"))]
        pub meta: Option<Value>,
        /// The questions that were answered through `conversationAnswer` or by a rule while it ran.
        pub answers: Vec<TurnAnswer>,
        /// The first 100 files that it changed; null until it has ended, and if it has no checkpoints.
        pub files: Option<Vec<FileChange>>,
        /// How many more it changed. `conversationChanges` lists them all.
        #[serde(default)]
        pub more_files: u64,
        /// Why it has no checkpoints, or what `files` leaves out or cannot tell, for people.
        pub files_note: Option<String>,
        /// Whether a rewind has taken back its changes to the files.
        #[serde(default)]
        pub files_undone: bool,
        /// Whether a rewind has made the agent forget it. It stays in the history.
        #[serde(default)]
        pub messages_undone: bool,
        /// When it was sent.
        pub created_at: u64,
        /// When it went to the agent.
        pub started_at: Option<u64>,
        /// When it ended.
        pub ended_at: Option<u64>,
    }

    /// An amount of money, or of an agent's own credits.
    pub struct TurnCost {
        /// How much.
        pub amount: f64,
        /// Of what, such as `"USD"`.
        pub currency: String,
    }

    /// Who answered a question, and how. What was filled in is a secret, and is not kept.
    pub struct TurnAnswer {
        /// The question.
        pub question_id: String,
        /// Its title.
        pub title: Option<String>,
        /// The chosen `optionId` of a permission, or the `action` of a questionnaire; `"cancelled"` if none was chosen.
        pub choice: String,
        /// Who answered. A rule is named by its index, as in `rules[0]`.
        pub by: String,
        /// When.
        pub at: u64,
    }

    /// A page of turns, last in the queue first.
    pub struct TurnPage {
        /// The turns, without their `text`.
        pub items: Vec<TurnInfo>,
        /// Leads to the next page; null after the last.
        pub cursor: Option<String>,
    }

    /// A page of stderr: agent after agent, and the oldest line first.
    pub struct StderrPage {
        /// The lines.
        pub items: Vec<StderrLine>,
        /// Leads to the next page; null after the last.
        pub cursor: Option<String>,
    }

    /// A line that an agent wrote to stderr, or one on its stdout that was no frame.
    pub struct StderrLine {
        /// The agent.
        pub agent_id: String,
        /// The line, without its end.
        pub line: String,
        /// When it was stored, in epoch milliseconds.
        #[serde(default)]
        pub recorded_at: u64,
    }

    /// Some turns of a conversation, across its sessions.
    pub struct ConversationHistory {
        /// One part for each session that they lie in, oldest first. The newest page always ends with the last session.
        pub parts: Vec<HistoryPart>,
        /// Leads to the turns before these; null if there are none.
        pub cursor: Option<String>,
        /// Whether retention has removed earlier turns of the conversation, so that no cursor leads to its beginning.
        pub removed: bool,
    }

    /// A stretch of one session's history.
    pub struct HistoryPart {
        /// The ACP session.
        pub session_id: String,
        /// The engine that it was made with.
        pub engine: String,
        /// The numbering of these sequences.
        pub epoch: u64,
        /// The sequence at which the stretch begins.
        pub from: u64,
        /// The sequence after `entries`. If it is below `end`, the page is full, and `sessionEvents` has the rest.
        pub next: u64,
        /// The sequence at which the stretch ends.
        pub end: u64,
        /// The last updates of options, mode and commands before `from`. Fold them first.
        pub settings: Vec<HistoryEntry>,
        /// The frames, answered requests included.
        pub entries: Vec<HistoryEntry>,
    }
}
