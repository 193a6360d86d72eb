//! The slow work that conversations ask for on their folders. Tasks are stored until they are done.

use alwith_api::{Changes, Reason, ResponseError, Worktree};
use serde::{Deserialize, Serialize};

use super::{Committed, Folder, Step, Task, Workspaces, commit, worktrees};
use crate::core::{Outcome, to_json};

/// A turn's row, and each event about it, names this many of its files.
const FILES_IN_A_TURN: usize = 100;

/// What a turn did to the files.
#[derive(Debug, Serialize, Deserialize)]
pub struct TurnChanges {
    pub step: Step,
    /// With the first few files only.
    pub changes: Changes,
    pub more_files: u64,
}

impl Workspaces {
    pub fn perform(&self, folder: &Folder, task: Task) -> Outcome {
        match task {
            Task::WarmUp | Task::BeginTurn => Ok(to_json(&self.checkpoints.take(folder)?)),
            Task::EndTurn(before) => {
                let step = Step { before, after: self.checkpoints.take(folder)? };
                let mut changes = self.checkpoints.changes(folder, std::slice::from_ref(&step))?;
                let more_files = changes.files.len().saturating_sub(FILES_IN_A_TURN) as u64;
                changes.files.truncate(FILES_IN_A_TURN);
                Ok(to_json(&TurnChanges { step, changes, more_files }))
            }
            Task::PlanRewind { steps, force } => Ok(to_json(&self.checkpoints.plan_rewind(folder, &steps, force)?)),
            Task::Restore(step) => Ok(to_json(&self.checkpoints.restore(folder, &step)?)),
            Task::AddWorktree { base } => {
                let path = self.worktrees.as_ref().ok_or_else(no_place_for_worktrees)?.join(&folder.conversation);
                Ok(to_json(&worktrees::add(folder, &path, base.as_deref(), self.git_timeout)?))
            }
            Task::CheckWorktree(worktree) => Ok(to_json(&worktrees::check_clean(folder, &worktree, self.git_timeout)?)),
            Task::Commit { message, files } => {
                let paths = match files {
                    Committed::All => None,
                    Committed::Paths(paths) => Some(paths),
                    Committed::ChangedBy(steps) => {
                        Some(self.checkpoints.changes(folder, &steps)?.files.into_iter().map(|it| it.path).collect())
                    }
                };
                Ok(to_json(&commit::commit(folder, &message, paths.as_deref(), self.git_timeout)?))
            }
            Task::Forget { worktree, force } => {
                self.forget(folder, worktree, force);
                Ok("null".into())
            }
        }
    }

    /// The conversation goes all the same, so what cannot be removed is told to the operator.
    fn forget(&self, folder: &Folder, worktree: Option<Worktree>, force: bool) {
        let conversation = &folder.conversation;
        if let Err(error) = self.checkpoints.forget(conversation) {
            tracing::error!(conversation, cause = error.message, "cannot remove the checkpoints of a conversation");
        }
        if let Some(worktree) = worktree
            && let Err(error) = worktrees::remove(folder, &worktree, force, self.git_timeout)
        {
            let reason = to_json(&error.reason());
            tracing::warn!(conversation, path = worktree.path, reason, "the worktree of a deleted conversation stays");
        }
    }
}

fn no_place_for_worktrees() -> ResponseError {
    let message =
        "a worktree would be deleted with this runtime's temporary state directory; give it one with --journal";
    ResponseError::refused(Reason::Unsupported, message)
}
