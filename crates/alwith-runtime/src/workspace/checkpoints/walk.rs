//! Lists a folder for a checkpoint. It reads no content, so a folder past a limit is refused before any is stored.

use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alwith_api::{Reason, ResponseError};

use super::disk;
use super::entry::{Kind, Name};
use super::ignore_rules::IgnoreRules;
use crate::config::limits::{Limits, too_large, too_many};

/// A folder below this many others counts as unreadable.
const MAX_DEPTH: usize = 200;

pub struct Bounds {
    paths: usize,
    bytes: usize,
    /// The flag that `bytes` comes from.
    bytes_flag: &'static str,
    pub file_bytes: u64,
}

impl Bounds {
    pub fn new(limits: &Limits) -> Self {
        // Both checkpoints of a turn must fit into the half of the history that checkpoints may take.
        let (bytes, bytes_flag) =
            (limits.max_checkpoint_size, "max-checkpoint-size").min((limits.max_history / 4, "max-history"));
        Self {
            paths: limits.max_checkpoint_files,
            bytes,
            bytes_flag,
            file_bytes: limits.max_checkpoint_file_size as u64,
        }
    }
}

/// A path as the walk has seen it.
pub struct Seen {
    pub name: Name,
    pub kind: Kind,
    /// Differs if anything has changed that a checkpoint records.
    pub stamp: u64,
    /// If not, the file may change again and keep its stamp.
    pub has_settled: bool,
}

pub struct Scan {
    pub root: PathBuf,
    pub paths: Vec<Seen>,
}

pub fn scan(cwd: &str, state_dir: &Path, bounds: &Bounds) -> Result<Scan, ResponseError> {
    let unreadable = |error| ResponseError::refused(Reason::NoCheckpoint, format!("cannot read {cwd}: {error}"));
    let root = fs::canonicalize(cwd).map_err(unreadable)?;
    let state_dir = fs::canonicalize(state_dir).unwrap_or_else(|_| state_dir.to_owned());
    if root == state_dir || root.starts_with(state_dir.join(super::store::DIRECTORY)) {
        let message = format!("{cwd} is the runtime's own state, which is never recorded");
        return Err(ResponseError::refused(Reason::NoCheckpoint, message));
    }
    let mut walk = Walk { bounds, state_dir: &state_dir, began: SystemTime::now(), paths: Vec::new(), bytes: 0 };
    let entries = walk.list(&root).map_err(unreadable)?;
    walk.visit(&root, b"", entries, IgnoreRules::above(&root, &state_dir), 0)?;
    Ok(Scan { root, paths: walk.paths })
}

struct Walk<'a> {
    bounds: &'a Bounds,
    state_dir: &'a Path,
    began: SystemTime,
    paths: Vec<Seen>,
    bytes: u64,
}

type Entries = Vec<(std::ffi::OsString, DirEntry)>;

impl Walk<'_> {
    /// One more than the limit allows is enough for a refusal.
    fn list(&self, folder: &Path) -> io::Result<Entries> {
        let entries = fs::read_dir(folder)?.take(self.bounds.paths.saturating_add(1));
        entries.map(|entry| entry.map(|entry| (entry.file_name(), entry))).collect()
    }

    fn visit(
        &mut self,
        folder: &Path,
        prefix: &[u8],
        entries: Entries,
        mut rules: IgnoreRules,
        depth: usize,
    ) -> Result<(), ResponseError> {
        if entries.iter().any(|(name, _)| name == ".git") {
            rules = IgnoreRules::of_repository(folder);
        }
        if entries.iter().any(|(name, _)| name == ".gitignore") {
            rules = rules.with_gitignore_of(folder);
        }
        // They are visited once this folder is closed, so that a deep tree holds no more descriptors than a flat one.
        let mut subfolders = Vec::new();
        let mut path = folder.to_owned();
        for (file_name, entry) in entries {
            let name = [prefix, file_name.as_encoded_bytes()].concat();
            let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
            path.push(&file_name);
            if file_name.eq_ignore_ascii_case(".git") || (is_folder && path == self.state_dir) {
                self.add_bare(name, Kind::Excluded)?;
            } else if rules.ignore(&path, is_folder) {
                self.add_bare(name, Kind::Ignored)?;
            } else {
                match entry.metadata() {
                    Ok(metadata) if metadata.is_dir() => {
                        subfolders.push((path.clone(), name, disk::kind_of(&metadata)))
                    }
                    Ok(metadata) => self.add_file(name, &metadata)?,
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(_) => self.add_bare(name, Kind::Unreadable)?,
                }
            }
            path.pop();
        }
        for (path, name, kind) in subfolders {
            match self.list(&path) {
                Ok(entries) if depth < MAX_DEPTH => {
                    let prefix = [&name[..], b"/"].concat();
                    self.add_bare(name, kind)?;
                    self.visit(&path, &prefix, entries, rules.clone(), depth + 1)?;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                _ => self.add_bare(name, Kind::Unreadable)?,
            }
        }
        Ok(())
    }

    fn add_file(&mut self, name: Name, metadata: &Metadata) -> Result<(), ResponseError> {
        let stamp = disk::stamp_of(metadata);
        match disk::kind_of(metadata) {
            Kind::Excluded => self.add_bare(name, Kind::Excluded),
            _ if metadata.len() > self.bounds.file_bytes => {
                self.add(Seen { name, kind: Kind::Oversized, stamp, has_settled: true })
            }
            kind => {
                self.bytes += metadata.len();
                self.add(Seen { name, kind, stamp, has_settled: disk::has_settled(metadata, self.began) })
            }
        }
    }

    /// Adds a path of which only the kind counts.
    fn add_bare(&mut self, name: Name, kind: Kind) -> Result<(), ResponseError> {
        self.add(Seen { name, kind, stamp: 0, has_settled: true })
    }

    fn add(&mut self, seen: Seen) -> Result<(), ResponseError> {
        if self.paths.len() >= self.bounds.paths {
            return Err(too_many("files and folders in a checkpoint", self.bounds.paths, "max-checkpoint-files"));
        }
        if self.bytes > self.bounds.bytes as u64 {
            return Err(too_large("the size of the folder's files", self.bounds.bytes, self.bounds.bytes_flag));
        }
        self.paths.push(seen);
        Ok(())
    }
}
