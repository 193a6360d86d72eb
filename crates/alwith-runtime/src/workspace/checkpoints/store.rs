//! The git directory of one folder, which its conversations share, and which checkpoints each of them keeps there.
//!
//! A list in a plain file stands in for git's refs: adding to it takes no process, and no lock that a kill could leave.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};
use std::time::SystemTime;

use alwith_api::{Reason, ResponseError};
use sha2::{Digest, Sha256};

use super::{Checkpoint, Step};
use crate::config::state_dir::private_file;
use crate::mutex::locked;
use crate::workspace::git;

/// In the state directory.
pub const DIRECTORY: &str = "checkpoints";
/// The format, which is the name of the directory in that.
const FORMAT: &str = "1";
const LISTS: &str = "conversations";

/// This file is there once a checkpoint has had an unreadable path. Most never do, and so need not be searched for one.
const HAS_UNREADABLE: &str = "has-unreadable";

/// A list has this line if its conversation has written objects, which a failure may have left in no checkpoint.
const HAS_IMPORTED: &str = "import";

/// Every import is one pack, which appears whole or not at all.
const CONFIG: &str = "[core]\nrepositoryformatversion = 0\nbare = true\ncompression = 1\n\
    [fastimport]\nunpackLimit = 0\n[pack]\nthreads = 1\nwindow = 0\nwriteReverseIndex = false\n\
    [repack]\nwriteBitmaps = false\n[gc]\nauto = 0\n";

pub struct Stores {
    pub path: PathBuf,
    in_use: Mutex<HashMap<PathBuf, Weak<Store>>>,
}

impl Stores {
    pub fn new(state_dir: &Path) -> Self {
        Self { path: state_dir.join(DIRECTORY).join(FORMAT), in_use: Mutex::default() }
    }

    /// A path that has become a link to another folder leads to another store, so no rewind reaches into that folder.
    pub fn of_folder(&self, cwd: &str) -> Arc<Store> {
        let real = fs::canonicalize(cwd).unwrap_or_else(|_| cwd.into());
        self.at(self.path.join(file_name_for(&real.to_string_lossy())))
    }

    pub fn at(&self, path: PathBuf) -> Arc<Store> {
        let mut in_use = locked(&self.in_use);
        in_use.retain(|_, store| store.strong_count() > 0);
        in_use.get(&path).and_then(Weak::upgrade).unwrap_or_else(|| {
            let store = Arc::new(Store { path: path.clone(), ..Store::default() });
            in_use.insert(path, Arc::downgrade(&store));
            store
        })
    }

    pub fn all(&self) -> impl Iterator<Item = Arc<Store>> {
        files_in(&self.path).into_iter().filter(|path| path.is_dir()).map(|path| self.at(path))
    }
}

/// Its locks are taken in the order of the fields.
#[derive(Default)]
pub struct Store {
    pub path: PathBuf,
    /// Held while checkpoints are dropped, and while packs are made from other packs.
    pub packing: Mutex<()>,
    writing: Mutex<()>,
    objects: RwLock<()>,
}

/// A line of a conversation's list.
pub struct Kept {
    /// When it was taken, in epoch microseconds.
    pub at: u64,
    pub checkpoint: Checkpoint,
}

impl Store {
    /// Nothing is added or removed meanwhile by anybody else.
    pub fn lock_for_writing(&self) -> MutexGuard<'_, ()> {
        locked(&self.writing)
    }

    /// No object is removed meanwhile.
    pub fn lock_for_reading(&self) -> RwLockReadGuard<'_, ()> {
        self.objects.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn lock_for_removing(&self) -> (MutexGuard<'_, ()>, RwLockWriteGuard<'_, ()>) {
        (locked(&self.writing), self.objects.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// A `git` for this store, on which nothing of the user's configuration has any bearing.
    pub fn git(&self) -> Command {
        let mut git = git::command();
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH" {
                git.env_remove(name);
            }
        }
        git.env_remove("HOME").env_remove("XDG_CONFIG_HOME").env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1").env("LC_ALL", "C");
        git.env("GIT_DIR", &self.path).current_dir(&self.path);
        git
    }

    pub fn packs(&self) -> PathBuf {
        self.path.join("objects").join("pack")
    }

    pub fn list_of(&self, conversation: &str) -> PathBuf {
        self.path.join(LISTS).join(file_name_for(conversation))
    }

    pub fn lists(&self) -> Vec<PathBuf> {
        files_in(&self.path.join(LISTS))
    }

    /// Makes the store if need be, and notes that the conversation has something in it.
    pub fn prepare_import(&self, conversation: &str) -> Result<(), ResponseError> {
        let prepare = || {
            let mut builder = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            for directory in [self.path.join(LISTS), self.path.join("refs"), self.packs()] {
                builder.recursive(true).create(directory)?;
            }
            append(&self.list_of(conversation), HAS_IMPORTED)?;
            for (name, text) in [("config", CONFIG), ("HEAD", "ref: refs/heads/none\n")] {
                if !fs::read(self.path.join(name)).is_ok_and(|found| found == text.as_bytes()) {
                    fs::write(self.path.join(name), text)?;
                }
            }
            Ok(())
        };
        prepare().map_err(unwritable)
    }

    pub fn note_unreadable(&self) -> Result<(), ResponseError> {
        fs::write(self.path.join(HAS_UNREADABLE), "").map_err(unwritable)
    }

    pub fn may_have_unreadable(&self) -> bool {
        self.path.join(HAS_UNREADABLE).exists()
    }

    pub fn keep(&self, conversation: &str, checkpoint: &Checkpoint) -> Result<(), ResponseError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros();
        append(&self.list_of(conversation), &format!("{now} {}", checkpoint.0)).map_err(unwritable)
    }

    /// Leaves only `kept` in a list.
    pub fn rewrite_list(&self, list: &Path, kept: &[Kept]) -> io::Result<()> {
        let lines = String::from_iter(kept.iter().map(|it| format!("\n{} {}", it.at, it.checkpoint.0)));
        fs::write(self.path.join("list.new"), format!("{HAS_IMPORTED}{lines}"))?;
        fs::rename(self.path.join("list.new"), list)
    }

    /// What any conversation keeps.
    pub fn all_kept(&self) -> io::Result<Vec<Kept>> {
        let lists: io::Result<Vec<_>> = self.lists().iter().map(|list| read_list(list)).collect();
        Ok(lists?.into_iter().flatten().collect())
    }

    /// Those of `steps` that retention has not dropped. It is an error if it has dropped them all.
    pub fn steps_still_kept(&self, conversation: &str, steps: &[Step]) -> Result<Vec<Step>, ResponseError> {
        let list = read_list(&self.list_of(conversation)).map_err(|error| gone(&error.to_string()))?;
        let kept: HashSet<_> = list.into_iter().map(|it| it.checkpoint).collect();
        let is_kept =
            |step: &&Step| step.before == step.after || kept.contains(&step.before) && kept.contains(&step.after);
        let left = Vec::from_iter(steps.iter().filter(is_kept).cloned());
        if left.is_empty() && !steps.is_empty() { Err(dropped()) } else { Ok(left) }
    }

    pub fn check_kept(&self, conversation: &str, steps: &[Step]) -> Result<(), ResponseError> {
        if self.steps_still_kept(conversation, steps)?.len() < steps.len() { Err(dropped()) } else { Ok(()) }
    }
}

pub fn read_list(list: &Path) -> io::Result<Vec<Kept>> {
    let bytes = match fs::read(list) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let parse = |line: &str| {
        let (at, id) = line.split_once(' ').filter(|(_, id)| id.len() == 40)?;
        Some(Kept { at: at.parse().ok()?, checkpoint: Checkpoint(id.into()) })
    };
    Ok(String::from_utf8_lossy(&bytes).lines().filter_map(parse).collect())
}

pub fn has_imported(list: &Path) -> bool {
    fs::read_to_string(list).map_or(true, |text| text.contains(HAS_IMPORTED))
}

/// The line break comes first, so that a line which a full disk cut short spoils no other.
fn append(list: &Path, line: &str) -> io::Result<()> {
    private_file().append(true).open(list)?.write_all(format!("\n{line}").as_bytes())
}

fn file_name_for(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn files_in(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

pub fn unwritable(error: io::Error) -> ResponseError {
    git::failed(format!("cannot write the checkpoints in the state directory: {error}"))
}

pub fn gone(why: &str) -> ResponseError {
    ResponseError::refused(Reason::NoCheckpoint, format!("the checkpoints are no longer there: {why}"))
}

fn dropped() -> ResponseError {
    gone("the oldest are dropped when they take more than half of --max-history")
}
