//! Lists folders, for a user to choose one.
#![allow(unused)]

use alwith_api::{FolderListing, ResponseError};

/// The folders in the absolute directory `path`.
pub fn list(path: &str) -> Result<FolderListing, ResponseError> {
    todo!()
}
