//! Commits a conversation's changes to the user's repository.
#![allow(unused)]

use alwith_api::{CommitResult, ResponseError};

/// Commits `paths`, which are relative to `cwd`, or else all that has changed in the checkout.
pub fn commit(cwd: &str, message: &str, paths: Option<&[String]>) -> Result<CommitResult, ResponseError> {
    todo!()
}
