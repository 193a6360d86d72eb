//! Bounds a space's memory with a control group, of version 1 or 2.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::store::Key;

const LIMIT_V1: &str = "memory.limit_in_bytes";
const LIMIT_V2: &str = "memory.max";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Limit {
    parent: PathBuf,
    /// The file that takes the limit.
    file: String,
    bytes: usize,
}

/// A space's group, which is removed with this.
pub struct Group(PathBuf);

impl Limit {
    pub fn new(parent: &Path, bytes: usize) -> Result<Self> {
        let cannot = || format!("cannot use the control group {}", parent.display());
        ensure!(parent.join("cgroup.procs").exists(), "{}: there is none; make it in /sys/fs/cgroup", cannot());
        let is_v1 = parent.join(LIMIT_V1).exists();
        if !is_v1 {
            let advice = "it needs the memory controller, must hold no process itself, and must be this user's";
            fs::write(parent.join("cgroup.subtree_control"), "+memory").context(advice).with_context(cannot)?;
        }
        Ok(Self { parent: parent.canonicalize()?, file: if is_v1 { LIMIT_V1 } else { LIMIT_V2 }.into(), bytes })
    }

    /// Makes the group of a space, and has `command` start in it.
    pub fn apply(&self, key: Key, command: &mut Command) -> Result<Group> {
        let group = Group(self.parent.join(format!("space-{key}")));
        let made = fs::create_dir_all(&group.0)
            .and_then(|()| fs::write(group.0.join(&self.file), self.bytes.to_string()))
            .and_then(|()| File::options().write(true).open(group.0.join("cgroup.procs")));
        let mut processes = made.with_context(|| format!("cannot make the control group {}", group.0.display()))?;
        // SAFETY: this is one `write`, which may be called between fork and exec. Zero means the writer.
        unsafe { command.pre_exec(move || processes.write_all(b"0")) };
        Ok(group)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
