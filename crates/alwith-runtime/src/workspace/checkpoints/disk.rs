//! Single files of the user's folder, on each platform. Nothing here follows a symbolic link.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Read};
#[cfg(unix)]
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::entry::{Kind, parents};

#[cfg(unix)]
pub fn path_of(name: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into()
}

#[cfg(not(unix))]
pub fn path_of(name: &[u8]) -> PathBuf {
    String::from_utf8_lossy(name).replace('/', "\\").into()
}

pub fn kind_of(metadata: &Metadata) -> Kind {
    match metadata.file_type() {
        it if it.is_symlink() => Kind::Link,
        it if it.is_dir() => Kind::Folder(mode_of(metadata)),
        it if it.is_file() => Kind::File(mode_of(metadata)),
        _ => Kind::Excluded,
    }
}

#[cfg(unix)]
fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

#[cfg(not(unix))]
fn mode_of(metadata: &Metadata) -> u32 {
    match (metadata.is_dir(), metadata.permissions().readonly()) {
        (true, _) => 0o755,
        (false, true) => 0o444,
        (false, false) => 0o644,
    }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::symlink_metadata(path)?.permissions();
    #[cfg(unix)]
    permissions.set_mode(mode);
    #[cfg(not(unix))]
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

/// A number that changes whenever the file does, once the file [`has_settled`].
pub fn stamp_of(metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (metadata.len(), metadata.modified().ok(), changed_at(metadata), mode_of(metadata)).hash(&mut hasher);
    #[cfg(unix)]
    metadata.ino().hash(&mut hasher);
    hasher.finish()
}

/// Whether a write after `now` would give the file another time. File systems' clocks tick, some only every 2 s.
pub fn has_settled(metadata: &Metadata, now: SystemTime) -> bool {
    let changed = changed_at(metadata);
    let tick = Duration::from_millis(if changed.subsec_nanos().is_multiple_of(1_000_000) { 2100 } else { 30 });
    now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|now| changed + tick < now)
}

#[cfg(unix)]
fn changed_at(metadata: &Metadata) -> Duration {
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(not(unix))]
fn changed_at(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default()
}

/// A file's bytes. Past `most` of them it fails with [`ErrorKind::FileTooLarge`].
pub fn read_file(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut options = File::options();
    // What was a file a moment ago may be a link or a pipe by now.
    #[cfg(unix)]
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let file = options.read(true).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(ErrorKind::InvalidInput.into());
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(most) as usize);
    file.take(most.saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most { Err(ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// A file's bytes, or a link's target.
pub fn read_content(path: &Path, kind: Kind, most: u64) -> io::Result<Vec<u8>> {
    match kind {
        Kind::Link => Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes()),
        _ => read_file(path, most),
    }
}

pub fn make_link(target: &[u8], path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(path_of(target), path);
    #[cfg(windows)]
    match path.with_file_name(path_of(target)).is_dir() {
        true => std::os::windows::fs::symlink_dir(path_of(target), path),
        false => std::os::windows::fs::symlink_file(path_of(target), path),
    }
}

/// Gives `file` the owner of the one that it replaces, if this process may.
pub fn copy_owner(_from: &Metadata, _file: &File) {
    #[cfg(unix)]
    let _ = std::os::unix::fs::fchown(_file, Some(_from.uid()), Some(_from.gid()));
}

/// What is at a path.
pub enum Found {
    Nothing,
    /// One of its parents is a file or a link.
    Blocked,
    Something(Metadata),
}

pub fn look_at(root: &Path, name: &[u8]) -> io::Result<Found> {
    for part in parents(name).chain([name]) {
        match fs::symlink_metadata(root.join(path_of(part))) {
            Ok(metadata) if part.len() == name.len() => return Ok(Found::Something(metadata)),
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => return Ok(Found::Blocked),
            Err(error) if error.kind() == ErrorKind::NotFound => break,
            Err(error) => return Err(error),
        }
    }
    Ok(Found::Nothing)
}

/// Takes it as a success that there was nothing to remove.
pub fn or_absent(removal: io::Result<()>) -> io::Result<()> {
    removal.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
