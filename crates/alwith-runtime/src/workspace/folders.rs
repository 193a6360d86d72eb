//! Lists folders, for a user to choose one.

use std::collections::BinaryHeap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use alwith_api::{Folder, FolderListing, Reason, ResponseError};

const MAX_FOLDERS: usize = 2000;

/// The folders in the absolute directory `path`, and its links to folders.
pub fn list(path: &str) -> Result<FolderListing, ResponseError> {
    let mut first = BinaryHeap::new();
    for entry in read(path)?.flatten() {
        let is_folder = entry.file_type().is_ok_and(|it| it.is_dir() || it.is_symlink() && entry.path().is_dir());
        if let (true, Ok(name)) = (is_folder, entry.file_name().into_string()) {
            first.push((name.to_lowercase(), name));
        }
        if first.len() > MAX_FOLDERS {
            first.pop();
        }
    }
    let path = plain(Path::new(path));
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let items = first.into_sorted_vec().into_iter().map(|(_, name)| Folder { path: text(&path.join(&name)), name });
    Ok(FolderListing {
        path: text(&path),
        parent: path.parent().map(text),
        repository: is_in_repository(&path),
        items: items.collect(),
    })
}

/// Opens a folder, or says why that cannot be done.
pub(super) fn read(path: &str) -> Result<fs::ReadDir, ResponseError> {
    fs::read_dir(path).map_err(|error| {
        let why = match error.kind() {
            _ if Path::new(path).metadata().is_ok_and(|found| !found.is_dir()) => "is a file, not a folder".into(),
            ErrorKind::NotFound | ErrorKind::NotADirectory => "does not exist".into(),
            _ => format!("cannot be read: {error}"),
        };
        ResponseError::refused(Reason::NoFile, format!("{path:.1000} {why}"))
    })
}

/// Needs no `git`, and runs nothing that the folder's configuration names.
pub(super) fn is_in_repository(path: &Path) -> bool {
    let is_top = |folder: &Path| folder.join(".git").is_file() || folder.join(".git/HEAD").exists();
    path.canonicalize().is_ok_and(|path| path.ancestors().any(is_top))
}

/// The same folder without `.` and `..`. Its links stay as the user wrote them, unless a `..` follows one.
pub(super) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component != Component::ParentDir {
            plain.push(component);
            continue;
        }
        if cfg!(unix) && plain.is_symlink() {
            plain = plain.canonicalize().unwrap_or(plain);
        }
        plain.pop();
    }
    plain
}
