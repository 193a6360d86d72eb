//! Where the benchmark finds the programs that it measures, and keeps their data.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tempfile::TempDir;

/// The executable that `variable` names, or else the one called `name` beside this one.
pub fn executable(variable: &str, name: &str) -> Result<PathBuf> {
    match std::env::var_os(variable) {
        Some(path) => Ok(path.into()),
        None => Ok(std::env::current_exe()?.with_file_name(name)),
    }
}

/// A new directory beside this executable, since the system's temporary one may be in memory.
pub fn scratch_directory() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(std::env::current_exe()?.parent().context("the executable is in no directory")?)?)
}
