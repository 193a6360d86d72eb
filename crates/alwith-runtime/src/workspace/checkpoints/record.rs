//! Turns a scan into a checkpoint. Only what has changed since the store's last one is read and given to git.

use std::io::{self, ErrorKind};

use alwith_api::ResponseError;

use super::disk::Found;
use super::entry::Kind;
use super::import::Import;
use super::index::{Index, Known};
use super::store::{Store, unwritable};
use super::walk::{Bounds, Scan, Seen};
use super::{Checkpoint, disk};

pub fn record(store: &Store, conversation: &str, scan: &Scan, bounds: &Bounds) -> Result<Checkpoint, ResponseError> {
    let index = Index::load(store);
    let checkpoint = match record_after(index.as_ref(), store, conversation, scan, bounds) {
        // The last checkpoint may be damaged, which must not spoil all that follow.
        Err(_) if index.is_some_and(|index| !super::objects::is_whole(store, &index.checkpoint())) => {
            record_after(None, store, conversation, scan, bounds)
        }
        recorded => recorded,
    }?;
    store.keep(conversation, &checkpoint)?;
    Ok(checkpoint)
}

fn record_after(
    index: Option<&Index>,
    store: &Store,
    conversation: &str,
    scan: &Scan,
    bounds: &Bounds,
) -> Result<Checkpoint, ResponseError> {
    let last = index.map(Index::checkpoint);
    let mut outdated = index.map(Index::paths).unwrap_or_default();
    let (mut paths, mut changed) = (Vec::with_capacity(scan.paths.len()), Vec::new());
    for seen in &scan.paths {
        match outdated.remove_entry(&seen.name[..]) {
            Some((name, known)) if is_unchanged(seen, known) => paths.push((name, known)),
            former => {
                outdated.extend(former);
                changed.push(seen);
            }
        }
    }
    if let Some(last) = last.as_ref().filter(|_| changed.is_empty() && outdated.is_empty()) {
        return Ok(last.clone());
    }
    let mut import = Import::begin(store, conversation, last.as_ref())?;
    for (name, known) in outdated {
        import.remove(name, known.kind);
    }
    for seen in changed {
        if import.has_failed() {
            break;
        }
        if let Some((known, content)) = read(scan, seen, bounds) {
            import.add(&seen.name, known.kind, &content);
            paths.push((&seen.name, known));
        }
    }
    let checkpoint = import.finish()?;
    if paths.iter().any(|(_, known)| known.kind == Kind::Unreadable) {
        store.note_unreadable()?;
    }
    Index::save(store, &checkpoint, &paths).map_err(unwritable)?;
    Ok(checkpoint)
}

fn is_unchanged(seen: &Seen, known: Known) -> bool {
    // The walk cannot tell that a file is unreadable, and what makes it readable changes its stamp.
    let is_still_unreadable = known.kind == Kind::Unreadable && seen.kind.has_content();
    known.stamp == Some(seen.stamp) && (known.kind == seen.kind || is_still_unreadable)
}

/// What to store for a path, unless it has gone since the walk. A file that is left out has its stamp for content, so
/// that a change of it can be told.
fn read(scan: &Scan, seen: &Seen, bounds: &Bounds) -> Option<(Known, Vec<u8>)> {
    let stamp = seen.has_settled.then_some(seen.stamp);
    let left_out = |kind, stamp| Some((Known { kind, stamp }, seen.stamp.to_string().into_bytes()));
    match seen.kind {
        Kind::Oversized => left_out(seen.kind, stamp),
        kind if !kind.has_content() => Some((Known { kind, stamp }, Vec::new())),
        kind => match read_inside(scan, seen, bounds) {
            Ok(content) => Some((Known { kind, stamp }, content)),
            Err(error) => match error.kind() {
                ErrorKind::NotFound => None,
                ErrorKind::FileTooLarge => left_out(Kind::Oversized, None),
                ErrorKind::PermissionDenied => left_out(Kind::Unreadable, stamp),
                _ => left_out(Kind::Unreadable, None),
            },
        },
    }
}

/// Since the walk, a link may have taken the place of one of the file's parents.
fn read_inside(scan: &Scan, seen: &Seen, bounds: &Bounds) -> io::Result<Vec<u8>> {
    match disk::look_at(&scan.root, &seen.name)? {
        Found::Something(_) => {
            disk::read_content(&scan.root.join(disk::path_of(&seen.name)), seen.kind, bounds.file_bytes)
        }
        Found::Nothing | Found::Blocked => Err(ErrorKind::NotFound.into()),
    }
}
