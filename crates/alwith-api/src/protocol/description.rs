//! What the table of methods says about each of them. The runtime decides from this, and never from a method's name.

use serde_json::Value;

use super::ConversationOpenParams;

/// A method's row, applied to one request.
///
/// Each row of the table is such a literal, and there is no default:
///
/// ```
/// use alwith_api::description::*;
/// Description { target: Target::Runtime, access: Access::Watch, secrets: Secrets::None, full_disk: FullDisk::Unaffected };
/// ```
///
/// So a row that leaves something out does not compile:
///
/// ```compile_fail,E0063
/// use alwith_api::description::*;
/// Description { target: Target::Runtime, access: Access::Watch, full_disk: FullDisk::Unaffected };
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Description<'a> {
    /// What it is about.
    pub target: Target<'a>,
    /// Who may call it.
    pub access: Access<'a>,
    /// What must never be stored of its params.
    pub secrets: Secrets,
    /// What it does while the journal cannot be written.
    pub full_disk: FullDisk,
}

/// What a request is about. Its response is labelled so, and is erased with it.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    /// The runtime as a whole.
    Runtime,
    /// What the connection is sent from now on.
    Connection,
    /// The agent with this id.
    Agent(&'a str, Handshake),
    /// The agent with the first id, and in it the session with the second.
    AgentSession(&'a str, &'a str, Handshake),
    /// The session with this id, and whichever agent holds it.
    Session(&'a str),
    /// The conversation with this id, and its agent if it has one.
    Conversation(&'a str),
    /// An open request of an agent: the agent's id, the request's id, and its position if the caller knows that.
    Question(&'a str, &'a Value, Option<u64>),
}

/// How a request to an agent depends on `initialize`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handshake {
    /// It waits for the handshake, and begins it if nobody has.
    Begins,
    /// It waits for a handshake that is under way.
    Awaits,
    /// It does not wait.
    Ignores,
}

/// Who may call a method. The owner variants hold the label under which the caller acts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access<'a> {
    /// Anybody. It changes nothing, and its handler leaves out the conversations that the caller may not watch.
    Anybody,
    /// Whoever may watch its target. It changes nothing that another connection could notice.
    Watch,
    /// Whoever may watch everything, since it shows more than its target.
    WatchAll,
    /// Whoever may act. For a watcher, it only finds a conversation that exists.
    ActOrFind(&'a ConversationOpenParams),
    /// Whoever may act.
    Act,
    /// The owner of the target's agent, or whoever may act if it has none.
    OwnerIfAny(&'a Option<String>),
    /// The owner of the target's agent.
    Owner(&'a Option<String>),
    /// The process that started the runtime on its stdio.
    Host,
}

/// Where a method's params may hold secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    /// Nowhere.
    None,
    /// At these JSON pointers.
    At(&'static [&'static str]),
    /// The params have the fields of an ACP frame, and the rules for frames apply.
    AsFrame,
    /// The text at this JSON pointer is an ACP frame, and the rules for frames apply.
    InLine(&'static str),
}

/// What a method does while the journal cannot be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FullDisk {
    /// It stores nothing, not even its response, and so works as ever.
    Unaffected,
    /// It fails with `storage`.
    Refused,
    /// It still ends the target's agent.
    Stops,
    /// It still cancels the target's turn.
    Cancels,
    /// It is tried, since it is how a client makes room.
    MakesRoom,
}
