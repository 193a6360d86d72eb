//! A stopped space as one file: a tar archive, compressed with zstd, of `space.json`, `home` and `state`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use alwith_runtime::embedding::{RESTORED, sanitize};
use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{HOME, Lock, RECORD, Record, STATE, Store, prepare, private_directory, read_record, tree};

/// Writes the archive, whole or not at all. Links are stored as links; sockets and pipes are left out.
pub fn export(store: &Store, lock: &Lock, file: &Path) -> Result<()> {
    let file = std::path::absolute(file)?;
    let partial = tempfile::NamedTempFile::new_in(file.parent().context("it is in no directory")?)?;
    let mut compressed = zstd::Encoder::new(partial, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressed.include_checksum(true)?;
    let mut archive = tar::Builder::new(compressed);
    archive.follow_symlinks(false);
    let space = store.space(lock.key);
    if crate::sandbox::other_user().is_none() {
        tree::make_readable(&space)?;
    }
    for entry in [RECORD, HOME, STATE].into_iter().flat_map(|name| WalkDir::new(space.join(name))) {
        let entry = entry?;
        let kind = entry.file_type();
        if kind.is_file() || kind.is_dir() || kind.is_symlink() {
            let name = entry.path().strip_prefix(&space)?;
            let added = archive.append_path_with_name(entry.path(), name);
            added.with_context(|| format!("cannot add {}", sanitize::line(&name.to_string_lossy())))?;
        }
    }
    let partial = archive.into_inner()?.finish()?;
    partial.as_file().sync_all()?;
    Ok(partial.persist(file).map(drop)?)
}

/// An archive that is unpacked and checked, and is no space yet. Dropping it removes it.
pub struct Unpacked<'a> {
    store: &'a Store,
    lock: &'a Lock,
    scratch: PathBuf,
    /// The record in the archive.
    pub record: Record,
}

/// Unpacks an archive beside the spaces. The tar library writes nothing outside the directory that it is given.
pub fn unpack<'a>(store: &'a Store, lock: &'a Lock, file: &Path) -> Result<Unpacked<'a>> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(file)?)?);
    let mut unpacked = Unpacked { store, lock, scratch: store.scratch(lock)?, record: Record::new("", 0) };
    let contents = unpacked.scratch.join("archive");
    private_directory(&contents)?;
    // The checksum follows the last entry.
    let read = archive.unpack(&contents).and_then(|()| io::copy(&mut archive.into_inner(), &mut io::sink()));
    read.context("it is damaged, cut short, or no archive of a space")?;
    let kind = |name: &str| contents.join(name).symlink_metadata().map(|entry| entry.file_type());
    let is_whole = kind(RECORD).is_ok_and(|kind| kind.is_file())
        && [HOME, STATE].into_iter().all(|name| kind(name).is_ok_and(|kind| kind.is_dir()));
    ensure!(is_whole, "it is no archive of a space: that has the file {RECORD}, and the folders {HOME} and {STATE}");
    unpacked.record = read_record(&contents)?;
    Ok(unpacked)
}

impl Unpacked<'_> {
    /// Makes it the space of `record`. One that was there is set aside, and this says where.
    pub fn install(self, record: &Record) -> Result<Option<PathBuf>> {
        let (contents, prepared) = (self.scratch.join("archive"), self.scratch.join("space"));
        private_directory(&prepared)?;
        // It takes the place of a link too, and never writes through one.
        let mut restored = tempfile::NamedTempFile::new_in(contents.join(STATE))?;
        writeln!(restored, "{}", uuid::Uuid::new_v4().simple())?;
        restored.persist(contents.join(STATE).join(RESTORED))?;
        for name in [HOME, STATE] {
            fs::rename(contents.join(name), prepared.join(name))?;
            if let Some(user) = crate::sandbox::other_user() {
                tree::give(&prepared.join(name), user)?;
            }
        }
        prepare(&prepared, record)?;
        rustix::fs::syncfs(File::open(&prepared)?)?;
        let place = self.store.space(self.lock.key);
        let replaced = place.try_exists()?.then(|| self.store.set_aside(self.lock)).transpose()?;
        fs::rename(prepared, place)?;
        Ok(replaced)
    }
}

impl Drop for Unpacked<'_> {
    fn drop(&mut self) {
        let _ = tree::remove(&self.scratch);
    }
}
