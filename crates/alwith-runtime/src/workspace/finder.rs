//! Finds files by a fuzzy name.
#![allow(unused)]

use std::path::Path;

use alwith_api::{FoundFiles, ResponseError};

pub struct Finder {}

impl Finder {
    /// It leaves out `state_dir`, unless a search begins in there.
    pub fn new(state_dir: &Path) -> Self {
        Self {}
    }

    /// Blocks while it looks through the absolute directory `cwd`.
    pub fn find(&self, cwd: &str, query: &str, limit: Option<u64>) -> Result<FoundFiles, ResponseError> {
        todo!()
    }
}
