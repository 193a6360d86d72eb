//! Plays the work on conversations' folders, any of which may fail.

use alwith_api::{Changes, CommitResult, Reason, ResponseError, Worktree};
use fastrand::Rng;

use crate::core::{Outcome, to_json};
use crate::workspace::{Checkpoint, Step, Task, TurnChanges};

pub fn outcome(task: &Task, rng: &mut Rng) -> Outcome {
    if rng.u8(..8) == 0 {
        return Err(ResponseError::refused(Reason::GitFailed, "git failed"));
    }
    let step = Step { before: Checkpoint("before".into()), after: Checkpoint("after".into()) };
    Ok(match task {
        Task::BeginTurn => to_json(&step.before),
        Task::EndTurn(_) => to_json(&TurnChanges { step, changes: Changes::default(), more_files: 0 }),
        Task::PlanRewind { .. } => to_json(&step),
        Task::Restore(_) => "[]".into(),
        Task::AddWorktree { .. } => to_json(&(Worktree::default(), "/worktree")),
        Task::Commit { .. } => to_json(&CommitResult::default()),
        Task::WarmUp | Task::CheckWorktree(_) | Task::Forget { .. } => "null".into(),
    })
}
