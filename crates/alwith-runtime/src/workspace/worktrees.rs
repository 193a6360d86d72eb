//! A conversation's own checkout and branch. Every call blocks, and is harmless to repeat after a kill.
#![allow(unused)]

use std::path::Path;

use alwith_api::{ResponseError, Worktree};

use super::Folder;

/// Makes a worktree at `path` of the repository that `folder` lies in. Gives it, and where `folder` is within it.
pub fn add(folder: &Folder, path: &Path, base: Option<&str>) -> Result<(Worktree, String), ResponseError> {
    todo!()
}

/// Fails with `uncommitted_work` if removing it would lose work.
pub fn check_clean(worktree: &Worktree) -> Result<(), ResponseError> {
    todo!()
}

/// Removes it, and its branch unless that has commits. Without `force`, one that holds work stays, and that is an error.
pub fn remove(worktree: &Worktree, force: bool) -> Result<(), ResponseError> {
    todo!()
}
