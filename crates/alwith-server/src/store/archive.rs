//! A stopped space as one file: a tar archive, compressed with zstd, of `space.json`, `home` and `state`.

use std::collections::hash_map::{Entry, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alwith_runtime::embedding::{RESTORED, sanitize};
use anyhow::{Context, Result, anyhow, ensure};
use rustix::fs::{CWD, RenameFlags};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::{
    HOME, Key, Lock, RECORD, Record, STATE, Store, open_to_owner, prepare, private_directory, read_record, tree,
};

/// An archive that is yet to be written. It gets its name only when it is whole.
pub struct Export {
    file: PathBuf,
    partial: NamedTempFile,
}

impl Export {
    /// Comes before the space is stopped, so that a mistyped name costs it no turn.
    pub fn begin(file: &Path) -> Result<Self> {
        let file = std::path::absolute(file)?;
        ensure!(file.symlink_metadata().ok().is_none_or(|there| there.is_file()), "it is there, and is no plain file");
        let (directory, name) = file.parent().zip(file.file_name()).context("it is no name of a file")?;
        let partial = tempfile::Builder::new().prefix(name).suffix(".partial").tempfile_in(directory)?;
        Ok(Self { file, partial })
    }

    /// Links are stored as links; sockets and pipes are left out. Nothing may run in the directory `space` meanwhile.
    pub fn write(self, space: &Path, _stopped: &Lock) -> Result<()> {
        let mut compressed = zstd::Encoder::new(self.partial, zstd::DEFAULT_COMPRESSION_LEVEL)?;
        compressed.include_checksum(true)?;
        let mut archive = tar::Builder::new(compressed);
        archive.follow_symlinks(false);
        if crate::sandbox::other_user().is_none() {
            tree::make_readable(space)?;
        }
        let mut first_names = HashMap::new();
        for entry in [RECORD, HOME, STATE].into_iter().flat_map(|name| WalkDir::new(space.join(name))) {
            let entry = entry.map_err(|error| {
                let cause = error.io_error().map(ToString::to_string).unwrap_or_default();
                anyhow!("cannot read {}: {cause}", shown(error.path().unwrap_or(space)))
            })?;
            let name = entry.path().strip_prefix(space)?;
            add(&mut archive, entry.path(), name, &mut first_names)
                .with_context(|| format!("cannot add {}", shown(name)))?;
        }
        let partial = archive.into_inner()?.finish()?;
        partial.as_file().sync_all()?;
        Ok(partial.persist(self.file).map(drop)?)
    }
}

/// `first_names` has the files with several names, by inode. The data of each is stored once.
fn add(
    archive: &mut tar::Builder<impl Write>,
    path: &Path,
    name: &Path,
    first_names: &mut HashMap<u64, PathBuf>,
) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_file() && metadata.nlink() > 1 {
        match first_names.entry(metadata.ino()) {
            Entry::Vacant(first) => drop(first.insert(name.into())),
            Entry::Occupied(first) => {
                let mut header = tar::Header::new_gnu();
                header.set_metadata(&metadata);
                header.set_entry_type(tar::EntryType::Link);
                header.set_size(0);
                return archive.append_link(&mut header, name, first.get());
            }
        }
    }
    if metadata.is_file() || metadata.is_dir() || metadata.is_symlink() {
        archive.append_path_with_name(path, name)?;
    }
    Ok(())
}

fn shown(path: &Path) -> String {
    format!("{:.300}", sanitize::line(&path.to_string_lossy()))
}

/// An archive that is unpacked and checked, and is no space yet. Dropping it removes it.
pub struct Unpacked<'a> {
    store: &'a Store,
    /// Keeps [`Store::clear_scratch`] away.
    _lock: Lock,
    scratch: PathBuf,
    /// The record in the archive.
    pub record: Record,
}

/// Unpacks an archive beside the spaces. The tar library writes nothing outside the directory that it is given.
pub fn unpack<'a>(store: &'a Store, file: &Path) -> Result<Unpacked<'a>> {
    let mut archive = tar::Archive::new(zstd::Decoder::new(File::open(file)?)?);
    let _lock = store.lock(Key::random())?;
    let mut unpacked = Unpacked { store, scratch: store.scratch(&_lock)?, _lock, record: Record::new("", 0) };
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
    pub fn install(self, record: &Record, lock: &Lock) -> Result<Option<PathBuf>> {
        let (contents, prepared) = (self.scratch.join("archive"), self.scratch.join("space"));
        private_directory(&prepared)?;
        [HOME, STATE].into_iter().try_for_each(|name| open_to_owner(&contents.join(name)))?;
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
        let place = self.store.space(lock.key);
        if !place.try_exists()? {
            fs::rename(prepared, place)?;
            return Ok(None);
        }
        // There is no moment without a space, in which a kill would leave its user an empty one.
        let aside = self.store.place_aside(lock)?;
        fs::rename(prepared, &aside)?;
        rustix::fs::renameat_with(CWD, &aside, CWD, place, RenameFlags::EXCHANGE)?;
        Ok(Some(aside))
    }
}

impl Drop for Unpacked<'_> {
    fn drop(&mut self) {
        let _ = tree::remove(&self.scratch);
    }
}
