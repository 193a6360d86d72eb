//! A conversation's folder: its checkpoints, its worktree, and finding files in it. All of it blocks, and so runs off the
//! hub's thread.

mod checkout;
pub mod checkpoints;
mod commit;
mod finder;
mod folders;
mod git;
mod listings;
mod lookups;
mod requests;
mod tasks;
mod worktrees;

use std::path::PathBuf;
use std::time::Duration;

use alwith_api::{Reason, ResponseError};
use checkpoints::Checkpoints;
use finder::Finder;
pub use requests::{Checkpoint, Committed, Folder, Lookup, Step, Task};
pub use tasks::TurnChanges;

use crate::config::limits::Limits;
use crate::config::state_dir::StateDir;
use crate::core::Outcome;

/// What the runtime keeps of all conversations' folders.
pub struct Workspaces {
    checkpoints: Checkpoints,
    finder: Finder,
    /// Where worktrees are made; `None` if the state directory goes with the runtime.
    worktrees: Option<PathBuf>,
    git_timeout: Duration,
}

impl Workspaces {
    pub fn new(state: &StateDir, limits: &Limits) -> Self {
        Self {
            checkpoints: Checkpoints::new(&state.path, limits),
            finder: Finder::new(&state.path),
            worktrees: state.is_durable().then(|| state.path.join("worktrees")),
            git_timeout: limits.git_timeout,
        }
    }

    /// How much of `--max-history` the checkpoints take.
    pub fn disk_use(&self) -> checkpoints::DiskUse {
        self.checkpoints.disk_use()
    }
}

/// Does `work` on a thread of its own, so that a slow disk or hook keeps none of the journal's readers waiting. The work
/// goes on if the future is dropped.
pub async fn on_own_thread(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    let (sender, outcome) = tokio::sync::oneshot::channel();
    let work = move || crate::hub::guard(|| drop(sender.send(work())));
    let failed = |why: String| ResponseError::refused(Reason::Limit, format!("cannot work on the folder: {why}"));
    std::thread::Builder::new().name("workspace".into()).spawn(work).map_err(|error| failed(error.to_string()))?;
    outcome.await.map_err(|_| failed("the work broke off; please report this as a bug".into()))?
}
