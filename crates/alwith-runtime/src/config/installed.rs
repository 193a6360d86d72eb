//! The directory of installed engines, which all of a user's runtimes share.
//!
//! `ID/installed.json` names the one directory beside it that new agents run from, so replacing that file is the whole
//! of a change. Whoever runs from a directory holds a shared lock in it, and `ID.lock` is held for a change.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use alwith_api::{Checksum, Distribution};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::state_dir;

/// The variable that names the directory.
const VARIABLE: &str = "ALWITH_ENGINES_DIR";

/// The variable that tells a keeper which lock to hold.
pub const IN_USE_VARIABLE: &str = "ALWITH_RUNTIME_IN_USE";

const FORMAT: u32 = 1;
const RECORD: &str = "installed.json";
const IN_USE: &str = "in-use.lock";

/// What is installed under one id.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub version: String,
    pub distribution: Distribution,
    pub checksum: Checksum,
    /// The name of the directory that holds this version.
    pub directory: String,
    /// The executable, relative to that directory's `files`.
    pub command: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Keeps a version's files from being cleared away.
#[derive(Debug)]
pub struct InUse {
    pub path: PathBuf,
    _lock: File,
}

impl InUse {
    fn hold(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(&path)?;
        lock.try_lock_shared()?;
        Ok(Self { path, _lock: lock })
    }

    /// Holds the files of a keeper's agent, if they are an installed engine's.
    ///
    /// # Safety
    /// The process must have no other thread, since this changes its environment.
    pub unsafe fn for_keeper() -> Option<Self> {
        let path = std::env::var_os(IN_USE_VARIABLE)?;
        // SAFETY: the caller has promised it.
        unsafe { std::env::remove_var(IN_USE_VARIABLE) };
        Self::hold(path.into()).ok()
    }
}

/// Whether `text` can be an id, and so a file's name on every system.
pub fn is_id(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || matches!(byte, b'-' | b'_');
    (1..=64).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(is_plain)
}

/// The directory of installed engines. It is made by the first install.
#[derive(Debug, Clone)]
pub struct Store(PathBuf);

impl Store {
    /// The one that [`VARIABLE`] names, else the one in the user's data directory, if there is such a directory.
    pub fn locate() -> Option<Self> {
        let named = std::env::var_os(VARIABLE).map(PathBuf::from);
        let path = named.or_else(|| Some(state_dir::default_path().ok()?.join("engines")))?;
        std::path::absolute(path).ok().map(Self)
    }

    /// The ids that have a directory, whether or not anything is installed in it.
    pub fn ids(&self) -> Vec<String> {
        let mut ids = names_in(&self.0);
        ids.retain(|id| is_id(id));
        ids.sort();
        ids
    }

    /// Whether something is installed under `id`, readable or not.
    pub fn has(&self, id: &str) -> bool {
        is_id(id) && self.0.join(id).join(RECORD).is_file()
    }

    /// What is installed under `id`.
    pub fn record(&self, id: &str) -> Result<Option<Record>> {
        if !self.has(id) {
            return Ok(None);
        }
        let path = self.0.join(id).join(RECORD);
        let read = || -> Result<Record> {
            let json = fs::read(&path)?;
            let Stored::<BTreeMap<String, serde::de::IgnoredAny>> { format, .. } = serde_json::from_slice(&json)?;
            ensure!(format == FORMAT, "it has format {format}, and this runtime knows only format {FORMAT}");
            Ok(serde_json::from_slice::<Stored<Record>>(&json)?.content)
        };
        let path = path.display();
        read().map(Some).map_err(|error| anyhow!("cannot read {path}: {error}; remove {id}, and install it again"))
    }

    /// Where the files of one version are.
    pub fn files(&self, id: &str, directory: &str) -> PathBuf {
        self.0.join(id).join(directory).join("files")
    }

    /// What is installed under `id`, with a hold on its files.
    pub fn open(&self, id: &str) -> Result<(Record, InUse)> {
        // An update may clear a version away between the two steps.
        for _ in 0..3 {
            let record = self.record(id)?.context("it was removed")?;
            let held = InUse::hold(self.0.join(id).join(&record.directory).join(IN_USE));
            if let Ok(in_use) = held
                && self.record(id)?.is_some_and(|now| now.directory == record.directory)
            {
                return Ok((record, in_use));
            }
        }
        bail!("its files are gone; `alwith-runtime engines install {id}` fetches them again")
    }

    /// Takes the right to change `id`, unless another thread or process has it.
    pub fn try_lock(&self, id: &str) -> Result<Option<Locked<'_>>> {
        ensure!(is_id(id), "{id:?} is not an agent's id");
        let open = || {
            let mut directory = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut directory, 0o700);
            directory.recursive(true).create(&self.0)?;
            state_dir::private_file().open(self.0.join(format!("{id}.lock")))
        };
        let lock = open().with_context(|| format!("cannot write in {}", self.0.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Locked { store: self, id: id.to_owned(), _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

/// The right to change what is installed under one id.
pub struct Locked<'a> {
    store: &'a Store,
    id: String,
    _lock: File,
}

impl Locked<'_> {
    fn path(&self) -> PathBuf {
        self.store.0.join(&self.id)
    }

    /// Makes the directory for another version, and gives its name.
    pub fn new_directory(&self) -> Result<String> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        fs::create_dir_all(self.store.files(&self.id, &name))?;
        File::create(self.path().join(&name).join(IN_USE))?;
        Ok(name)
    }

    /// Makes `record` what is installed, in one step.
    pub fn commit(&self, record: &Record) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(self.path().join(&record.directory))?;
        file.write_all(&serde_json::to_vec_pretty(&Stored { format: FORMAT, content: record })?)?;
        file.as_file().sync_all()?;
        file.persist(self.path().join(RECORD))?;
        Ok(())
    }

    /// Makes nothing installed, and tells whether something was.
    pub fn forget(&self) -> io::Result<bool> {
        match fs::remove_file(self.path().join(RECORD)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    /// Deletes each directory that is neither installed nor in use, after calling `before` with its name.
    pub fn clear_away(&self, before: impl Fn(&str)) {
        // A record that cannot be read may be a newer runtime's, and name any of them.
        let Ok(current) = self.store.record(&self.id) else { return };
        for name in names_in(&self.path()) {
            let is_ours = name.len() == 32 && uuid::Uuid::try_parse(&name).is_ok();
            if !is_ours || current.as_ref().is_some_and(|record| record.directory == name) {
                continue;
            }
            let directory = self.path().join(&name);
            let is_in_use = File::open(directory.join(IN_USE)).is_ok_and(|lock| lock.try_lock().is_err());
            if !is_in_use {
                before(&name);
                let _ = fs::remove_dir_all(directory);
            }
        }
        // This fails unless it is empty.
        let _ = fs::remove_dir(self.path());
    }
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
