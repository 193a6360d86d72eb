//! The server's directory. Of a space's own directory, its sandbox sees only the three folders in [`FOLDERS`]. So
//! those cannot be replaced from inside, and nothing here follows a path below them while the space runs.

pub mod archive;
mod lock;
pub mod tree;
pub mod versioned;

use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use alwith_runtime::embedding::locked;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::lock::Lock;
use crate::clock::now;

/// The version of a space's directory, and of its archive.
const FORMAT: u32 = 1;
const RECORD: &str = "space.json";

pub const HOME: &str = "home";
pub const STATE: &str = "state";
pub const TMP: &str = "tmp";
const FOLDERS: [&str; 3] = [HOME, STATE, TMP];

/// The home is also where conversations work unless they name a folder.
const IGNORED_IN_HOME: &str = "\
# Agents keep their logins and transcripts in hidden files here. Without this line those would count among a turn's
# changes, which a shared link can read and an undo takes back.
/.*
";

/// What the space's runtime has written to stderr.
pub const LOG: &str = "runtime.log";

/// Stands for a space in paths and subjects, whatever its name is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

impl Key {
    pub fn of(name: &str) -> Self {
        let digest = Sha256::digest(name);
        Self(u128::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes")))
    }

    /// One that is no space's.
    fn random() -> Self {
        Self(uuid::Uuid::new_v4().as_u128())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// What the server knows of a space.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    /// Of two copies of a space, the one with the higher generation counts. An import raises it.
    pub generation: u64,
}

impl Record {
    pub fn new(name: &str, generation: u64) -> Self {
        Self { name: name.into(), generation }
    }

    pub fn key(&self) -> Key {
        Key::of(&self.name)
    }
}

pub struct Store {
    /// Absolute, and without links.
    pub root: PathBuf,
    opened: File,
    /// The number of spaces, and the time of their directory when they were counted.
    counted: Mutex<Option<(SystemTime, usize)>>,
}

impl Store {
    /// Opens the directory, which is made if it is not there.
    pub fn create(path: &Path) -> Result<Self> {
        let made = private_directory(path).with_context(|| format!("cannot make the directory {}", path.display()));
        let store = made.and_then(|()| Self::own(path))?;
        for name in ["spaces", "run", "scratch"] {
            private_directory(&store.root.join(name))?;
        }
        Ok(store)
    }

    /// Opens a directory that a server has used.
    pub fn open(path: &Path) -> Result<Self> {
        let store = Self::own(path)?;
        ensure!(store.root.join("spaces").is_dir(), "{} is no server's directory; check --dir", path.display());
        Ok(store)
    }

    fn own(path: &Path) -> Result<Self> {
        let root = path.canonicalize().with_context(|| format!("cannot use the directory {}", path.display()))?;
        let owner = root.metadata()?.uid();
        ensure!(
            owner == rustix::process::geteuid().as_raw(),
            "{} belongs to the user with id {owner}; run this as that user",
            root.display()
        );
        Ok(Self { opened: File::open(&root)?, root, counted: Mutex::default() })
    }

    pub fn space(&self, key: Key) -> PathBuf {
        self.root.join(format!("spaces/{key}"))
    }

    /// Holds a space's sockets. It is there from the space's start to its orderly end.
    pub fn run_directory(&self, key: Key) -> PathBuf {
        self.root.join(format!("run/{key}"))
    }

    /// A path to one of those that is short enough for a socket, however long the directory's is.
    pub fn socket(&self, key: Key, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/run/{key}/{name}", self.opened.as_raw_fd()).into()
    }

    /// The space's lock, unless it runs or somebody works on it.
    pub fn try_lock(&self, key: Key) -> Result<Option<Lock>> {
        Lock::try_take(&self.root, key)
    }

    /// Waits for the space's lock.
    pub fn lock(&self, key: Key) -> Result<Lock> {
        Lock::take(&self.root, key)
    }

    pub fn record(&self, key: Key) -> Result<Option<Record>> {
        let directory = self.space(key);
        // A space whose record is lost must not count as a new one.
        if !directory.try_exists()? {
            return Ok(None);
        }
        read_record(&directory).map(Some)
    }

    /// The spaces on the disk.
    pub fn keys(&self) -> Result<Vec<Key>> {
        self.keys_in("spaces")
    }

    /// The spaces that run, or did when they were killed.
    pub fn keys_left_running(&self) -> Result<Vec<Key>> {
        self.keys_in("run")
    }

    fn keys_in(&self, directory: &str) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for entry in fs::read_dir(self.root.join(directory))? {
            keys.extend(u128::from_str_radix(&entry?.file_name().to_string_lossy(), 16).map(Key));
        }
        Ok(keys)
    }

    /// How many spaces there are. They are counted again only after another process has changed them.
    pub fn count(&self) -> Result<usize> {
        self.recount(&mut locked(&self.counted))
    }

    fn recount(&self, counted: &mut Option<(SystemTime, usize)>) -> Result<usize> {
        let changed = self.root.join("spaces").metadata()?.modified()?;
        match *counted {
            Some((at, count)) if at == changed => Ok(count),
            _ => Ok(counted.insert((changed, self.keys()?.len())).1),
        }
    }

    /// Makes an empty space, and tells whether there was room for it among `most`.
    pub fn make(&self, record: &Record, most: usize, lock: &Lock) -> Result<bool> {
        let prepared = self.scratch(lock)?;
        prepare(&prepared, record)?;
        let (ignore, owner) = (prepared.join(HOME).join(".gitignore"), crate::sandbox::other_user());
        fs::write(&ignore, IGNORED_IN_HOME)?;
        std::os::unix::fs::chown(ignore, owner, owner)?;
        let mut counted = locked(&self.counted);
        let count = self.recount(&mut counted)?;
        if count >= most {
            return tree::remove(&prepared).map(|()| false);
        }
        fs::rename(prepared, self.space(lock.key))?;
        *counted = Some((self.root.join("spaces").metadata()?.modified()?, count + 1));
        Ok(true)
    }

    /// Removes a space with all its data, also the copies that were set aside. It is gone in one step.
    pub fn delete(&self, lock: &Lock) -> Result<()> {
        let scratch = self.scratch(lock)?;
        if self.space(lock.key).try_exists()? {
            fs::rename(self.space(lock.key), &scratch)?;
        }
        for path in [scratch, self.run_directory(lock.key), self.aside(lock.key)] {
            tree::remove(&path)?;
        }
        Ok(())
    }

    /// Whether the space is here, or a copy that was set aside.
    pub fn has_data_of(&self, key: Key) -> bool {
        self.space(key).exists() || self.aside(key).exists()
    }

    fn aside(&self, key: Key) -> PathBuf {
        self.root.join(format!("aside/{key}"))
    }

    /// Moves a space to where it is kept but never served, and says where that is.
    pub fn set_aside(&self, lock: &Lock) -> Result<PathBuf> {
        let kept = self.place_aside(lock)?;
        fs::rename(self.space(lock.key), &kept)?;
        Ok(kept)
    }

    fn place_aside(&self, lock: &Lock) -> Result<PathBuf> {
        tree::remove(&self.run_directory(lock.key))?;
        private_directory(&self.aside(lock.key))?;
        Ok(self.aside(lock.key).join(now().as_millis().to_string()))
    }

    /// The directories of the copies that were set aside, the oldest of each space first.
    pub fn copies_aside(&self) -> Vec<(Record, PathBuf)> {
        let copies = walkdir::WalkDir::new(self.root.join("aside")).min_depth(2).max_depth(2).sort_by_file_name();
        copies
            .into_iter()
            .flatten()
            .filter_map(|copy| Some((read_record(copy.path()).ok()?, copy.into_path())))
            .collect()
    }

    /// Gives a stopped space what it needs to start: a backup may have skipped `tmp`, and a user may have locked
    /// themselves out.
    pub fn mend(&self, key: Key) -> Result<()> {
        let space = self.space(key);
        make_folder(&space.join(TMP))?;
        FOLDERS.into_iter().try_for_each(|name| open_to_owner(&space.join(name)))
    }

    /// A free path for the lock's holder, on the spaces' file system.
    fn scratch(&self, lock: &Lock) -> Result<PathBuf> {
        let path = self.root.join(format!("scratch/{}", lock.key));
        tree::remove(&path).map(|()| path)
    }

    /// Finishes the deletions, and removes the imports, that a kill broke off.
    pub fn clear_scratch(&self) -> Result<()> {
        for key in self.keys_in("scratch")? {
            if let Some(lock) = self.try_lock(key)? {
                self.scratch(&lock)?;
            }
        }
        Ok(())
    }

    /// The random secret in the file `name`, which is made the first time.
    pub fn kept_secret(&self, name: &str) -> Result<String> {
        let path = self.root.join(name);
        let keep = || -> Result<String> {
            if !path.exists() {
                let mut file = tempfile::NamedTempFile::new_in(&self.root)?;
                writeln!(file, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(&path) {
                    Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => return Err(failure.into()),
                    _ => {}
                }
            }
            Ok(fs::read_to_string(&path)?.trim().to_owned())
        };
        keep().with_context(|| format!("cannot keep a secret in {}", path.display()))
    }
}

pub fn private_directory(path: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn make_folder(folder: &Path) -> Result<()> {
    private_directory(folder)?;
    let owner = crate::sandbox::other_user();
    Ok(std::os::unix::fs::chown(folder, owner, owner)?)
}

fn open_to_owner(folder: &Path) -> Result<()> {
    let set =
        folder.metadata().and_then(|it| fs::set_permissions(folder, fs::Permissions::from_mode(it.mode() | 0o700)));
    set.with_context(|| format!("cannot use {}", folder.display()))
}

/// Makes a space of `directory`: gives it its record, and whichever folders it lacks.
fn prepare(directory: &Path, record: &Record) -> Result<()> {
    FOLDERS.into_iter().try_for_each(|name| make_folder(&directory.join(name)))?;
    fs::set_permissions(directory, fs::Permissions::from_mode(0o700))?;
    versioned::write(&directory.join(RECORD), record, FORMAT)
}

fn read_record(directory: &Path) -> Result<Record> {
    versioned::read(&directory.join(RECORD), FORMAT)
}
