//! The server's own executable, copied into its directory. Sandboxes run from the copy, so a space that has outlived an
//! upgrade still starts keepers and runtimes of its own version.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{HOME, NOBODY, USER, tap};
use crate::store::{Store, private_directory, tree};

/// The executable's two names.
pub const SERVER: &str = crate::NAME;
pub const RUNTIME: &str = "alwith-runtime";

/// Begins the name of each copy. Nothing else is removed, whatever `--dir` was given.
const COPY: &str = "alwith-copy-";

const OWN: &str = "/proc/self/exe";

/// The files that a sandbox has in `/etc` in place of the machine's.
pub fn own_etc() -> [(&'static str, String); 5] {
    [
        ("passwd", format!("user:x:{USER}:{USER}::{HOME}:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::/:/bin/false\n")),
        ("group", format!("user:x:{USER}:\nnogroup:x:{NOBODY}:\n")),
        ("hosts", "127.0.0.1 localhost space\n::1 localhost\n".into()),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
        ("resolv.conf", format!("nameserver {}\n", tap::RESOLVER)),
    ]
}

/// A directory with `bin` and `etc`. It is not removed while this lives.
pub struct Program {
    pub directory: PathBuf,
    _in_use: File,
}

impl Program {
    /// Makes the copy unless it is there, and removes the copies that no space runs from any more.
    pub fn install(store: &Store) -> Result<Self> {
        let all = store.root.join("programs");
        private_directory(&all)?;
        let own = fs::metadata(OWN)?;
        let directory = all.join(format!("{COPY}{}-{}-{}", own.ino(), own.mtime(), own.size()));
        if !directory.exists() {
            let partial = tempfile::TempDir::with_prefix_in(COPY, &all)?;
            fill(partial.path()).with_context(|| format!("cannot copy the executable to {}", all.display()))?;
            fs::rename(partial.keep(), &directory)?;
        }
        let program = Self::hold(&directory)?;
        for other in fs::read_dir(&all)? {
            let other = other?;
            if other.file_name().to_string_lossy().starts_with(COPY) && File::open(other.path())?.try_lock().is_ok() {
                tree::remove(&other.path())?;
            }
        }
        Ok(program)
    }

    pub fn hold(directory: &Path) -> Result<Self> {
        let in_use = File::open(directory)?;
        in_use.lock_shared()?;
        Ok(Self { directory: directory.into(), _in_use: in_use })
    }

    pub fn server(&self) -> PathBuf {
        self.directory.join("bin").join(SERVER)
    }
}

/// Spaces may run as another user, so the modes do not depend on the umask.
fn fill(directory: &Path) -> Result<()> {
    let set_mode = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode));
    let (bin, etc) = (directory.join("bin"), directory.join("etc"));
    for folder in [&bin, &etc] {
        fs::create_dir(folder)?;
        set_mode(folder, 0o755)?;
    }
    for (name, text) in own_etc() {
        fs::write(etc.join(name), text)?;
        set_mode(&etc.join(name), 0o644)?;
    }
    fs::copy(OWN, bin.join(SERVER))?;
    set_mode(&bin.join(SERVER), 0o755)?;
    fs::hard_link(bin.join(SERVER), bin.join(RUNTIME))?;
    Ok(File::open(bin.join(SERVER))?.sync_all()?)
}
