//! The parts of a conversation's row that are about its folder.

use alwith_api::{RewindInfo, TurnState, Worktree};
use serde::{Deserialize, Serialize};

use super::Json;
use crate::core::state::Caller;
use crate::workspace::{Checkpoint, Folder, Step};

/// Whose checkout it works in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum WorktreeState {
    /// Its folder is the user's own.
    #[default]
    Shared,
    /// This request is for its worktree.
    Making(u64),
    Made(Worktree),
    /// It is being deleted, for this `ResponseError`.
    Failed(Json),
}

/// The checkpoint before the next turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Opening {
    Asked { request: u64, cwd: String },
    Taken(Checkpoint),
    Failed(String),
}

/// A turn that its agent is done with, and how it ends once `request` has recorded the folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    pub turn: String,
    pub request: u64,
    pub state: TurnState,
    /// A `ResponseError`.
    pub error: Option<Json>,
}

/// Work on the folder that a client waits for, and during which no turn starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chore {
    pub caller: Caller,
    pub request: u64,
    pub kind: ChoreKind,
    /// What a rewind or its undoing is to do to the files, once that is known.
    pub planned: Option<Step>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ChoreKind {
    Rewind(Box<Rewind>),
    /// Undoes the last rewind.
    Undo,
    Commit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    /// The turns that it has undone are marked with this.
    pub number: u64,
    pub info: RewindInfo,
    /// They lie from this place on.
    pub place: u64,
    pub folder: Folder,
    /// What it did to the files.
    pub step: Option<Step>,
    /// The session that it left, if that one's agent knew the whole conversation.
    pub former_session: Option<String>,
}

/// How far the removal of its checkpoints and its worktree has come, if it is being deleted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Forgetting {
    #[default]
    Due,
    /// The worktree is to go even with uncommitted work.
    DueByForce,
    Asked(u64),
    Done,
}
