//! The names of the files in the folders that are being searched. Each such folder has a thread, which reads it when
//! asked, and ends with all that it holds when nobody has searched for a while.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alwith_api::{Reason, ResponseError};
use ignore::{DirEntry, WalkBuilder};

use super::folders;
use crate::mutex::locked;

/// One pass through a folder ends at any of these.
const MAX_FILES: usize = 200_000;
const MAX_BYTES: usize = 16 << 20;
const MAX_TIME: Duration = Duration::from_secs(2);

/// A folder that is past those gets a second pass to this depth, so that one deep branch does not hide its top.
const TOP_DEPTH: usize = 3;

const MAX_FOLDERS: usize = 8;

/// A folder that is read within this time is read for each search.
const QUICK: Duration = Duration::from_millis(15);

/// A search in a larger one uses the last listing, and has it renewed for the next if it is this old.
const RENEW_AFTER: Duration = Duration::from_millis(500);

/// A listing of this age is not used any more.
const KEEP_FOR: Duration = Duration::from_secs(20);

/// How long a search waits for a disk that does not answer.
const DISK_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Listing {
    /// With `/` between their parts; those nearest to the top first.
    pub paths: Vec<Box<str>>,
    pub is_complete: bool,
    ended: Instant,
    took: Duration,
}

#[derive(Default)]
pub struct Listings {
    folders: Mutex<HashMap<PathBuf, Searched>>,
}

/// The last listing of a folder, while its thread keeps that.
type Last = Arc<Mutex<Option<Arc<Listing>>>>;

struct Searched {
    /// Each asks for a new listing, and may want to be given it.
    requests: Sender<Option<Sender<Arc<Listing>>>>,
    last: Last,
    used: Instant,
}

impl Listings {
    /// The files under `root`, less those under `left_out`. Both paths are canonical.
    pub fn of(&self, root: &Path, left_out: &Path) -> Result<Arc<Listing>, ResponseError> {
        let failed = |why: &str| ResponseError::refused(Reason::NoFile, format!("{} {why}", root.display()));
        let (sender, listing) = mpsc::channel();
        let mut folders = locked(&self.folders);
        if let Some(searched) = folders.get_mut(root) {
            searched.used = Instant::now();
            if let Some(last) = locked(&searched.last).clone().filter(|last| last.took > QUICK) {
                // Reading takes at most a third of a core, however fast somebody types.
                if last.ended.elapsed() > RENEW_AFTER.max(last.took * 2) {
                    let _ = searched.requests.send(None);
                }
                return Ok(last);
            }
        }
        if folders.get(root).is_none_or(|searched| searched.requests.send(Some(sender.clone())).is_err()) {
            let searched = Searched::begin(root, left_out, sender);
            folders.insert(root.into(), searched.map_err(|error| failed(&format!("cannot be read: {error}")))?);
        }
        if folders.len() > MAX_FOLDERS {
            let oldest = folders.values().map(|searched| searched.used).min();
            folders.retain(|_, searched| Some(searched.used) != oldest);
        }
        drop(folders);
        listing.recv_timeout(DISK_TIMEOUT).map_err(|_| failed("cannot be read: its disk does not answer"))
    }
}

impl Searched {
    fn begin(root: &Path, left_out: &Path, first: Sender<Arc<Listing>>) -> std::io::Result<Self> {
        let (requests, incoming) = mpsc::channel();
        let _ = requests.send(Some(first));
        let searched = Self { requests, last: Last::default(), used: Instant::now() };
        let (root, left_out, last) = (root.to_owned(), left_out.to_owned(), searched.last.clone());
        std::thread::Builder::new().name("finder".into()).spawn(move || {
            serve(&root, &left_out, &incoming, &last);
            crate::system::memory::give_back();
        })?;
        Ok(searched)
    }
}

fn serve(root: &Path, left_out: &Path, requests: &Receiver<Option<Sender<Arc<Listing>>>>, last: &Last) {
    let mut next = requests.recv().map_err(RecvTimeoutError::from);
    while let Ok(request) = next {
        let mut waiting = Vec::from_iter(request.into_iter().chain(requests.try_iter().flatten()));
        let listing = Arc::new(Listing::read(root, left_out));
        *locked(last) = Some(listing.clone());
        if listing.took > QUICK {
            waiting.extend(requests.try_iter().flatten());
        }
        for waiter in waiting {
            let _ = waiter.send(listing.clone());
        }
        drop(listing);
        next = requests.recv_timeout(KEEP_FOR);
        if next.is_err() {
            *locked(last) = None;
            // For a search that came at this very moment.
            next = requests.recv_timeout(RENEW_AFTER);
        }
    }
}

impl Listing {
    fn read(root: &Path, left_out: &Path) -> Self {
        let began = Instant::now();
        let mut paths = Vec::new();
        let is_complete = walk(root, left_out, None, &mut paths);
        if !is_complete {
            walk(root, left_out, Some(TOP_DEPTH), &mut paths);
        }
        paths.sort_unstable();
        paths.dedup();
        paths.sort_by_cached_key(|path| path.matches('/').count());
        Self { paths, is_complete, ended: Instant::now(), took: began.elapsed() }
    }
}

/// Adds the files to `paths`, and tells whether it came to the end.
fn walk(root: &Path, left_out: &Path, depth: Option<usize>, paths: &mut Vec<Box<str>>) -> bool {
    let (began, left_out) = (Instant::now(), left_out.to_owned());
    // A repository's rules begin at its top, and those of any other folder in that folder.
    let is_in_repository = folders::is_in_repository(root);
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).ignore(false).require_git(is_in_repository).parents(is_in_repository).max_depth(depth);
    walk.current_dir(root).filter_entry(move |entry| entry.file_name() != ".git" && entry.path() != left_out);
    let (mut files, mut bytes) = (0, 0);
    for entry in walk.build().flatten() {
        if files >= MAX_FILES || bytes >= MAX_BYTES || began.elapsed() > MAX_TIME {
            return false;
        }
        let path = entry.path().strip_prefix(root).ok().and_then(Path::to_str);
        if let Some(path) = path.filter(|_| is_file_within(&entry, root)) {
            files += 1;
            bytes += path.len();
            paths.push(if cfg!(windows) { path.replace('\\', "/").into() } else { path.into() });
        }
    }
    true
}

fn is_file_within(entry: &DirEntry, root: &Path) -> bool {
    match entry.file_type() {
        Some(kind) if kind.is_symlink() => {
            entry.path().canonicalize().is_ok_and(|it| it.starts_with(root) && it.is_file())
        }
        kind => kind.is_some_and(|kind| kind.is_file()),
    }
}
