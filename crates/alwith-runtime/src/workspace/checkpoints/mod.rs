//! Checkpoints: records of a folder's files, in git directories of our own. Every call blocks.
#![allow(unused)]

use std::path::Path;

use alwith_api::{Changes, FileChange, FileDiff, ResponseError};
use serde::{Deserialize, Serialize};

use super::Folder;
use crate::config::limits::Limits;

/// Names a record of a folder's files.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Checkpoint(pub String);

/// The checkpoints on both sides of a turn, or of a rewind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

pub struct Checkpoints {}

impl Checkpoints {
    /// Keeps them in `state_dir`. It touches no file yet.
    pub fn new(state_dir: &Path, limits: &Limits) -> Self {
        Self {}
    }

    /// Records the folder as it is now.
    pub fn take(&self, folder: &Folder) -> Result<Checkpoint, ResponseError> {
        Err(super::git::failed("not built yet".into()))
    }

    /// What `steps`, oldest first, have changed together: each path from before the first step that changed it to after
    /// the last.
    pub fn changes(&self, folder: &Folder, steps: &[Step]) -> Result<Changes, ResponseError> {
        todo!()
    }

    /// The patch of one of those changes.
    pub fn diff(&self, folder: &Folder, steps: &[Step], path: &str) -> Result<FileDiff, ResponseError> {
        todo!()
    }

    /// The step from the folder as it is now to the folder with `steps` taken back. It changes no file of the folder.
    pub fn plan_rewind(&self, folder: &Folder, steps: &[Step], force: bool) -> Result<Step, ResponseError> {
        todo!()
    }

    /// Makes the folder's files what `step` leads to, and tells what that changed. It finishes what a kill broke off.
    /// If it fails, it has put back what it could.
    pub fn restore(&self, folder: &Folder, step: &Step) -> Result<Vec<FileChange>, ResponseError> {
        todo!()
    }

    /// Takes all checkpoints of the conversation with this id off the disk, whichever folders they are of.
    pub fn forget(&self, conversation: &str) -> Result<(), ResponseError> {
        Ok(())
    }
}
