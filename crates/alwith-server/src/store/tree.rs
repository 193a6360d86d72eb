//! Work on a whole tree that a space has made, which may be of any depth and have any permissions. None of it follows a
//! link.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// Removes the directory at `path`, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    if path.try_exists()? {
        // Only root can empty a directory that is read-only, such as those of Go's module cache.
        let _ = run("chmod", &["-R", "u+rwX"], path);
        run("rm", &["-rf"], path)?;
    }
    Ok(())
}

/// Lets the owner read all of the tree, which a server that is not root needs for an export.
pub fn make_readable(path: &Path) -> Result<()> {
    // Only where it is needed, since a change of mode makes a file look changed to git.
    let mut command = Command::new("find");
    // It comes back to its directory, which this user may not be able to enter.
    command.current_dir("/").arg(path).args("! -type l ( ! -readable -o -type d ! -executable )".split(' '));
    let status = command.args(["-exec", "chmod", "u+rX", "{}", ";"]).status().context("cannot run find")?;
    ensure!(status.success(), "some of its files cannot be read");
    Ok(())
}

/// Gives the tree to the user, and the group, with this id.
pub fn give(path: &Path, id: u32) -> Result<()> {
    run("chown", &["-R", "-h", &format!("{id}:{id}")], path)
}

/// The bytes of disk that it takes, as far as it can be read.
pub fn size(path: &Path) -> u64 {
    let mut linked = HashSet::new();
    let files = WalkDir::new(path).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    files
        .filter(|file| file.is_dir() || file.nlink() == 1 || linked.insert(file.ino()))
        .map(|file| file.blocks() * 512)
        .sum()
}

fn run(program: &str, flags: &[&str], path: &Path) -> Result<()> {
    let output = Command::new(program).args(flags).arg("--").arg(path).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", said.lines().next().unwrap_or(program));
    Ok(())
}
