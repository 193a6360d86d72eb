//! Windows lets nobody replace an executable that runs. So keepers that may outlive their runtime run from a copy in the
//! state directory, and leave the installed file free for an upgrade.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::state_dir;

const PREFIX: &str = "alwith-keeper-";

/// Copies `executable` into `directory`, unless that has been done for the same bytes.
pub fn make(executable: &Path, directory: &Path) -> Result<PathBuf> {
    let copy = || -> Result<PathBuf> {
        let bytes = fs::read(executable)?;
        let path = std::path::absolute(directory)?.join(format!("{PREFIX}{:08x}.exe", crc32fast::hash(&bytes)));
        if !path.exists() {
            state_dir::make(directory)?;
            let mut file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(directory)?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
        }
        Ok(path)
    };
    copy().with_context(|| format!("cannot copy {} into {}", executable.display(), directory.display()))
}

/// Removes the copies beside `current`, but for those that keepers still run from. The caller must hold their directory.
pub fn remove_others(current: &Path) {
    let entries = current.parent().and_then(|directory| fs::read_dir(directory).ok());
    for entry in entries.into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX) && entry.path() != current {
            let _ = fs::remove_file(entry.path());
        }
    }
}
