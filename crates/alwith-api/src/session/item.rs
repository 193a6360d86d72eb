//! The things in a session's timeline.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Meta, ToolRef, text_of};

/// One thing in a session's timeline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Item {
    /// Unique within its kind.
    pub id: String,
    /// When it arrived, in epoch milliseconds; always later than the item before.
    pub at: u64,
    /// Whether it came in a replay.
    pub replayed: bool,
    /// The `_meta` of its frames, merged.
    #[serde(rename = "_meta")]
    pub meta: Option<Meta>,
    /// The number of its turn, or none for a prompt that waits for one.
    pub turn: Option<usize>,
    /// The agent's id for it, if a later turn has used that id again. The newest item has the agent's id as its `id`.
    #[serde(rename = "formerId", default, skip_serializing_if = "Option::is_none")]
    pub former_id: Option<String>,
    /// A later turn whose frames go on updating it.
    #[serde(rename = "updatedIn", default, skip_serializing_if = "Option::is_none")]
    pub(super) updated_in: Option<usize>,
    /// What it is.
    #[serde(flatten)]
    pub body: Body,
}

/// What an [`Item`] is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Body {
    /// What the user said.
    User(Message),
    /// What the agent said.
    Assistant(Message),
    /// What the agent thought.
    Thought(Message),
    /// A tool call.
    Tool(Box<Tool>),
    /// A plan.
    Plan {
        /// Its latest form, in ACP v2's shape.
        plan: Meta,
    },
    /// The place where the agent shortened its context.
    Compaction(Compaction),
    /// A link to a child session.
    Subagent(Subagent),
    /// A message between two sessions.
    Message(SessionMessage),
    /// An update of a variant that neither version of ACP defines.
    Unknown {
        /// The update, whole.
        update: Meta,
    },
}

/// The variants of [`Body`], without their data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// [`Body::User`].
    User,
    /// [`Body::Assistant`].
    Assistant,
    /// [`Body::Thought`].
    Thought,
    /// [`Body::Tool`].
    Tool,
    /// [`Body::Plan`].
    Plan,
    /// [`Body::Compaction`].
    Compaction,
    /// [`Body::Subagent`].
    Subagent,
    /// [`Body::Message`].
    Message,
    /// [`Body::Unknown`].
    Unknown,
}

/// Something that the user or the agent said, or that the agent thought.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// ACP content blocks.
    pub content: Vec<Value>,
    /// For a message from `add_prompt`: whether the agent's copy has come.
    pub echo: Option<Echo>,
    /// For a message from `add_prompt`: what was added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<LocalPrompt>,
}

/// Whether the agent's copy of a prompt has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Echo {
    /// Not yet.
    Pending,
    /// It has, and took the prompt's place.
    Adopted,
}

/// A prompt as the application added it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LocalPrompt {
    /// The local id, which stays when the item's id becomes the agent's.
    pub id: String,
    pub(super) content: Vec<Value>,
    /// The id in the agent's receipt.
    pub(super) message_id: Option<String>,
    /// Whether the message still shows this content, for want of the agent's.
    pub(super) shown: bool,
}

/// A tool call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The tool's name in the agent's code.
    pub name: Option<String>,
    /// What it is doing, for people.
    pub title: Option<String>,
    /// ACP's category, such as `edit`; `other` if there is none.
    pub tool_kind: String,
    /// How far it has got.
    pub status: ToolStatus,
    /// Its output: content, diffs and references to terminals.
    pub content: Vec<Value>,
    /// The files that it touches.
    pub locations: Vec<Meta>,
    /// Its arguments.
    pub raw_input: Value,
    /// Its result.
    pub raw_output: Value,
    /// When its status became final.
    pub ended_at: Option<u64>,
    /// What a client may do to it.
    pub capabilities: Option<Meta>,
    /// Whether `status` is the fold's guess and not the agent's word.
    pub guessed: bool,
    /// Set if it asked for permission and did not get it. That explains a status of `failed` or `cancelled`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// Whether its frames follow ACP v1, where null means omitted.
    pub(super) v1: bool,
}

/// Why a [`Tool`] did not get the permission that it asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// An option that rejects it was chosen.
    Denied,
    /// No option was chosen.
    Cancelled,
}

/// How far a [`Tool`] has got.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolStatus {
    /// It has not started.
    #[default]
    Pending,
    /// It runs.
    InProgress,
    /// It waits to be resumed.
    Paused,
    /// It succeeded.
    Completed,
    /// It failed.
    Failed,
    /// It was cancelled.
    Cancelled,
    /// Its turn failed or its agent ended first.
    Interrupted,
    /// A status of the agent's own, which counts as open.
    #[serde(untagged)]
    Other(String),
}

/// The place where the agent shortened its context.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Compaction {
    /// `in_progress`, `completed`, `failed`, `cancelled` or an agent's own.
    pub status: String,
    /// What the agent kept, as content blocks.
    pub summary: Vec<Value>,
    /// Why it failed.
    pub error: Option<String>,
}

/// A link to a child session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Subagent {
    /// The child.
    pub session_id: String,
    /// Its parent's name for it.
    pub title: Option<String>,
    /// What it is for.
    pub description: Option<String>,
    /// Its state as its parent reports it, such as `running`.
    pub state: Option<String>,
}

/// A message between two sessions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionMessage {
    /// ACP content blocks.
    pub content: Vec<Value>,
    /// Who sent it.
    pub sender_session_id: Option<String>,
    /// Who it is for.
    pub recipient_session_id: Option<String>,
    /// Its id in the sender's session.
    pub sender_message_id: Option<String>,
    /// Its id in the recipient's session.
    pub recipient_message_id: Option<String>,
}

impl ToolStatus {
    /// Whether the tool has ended.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Interrupted)
    }
}

impl Body {
    /// Which variant this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::User(_) => Kind::User,
            Self::Assistant(_) => Kind::Assistant,
            Self::Thought(_) => Kind::Thought,
            Self::Tool(_) => Kind::Tool,
            Self::Plan { .. } => Kind::Plan,
            Self::Compaction(_) => Kind::Compaction,
            Self::Subagent(_) => Kind::Subagent,
            Self::Message(_) => Kind::Message,
            Self::Unknown { .. } => Kind::Unknown,
        }
    }
}

impl Item {
    /// What it is.
    pub fn kind(&self) -> Kind {
        self.body.kind()
    }

    /// The message, if this is one of the user's or the agent's, or a thought.
    pub fn message(&self) -> Option<&Message> {
        match &self.body {
            Body::User(message) | Body::Assistant(message) | Body::Thought(message) => Some(message),
            _ => None,
        }
    }

    /// The tool call, if this is one.
    pub fn tool(&self) -> Option<&Tool> {
        match &self.body {
            Body::Tool(tool) => Some(tool),
            _ => None,
        }
    }

    /// The text of a message or of a compaction's summary; empty for other items.
    pub fn text(&self) -> String {
        match &self.body {
            Body::Message(SessionMessage { content, .. }) | Body::Compaction(Compaction { summary: content, .. }) => {
                text_of(content)
            }
            _ => self.message().map(|message| text_of(&message.content)).unwrap_or_default(),
        }
    }

    pub(super) fn message_mut(&mut self) -> Option<&mut Message> {
        match &mut self.body {
            Body::User(message) | Body::Assistant(message) | Body::Thought(message) => Some(message),
            _ => None,
        }
    }

    pub(super) fn tool_ref(&self) -> Option<ToolRef<'_>> {
        Some(ToolRef { id: &self.id, tool: self.tool()?, meta: self.meta.as_ref() })
    }

    pub(super) fn local(&self) -> Option<&LocalPrompt> {
        self.message()?.local.as_ref()
    }

    pub(super) fn is_pending(&self) -> bool {
        self.message().is_some_and(|message| message.echo == Some(Echo::Pending))
    }
}
