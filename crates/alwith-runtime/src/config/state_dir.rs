//! The state directory: private to the user, and held by one runtime at a time.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use alwith_api::Endpoint;
use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use crate::keeper::socket;

/// The journal's file.
pub const JOURNAL: &str = "journal.db";

/// The file that tells the command line where a WebSocket runtime listens.
pub const ENDPOINT: &str = Endpoint::FILE;

/// The file that tells a runtime that its state directory was restored from a copy. It holds a random word.
pub const RESTORED: &str = "restored";

const LOCK: &str = "lock";

/// The file with the pid of whoever holds the lock. Windows lets nobody else read a file that is locked.
const HOLDER: &str = if cfg!(windows) { "holder" } else { LOCK };

const TEMPORARY_PREFIX: &str = "alwith-runtime-stdio-";

/// A runtime that was just killed holds its lock until the system has torn it down.
const LOCK_WAIT: Duration = Duration::from_millis(500);

/// Where a WebSocket runtime keeps its state unless told otherwise.
pub fn default_path() -> Result<PathBuf> {
    Ok(Endpoint::default_directory()?)
}

/// A state directory that this process holds.
pub struct StateDir {
    /// Its absolute path.
    pub path: PathBuf,
    _lock: File,
    temporary: Option<tempfile::TempDir>,
}

impl StateDir {
    /// Takes the directory at `path`, or a temporary one that goes with this value.
    pub fn hold(path: Option<&Path>) -> Result<Self> {
        let temporary = path.is_none().then(|| tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempdir()).transpose();
        let temporary = temporary.context("cannot make a temporary state directory")?;
        let path =
            std::path::absolute(path.or(temporary.as_ref().map(tempfile::TempDir::path)).unwrap_or(Path::new("")))?;
        let lock = lock(&path).with_context(|| format!("cannot use the state directory {}", path.display()))?;
        Ok(Self { path, _lock: lock, temporary })
    }

    /// Whether it outlives this runtime.
    pub fn is_durable(&self) -> bool {
        self.temporary.is_none()
    }

    /// The text of a small file, if it is there.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path.join(name)).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    /// A number for the word in [`RESTORED`], if that file is there.
    pub fn restored_copy(&self) -> Result<Option<u64>> {
        let path = self.path.join(RESTORED);
        match fs::read(&path) {
            Ok(word) => Ok(Sha256::digest(word.trim_ascii()).first_chunk().copied().map(u64::from_be_bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Removes [`ENDPOINT`] if it is this runtime's. In a directory that was deleted and made again, it is another's.
    pub fn remove_endpoint(&self) {
        let endpoint = self.read(ENDPOINT).and_then(|text| serde_json::from_str::<Endpoint>(&text).ok());
        if endpoint.is_some_and(|endpoint| endpoint.pid == std::process::id()) {
            let _ = fs::remove_file(self.path.join(ENDPOINT));
        }
    }

    /// Replaces a small file in one step; only the user can read it.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let write = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(text.as_bytes())?;
            // Some file systems flush a file that is renamed over another, which would slow every start.
            let _ = fs::remove_file(self.path.join(name));
            Ok(file.persist(self.path.join(name)).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", self.path.join(name).display()))
    }
}

/// Makes the directory at `path`, unless it is there.
pub fn make(path: &Path) -> std::io::Result<()> {
    let mut directory = DirBuilder::new();
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
        directory.mode(0o700);
        // A directory that has other uses keeps its mode; what we put in it is private all the same.
        if fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()) {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700))?;
        }
    }
    directory.recursive(true).create(path.join(socket::DIRECTORY))
}

/// Opens a file for writing. One that is not there is made, and only the user can read it.
pub fn private_file() -> fs::OpenOptions {
    let mut file = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    file.write(true).create(true).truncate(false);
    file
}

/// Whether a runtime holds the directory at `path`.
pub fn is_held(path: &Path) -> bool {
    File::open(path.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Where the runtime that holds the directory at `path` listens. One that was killed leaves its file behind.
pub fn live_endpoint(path: &Path) -> Option<Endpoint> {
    let endpoint: Endpoint = serde_json::from_slice(&fs::read(path.join(ENDPOINT)).ok()?).ok()?;
    let is_the_holders = holder(path).is_none_or(|holder| holder == endpoint.pid.to_string());
    (is_the_holders && is_held(path)).then_some(endpoint)
}

/// On Windows, a runtime of an earlier release has left none.
fn holder(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path.join(HOLDER)).ok()?.trim().into())
}

fn lock(path: &Path) -> Result<File> {
    make(path)?;
    let file = private_file();
    let (lock, started) = (file.open(path.join(LOCK))?, Instant::now());
    while let Err(error) = lock.try_lock() {
        match error {
            TryLockError::Error(error) => return Err(error.into()),
            TryLockError::WouldBlock if started.elapsed() < LOCK_WAIT => std::thread::sleep(Duration::from_millis(5)),
            TryLockError::WouldBlock => {
                let holder = holder(path).unwrap_or_default();
                bail!("another runtime holds it (pid {holder}); stop that one or give this one its own --journal");
            }
        }
    }
    file.open(path.join(HOLDER))?.write_all(format!("{:<10}\n", std::process::id()).as_bytes())?;
    // SQLite gives its other files the mode of this one.
    file.open(path.join(JOURNAL))?;
    Ok(lock)
}

/// Removes the temporary directories of stdio runtimes that were killed.
pub fn remove_abandoned() {
    let abandoned = |path: &Path| -> Option<bool> {
        let lock = File::open(path.join(LOCK)).ok()?;
        Some(
            lock.metadata().ok()?.modified().ok()?.elapsed().ok()? > Duration::from_secs(60) && lock.try_lock().is_ok(),
        )
    };
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX) && abandoned(&entry.path()) == Some(true) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
