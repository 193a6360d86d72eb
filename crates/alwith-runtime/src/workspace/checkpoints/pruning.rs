//! Takes what no conversation keeps out of a store, and keeps its packs few.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use alwith_api::ResponseError;

use super::import::EMPTY_TREE;
use super::index::Index;
use super::store::{Store, files_in, has_imported, read_list, unwritable};
use super::{Checkpoint, disk};
use crate::mutex::locked;
use crate::workspace::git;

/// Each pack makes every git process a little slower.
const MOST_PACKS: usize = 32;

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Removes what a git that failed or was killed has left. The caller has locked `store` for writing.
pub fn remove_leftovers(store: &Store) {
    let packing = store.packing.try_lock();
    let in_packs = files_in(&store.packs())
        .into_iter()
        .filter(|path| name_of(path).ends_with(".keep") || (packing.is_ok() && !name_of(path).starts_with("pack-")));
    let reports = files_in(&store.path).into_iter().filter(|path| name_of(path).starts_with("fast_import_crash"));
    for path in in_packs.chain(reports) {
        let _ = fs::remove_file(path);
    }
}

/// Joins the small packs, if there are many. Nobody waits for it.
pub fn join_packs(store: &Store) {
    if files_in(&store.packs()).iter().filter(|path| name_of(path).ends_with(".pack")).count() > MOST_PACKS {
        let _packing = locked(&store.packing);
        if let Err(error) = git::run(store.git().args(["repack", "-d", "-n", "-q", "--geometric=2"]), b"") {
            tracing::debug!(cause = error.message, "cannot join the packs of checkpoints");
        }
    }
}

/// The conversation's list goes last, so that this can be repeated after a kill.
pub fn forget(store: &Store, conversation: &str) -> Result<(), ResponseError> {
    let _packing = locked(&store.packing);
    let list = store.list_of(conversation);
    let (own, has_imported) = (read_list(&list).map_err(unwritable)?, has_imported(&list));
    if has_imported {
        // It takes no room, so a full disk allows it.
        fs::write(&list, "").map_err(unwritable)?;
    }
    let others = kept_except(store, Some(&list))?;
    if own.is_empty() || has_imported || own.iter().any(|kept| !others.contains(&kept.checkpoint)) {
        prune(store, Some(&list))?;
    }
    disk::or_absent(fs::remove_file(&list)).map_err(unwritable)
}

/// Drops the checkpoints that were last taken at `time` or before.
pub fn drop_until(store: &Store, time: u64) -> Result<(), ResponseError> {
    let _packing = locked(&store.packing);
    let writing = store.lock_for_writing();
    for list in store.lists() {
        let mut kept = read_list(&list).map_err(unwritable)?;
        if kept.iter().any(|kept| kept.at <= time) {
            kept.retain(|kept| kept.at > time);
            store.rewrite_list(&list, &kept).map_err(unwritable)?;
        }
    }
    drop(writing);
    prune(store, None)
}

fn kept_except(store: &Store, except: Option<&Path>) -> Result<HashSet<Checkpoint>, ResponseError> {
    let mut kept = HashSet::new();
    for list in store.lists().iter().filter(|list| Some(list.as_path()) != except) {
        kept.extend(read_list(list).map_err(unwritable)?.into_iter().map(|it| it.checkpoint));
    }
    Ok(kept)
}

/// Copies what is kept into a new pack, and removes all else. Turns go on meanwhile, and wait only while what they have
/// added is copied too. The caller holds the lock for packing.
fn prune(store: &Store, except: Option<&Path>) -> Result<(), ResponseError> {
    let early = kept_except(store, except)?;
    let mut packs = Vec::from_iter(pack(store, early.iter(), None)?);
    let _removing = store.lock_for_removing();
    let kept = kept_except(store, except)?;
    if Index::load(store).is_none_or(|index| !kept.contains(&index.checkpoint())) {
        Index::remove(store).map_err(unwritable)?;
    }
    if kept.is_empty() {
        let removal = disk::or_absent(fs::remove_dir_all(store.path.join("objects")));
        return removal.and_then(|()| disk::or_absent(fs::remove_dir_all(&store.path))).map_err(unwritable);
    }
    packs.extend(pack(store, kept.difference(&early), packs.first())?);
    let mut unwanted = files_in(&store.packs());
    unwanted.retain(|path| !packs.iter().any(|pack| name_of(path).starts_with(pack)));
    for path in unwanted {
        disk::or_absent(fs::remove_file(path)).map_err(unwritable)?;
    }
    for scratch in files_in(&store.path).into_iter().filter(|path| name_of(path).starts_with("tmp_")) {
        let _ = fs::remove_dir_all(scratch);
    }
    Ok(())
}

/// Makes a pack of all that `checkpoints` hold and the pack `beside` lacks, and gives its name.
fn pack<'a>(
    store: &Store,
    checkpoints: impl Iterator<Item = &'a Checkpoint>,
    beside: Option<&String>,
) -> Result<Option<String>, ResponseError> {
    let trees = String::from_iter(checkpoints.filter(|it| it.0 != EMPTY_TREE).map(|it| format!("{}\n", it.0)));
    if trees.is_empty() {
        return Ok(None);
    }
    let mut command = store.git();
    command.args(["pack-objects", "--revs", "-q"]).args(beside.map(|pack| format!("--keep-pack={pack}.pack")));
    let id = git::run(command.arg("objects/pack/pack"), trees.as_bytes())?;
    Ok(Some(format!("pack-{}", String::from_utf8_lossy(&id).trim())))
}
