//! Checkpoints: records of a folder's files, in git directories of our own. Every call blocks.

mod changes;
mod disk;
mod entry;
mod ignore_rules;
mod import;
mod index;
mod objects;
mod patch;
mod plan;
mod pruning;
mod record;
mod refusals;
mod restore;
mod retention;
mod store;
mod walk;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_api::{Changes, FileChange, FileDiff, Reason, ResponseError};
use refusals::Refusals;
pub use retention::DiskUse;
use retention::Retention;
use store::{Store, Stores};
use walk::Bounds;

use super::{Checkpoint, Folder, Step};
use crate::config::limits::Limits;

pub struct Checkpoints {
    state_dir: PathBuf,
    bounds: Bounds,
    stores: Arc<Stores>,
    retention: Arc<Retention>,
    refusals: Refusals,
}

impl Checkpoints {
    /// Keeps them in `state_dir`. It writes nothing yet.
    pub fn new(state_dir: &Path, limits: &Limits) -> Self {
        let stores = Arc::new(Stores::new(state_dir));
        Self {
            state_dir: state_dir.to_owned(),
            bounds: Bounds::new(limits),
            retention: Arc::new(Retention::new(stores.clone(), limits)),
            stores,
            refusals: Refusals::default(),
        }
    }

    /// How much of `--max-history` they take.
    pub fn disk_use(&self) -> DiskUse {
        self.retention.disk_use()
    }

    /// Records the folder as it is now.
    pub fn take(&self, folder: &Folder) -> Result<Checkpoint, ResponseError> {
        let store = self.stores.of_folder(&folder.cwd);
        let _writing = store.lock_for_writing();
        self.record(&store, folder)
    }

    /// The caller has locked `store` for writing.
    fn record(&self, store: &Store, folder: &Folder) -> Result<Checkpoint, ResponseError> {
        let scan = self.refusals.remembering(&folder.cwd, || walk::scan(&folder.cwd, &self.state_dir, &self.bounds))?;
        let recorded = record::record(store, &folder.conversation, &scan, &self.bounds);
        self.retention.note_write(store);
        recorded
    }

    /// What `steps`, oldest first, have changed together: each path from before the first step that changed it to after
    /// the last. Steps that retention has dropped are left out with a note, unless all are.
    pub fn changes(&self, folder: &Folder, steps: &[Step]) -> Result<Changes, ResponseError> {
        let store = self.stores.of_folder(&folder.cwd);
        let _reading = store.lock_for_reading();
        let kept = store.steps_still_kept(&folder.conversation, steps)?;
        let mut together = changes::together(&store, &kept)?;
        // Unlike a large file, an unreadable folder does not even show whether anything in it has changed.
        if let Some(last) = kept.last() {
            together.unreadable.extend(objects::unreadable(&store, &last.after));
        }
        let files = changes::describe(&store, together.files())?;
        Ok(Changes { files, note: together.note(steps.len() - kept.len()) })
    }

    /// The patch of one of those changes.
    pub fn diff(&self, folder: &Folder, steps: &[Step], path: &str) -> Result<FileDiff, ResponseError> {
        let store = self.stores.of_folder(&folder.cwd);
        let _reading = store.lock_for_reading();
        let together = changes::together(&store, &store.steps_still_kept(&folder.conversation, steps)?)?;
        let Some((name, change)) = together.files().find(|(name, _)| String::from_utf8_lossy(name) == path) else {
            return Err(ResponseError::refused(Reason::NoFile, format!("{path:.300} is not among the changed files")));
        };
        patch::of(&store, name, change)
    }

    /// The step from the folder as it is now to the folder with `steps` taken back. It changes no file of the folder.
    pub fn plan_rewind(&self, folder: &Folder, steps: &[Step], force: bool) -> Result<Step, ResponseError> {
        let store = self.stores.of_folder(&folder.cwd);
        let _writing = store.lock_for_writing();
        store.check_kept(&folder.conversation, steps)?;
        let now = self.record(&store, folder)?;
        plan::rewind(&store, folder, steps, now, force)
    }

    /// Makes the folder's files what `step` leads to, and tells what that changed. It finishes what a kill broke off.
    /// If it fails, it has put back what it could.
    pub fn restore(&self, folder: &Folder, step: &Step) -> Result<Vec<FileChange>, ResponseError> {
        let store = self.stores.of_folder(&folder.cwd);
        // No other conversation records the folder when it is half restored.
        let _writing = store.lock_for_writing();
        store.check_kept(&folder.conversation, std::slice::from_ref(step))?;
        restore::restore(&store, Path::new(&folder.cwd), step)
    }

    /// Takes all checkpoints of the conversation with this id off the disk, whichever folders they are of.
    pub fn forget(&self, conversation: &str) -> Result<(), ResponseError> {
        self.retention.forget(conversation)
    }
}
