//! A turn's row, and what clients are shown of it.

use alwith_api::{FileChange, ResponseError, TurnAnswer, TurnCost, TurnInfo, TurnState};
use serde::{Deserialize, Serialize};

use super::{Json, read};
use crate::core::state::Millis;
use crate::workspace::{Checkpoint, Step};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub version: u64,
    pub state: TurnState,
    pub place: u64,
    /// Its content blocks, until they have gone to the agent.
    pub prompt: Option<Json>,
    pub prompt_meta: Option<Json>,
    /// A hash of the prompt as it was first sent, by which a repeat is known.
    pub digest: String,
    pub timeout_ms: Option<u64>,
    /// Set when it is first in the queue.
    pub deadline: Option<Millis>,
    pub span: Option<Span>,
    pub stop_reason: Option<String>,
    /// A [`ResponseError`].
    pub error: Option<Json>,
    pub rejected: bool,
    pub usage: Option<Json>,
    pub cost: Option<TurnCost>,
    pub meta: Option<Json>,
    pub answers: Vec<TurnAnswer>,
    pub files: Files,
    /// Whether another conversation ran a turn in its folder meanwhile.
    pub overlapped: bool,
    /// The numbers of the rewinds that have taken back its files, and its messages.
    pub files_undone: Option<u64>,
    pub messages_undone: Option<u64>,
    pub created_at: Millis,
    pub started_at: Option<Millis>,
    pub ended_at: Option<Millis>,
}

/// Where a turn lies in a session's history.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Span {
    pub session: String,
    pub epoch: u64,
    pub from: u64,
    /// `None` while it runs.
    pub end: Option<u64>,
}

/// What a turn has of its checkpoints.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Files {
    /// Nobody asked for checkpoints.
    #[default]
    Unrecorded,
    /// A checkpoint could not be taken, for this reason.
    Failed(String),
    /// The turn is running.
    Begun {
        cwd: String,
        before: Checkpoint,
    },
    Recorded {
        cwd: String,
        step: Step,
        first: Vec<FileChange>,
        more: u64,
        note: Option<String>,
    },
}

impl Turn {
    pub fn info(&self, id: &str, with_prompt: bool) -> TurnInfo {
        let (files, more_files) = match &self.files {
            Files::Recorded { first, more, .. } => (Some(first.clone()), *more),
            _ => (None, 0),
        };
        TurnInfo {
            turn_id: id.to_owned(),
            version: self.version,
            state: self.state,
            place: self.place,
            prompt: if with_prompt { read(&self.prompt) } else { None },
            session_id: self.span.as_ref().map(|span| span.session.clone()),
            sequence: self.span.as_ref().map(|span| span.from),
            epoch: self.span.as_ref().map(|span| span.epoch),
            stop_reason: self.stop_reason.clone(),
            error: read::<ResponseError>(&self.error),
            rejected: self.rejected,
            text: None,
            notices: Vec::new(),
            usage: read(&self.usage),
            cost: self.cost.clone(),
            meta: read(&self.meta),
            answers: self.answers.clone(),
            files,
            more_files,
            files_note: self.files_note(),
            files_undone: self.files_undone.is_some(),
            messages_undone: self.messages_undone.is_some(),
            created_at: self.created_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
        }
    }
}
