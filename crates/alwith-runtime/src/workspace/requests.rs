//! What is asked of conversations' folders. The core passes these on and stores them, so this file does no I/O.

use alwith_api::{
    ConversationChangesParams, ConversationDiffParams, ConversationFilesParams, FindFilesParams, Worktree,
};
use serde::{Deserialize, Serialize};

use crate::core::state::ConversationKey;

/// The folder that a conversation works in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    /// The conversation's id.
    pub conversation: String,
    /// An absolute path.
    pub cwd: String,
}

/// Names a record of a folder's files. It is the id of a git tree.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Checkpoint(pub String);

/// The checkpoints on both sides of a turn, or of a rewind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

/// Slow work. Each says what its outcome is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Task {
    /// Take a checkpoint, so that the next is quick. Null, and nobody waits for it.
    WarmUp,
    /// The [`Checkpoint`] before a turn.
    BeginTurn,
    /// The `TurnChanges` since this one.
    EndTurn(Checkpoint),
    /// The [`Step`] that takes these back.
    PlanRewind { steps: Vec<Step>, force: bool },
    /// The files that this step has changed.
    Restore(Step),
    /// The new [`Worktree`], and the conversation's `cwd` in it.
    AddWorktree { base: Option<String> },
    /// Null, unless this holds uncommitted work.
    CheckWorktree(Worktree),
    /// A `CommitResult`.
    Commit { message: String, files: Committed },
    /// Remove all that is kept for the conversation. Null.
    Forget { worktree: Option<Worktree>, force: bool },
}

/// Which files a commit takes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Committed {
    All,
    Paths(Vec<String>),
    ChangedBy(Vec<Step>),
}

/// A request that changes nothing. The folders that these name are absolute.
#[derive(Debug)]
pub enum Lookup {
    Changes(ConversationKey, ConversationChangesParams),
    Diff(ConversationKey, ConversationDiffParams),
    FilesOf(ConversationKey, ConversationFilesParams),
    Files(FindFilesParams),
    Folders(String),
}
