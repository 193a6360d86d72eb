//! Changes the folder from one checkpoint to another.
//!
//! A file is replaced or removed only while it is what the first checkpoint has. So nothing unrecorded is lost, and the
//! work can be repeated after a kill, or done backwards after a failure.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use alwith_api::{FileChange, Reason, ResponseError};

use super::disk::{self, Found};
use super::entry::{Change, Entry, Kind, Name, parents};
use super::objects::{Contents, Difference};
use super::store::Store;
use super::{Step, changes};
use crate::config::state_dir::private_file;
use crate::system::fault_injection;

pub fn restore(store: &Store, root: &Path, step: &Step) -> Result<Vec<FileChange>, ResponseError> {
    let together = changes::together(store, std::slice::from_ref(step))?;
    // What can fail in the store does so before any file is touched.
    let files = changes::describe(store, together.files())?;
    let mut work = Work {
        root,
        contents: Contents::open(store)?,
        temporary: format!(".alwith-rewind-{:.12}", step.after.0),
        untouched: BTreeSet::new(),
    };
    let mut failure = None;
    work.apply(&together.paths, |name, error| {
        failure = Some(format!("cannot restore {:?}: {error}", String::from_utf8_lossy(name)));
        false
    });
    let Some(failure) = failure else {
        let is_done = together.files().map(|(name, _)| !work.untouched.contains(name));
        return Ok(files.into_iter().zip(is_done).filter_map(|(file, is_done)| is_done.then_some(file)).collect());
    };
    let backwards = together.paths.into_iter().map(|(name, it)| (name, Change { old: it.new, new: it.old }));
    let mut outcome = "the files are as they were";
    work.contents = Contents::open(store)?;
    work.apply(&backwards.collect(), |_, _| {
        outcome = "some files may be restored and others not";
        true
    });
    Err(ResponseError::refused(Reason::GitFailed, format!("{failure}; {outcome}")))
}

/// Whether the folder has exactly this file or link at `name`, or nothing if `entry` is `None`.
pub fn holds(root: &Path, name: &[u8], entry: Option<&Entry>, contents: &mut Contents) -> io::Result<bool> {
    match (disk::look_at(root, name)?, entry) {
        (Found::Nothing, None) => Ok(true),
        (Found::Something(metadata), Some(entry)) if disk::kind_of(&metadata) == entry.kind => {
            let content = contents.read(entry)?;
            match disk::read_content(&root.join(disk::path_of(name)), entry.kind, content.len() as u64) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => Ok(false),
                found => Ok(found? == content),
            }
        }
        _ => Ok(false),
    }
}

struct Work<'a> {
    root: &'a Path,
    contents: Contents,
    /// The name under which a file is written. It is the same after a kill, so that what is left can be found.
    temporary: String,
    /// The files that somebody has changed since the rewind was planned.
    untouched: BTreeSet<Name>,
}

type Pass<'a> = fn(&mut Work<'a>, &Name, &Change) -> io::Result<()>;

impl<'a> Work<'a> {
    /// `goes_on` hears of each failure.
    fn apply(&mut self, changes: &Difference, mut goes_on: impl FnMut(&Name, io::Error) -> bool) {
        let downwards = Vec::from_iter(changes);
        let upwards = Vec::from_iter(changes.iter().rev());
        let passes: [(Pass<'a>, _); 4] = [
            (Self::prepare, &downwards),
            (Self::remove, &upwards),
            (Self::add, &downwards),
            (Self::set_mode, &upwards),
        ];
        for (pass, order) in passes {
            for (name, change) in order {
                if let Err(error) = pass(self, name, change)
                    && !goes_on(name, error)
                {
                    return;
                }
            }
        }
    }

    fn path(&self, name: &[u8]) -> PathBuf {
        self.root.join(disk::path_of(name))
    }

    fn folder_mode(&self, name: &[u8]) -> io::Result<Option<u32>> {
        let Found::Something(metadata) = disk::look_at(self.root, name)? else { return Ok(None) };
        Ok(if let Kind::Folder(mode) = disk::kind_of(&metadata) { Some(mode) } else { None })
    }

    /// Removes what a kill has left, and opens a folder that is about to change.
    fn prepare(&mut self, name: &Name, change: &Change) -> io::Result<()> {
        let temporary = self.path(name).with_file_name(&self.temporary);
        if !matches!(disk::look_at(self.root, name)?, Found::Blocked) && temporary.symlink_metadata().is_ok() {
            fs::remove_file(temporary)?;
        }
        match self.folder_mode(name)? {
            Some(mode) if mode & 0o700 != 0o700 && change.kinds().any(Kind::is_folder) => {
                disk::set_mode(&self.path(name), mode | 0o700)
            }
            _ => Ok(()),
        }
    }

    fn remove(&mut self, name: &Name, change: &Change) -> io::Result<()> {
        let Some(old) = &change.old else { return Ok(()) };
        if change.new.as_ref().is_some_and(|new| new.kind.is_folder() == old.kind.is_folder()) {
            return Ok(());
        }
        let Found::Something(metadata) = disk::look_at(self.root, name)? else { return Ok(()) };
        match (old.kind.is_folder(), metadata.is_dir()) {
            (true, true) => match fs::remove_dir(self.path(name)) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                removal => removal?,
            },
            (false, false) if holds(self.root, name, Some(old), &mut self.contents)? => {
                fs::remove_file(self.path(name))?
            }
            (false, false) => drop(self.untouched.insert(name.clone())),
            _ => {}
        }
        fault_injection::pass("restoring");
        Ok(())
    }

    fn add(&mut self, name: &Name, change: &Change) -> io::Result<()> {
        let Some(new) = &change.new else { return Ok(()) };
        if new.kind.is_folder() {
            if matches!(disk::look_at(self.root, name)?, Found::Nothing) {
                self.make_parents(name)?;
                fs::create_dir(self.path(name))?;
                disk::set_mode(&self.path(name), 0o700)?;
            }
        } else if holds(self.root, name, change.contents().0, &mut self.contents)? {
            self.make_parents(name)?;
            let temporary = self.path(name).with_file_name(&self.temporary);
            self.write(name, new, &temporary).inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        } else if !holds(self.root, name, Some(new), &mut self.contents)? {
            self.untouched.insert(name.clone());
        }
        fault_injection::pass("restoring");
        Ok(())
    }

    /// The caller has seen that no parent is a link.
    fn make_parents(&self, name: &[u8]) -> io::Result<()> {
        parents(name).last().map_or(Ok(()), |parent| fs::create_dir_all(self.path(parent)))
    }

    fn write(&mut self, name: &[u8], entry: &Entry, temporary: &Path) -> io::Result<()> {
        let content = self.contents.read(entry)?;
        if let Kind::File(mode) = entry.kind {
            let mut file = private_file().create_new(true).open(temporary)?;
            file.write_all(&content)?;
            if let Ok(replaced) = fs::symlink_metadata(self.path(name)) {
                disk::copy_owner(&replaced, &file);
            }
            disk::set_mode(temporary, mode)?;
        } else {
            disk::make_link(&content, temporary)?;
        }
        fault_injection::pass("restoring");
        fs::rename(temporary, self.path(name))
    }

    /// A folder gets its permissions last, since they may forbid writing in it. One that had to stay gets its own back.
    fn set_mode(&mut self, name: &Name, change: &Change) -> io::Result<()> {
        let wanted = change.kinds().filter(|kind| kind.is_folder()).last();
        match wanted {
            Some(Kind::Folder(mode)) if self.folder_mode(name)?.is_some_and(|found| found != mode) => {
                disk::set_mode(&self.path(name), mode)
            }
            _ => Ok(()),
        }
    }
}
