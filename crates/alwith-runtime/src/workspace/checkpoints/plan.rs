//! Works out what a folder is to be after a rewind, and what speaks against it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use alwith_api::{Reason, ResponseError};

use super::changes::{self, Together};
use super::entry::{Change, Entry, Kind, Name, in_words, parents, with_content};
use super::import::Import;
use super::objects::{self, Contents};
use super::store::Store;
use super::{Checkpoint, Step, restore};
use crate::workspace::Folder;

/// An error's data names this many files.
const MOST_PATHS: usize = 1000;

type Listing = BTreeMap<Name, Entry>;

/// The caller has locked `store` for writing, and has just taken `now`.
pub fn rewind(
    store: &Store,
    folder: &Folder,
    steps: &[Step],
    now: Checkpoint,
    force: bool,
) -> Result<Step, ResponseError> {
    let undone = changes::together(store, steps)?;
    let Some(last) = steps.last().filter(|_| !undone.paths.is_empty()) else {
        return Ok(Step { before: now.clone(), after: now });
    };
    let recorded = objects::listing(store, &now)?;
    let since = objects::difference(store, &last.after, &now)?;
    let mut plan = Plan { before: recorded.clone(), after: recorded.clone(), conflicts: BTreeSet::new() };
    let mut contents = Contents::open(store)?;
    for (name, change) in &undone.paths {
        let Some((hidden, kind)) = left_out(&recorded, name) else {
            plan.take_back(name, change, &undone);
            continue;
        };
        let was_hidden_by_the_steps =
            since.get(hidden).is_none_or(|it| it.old.as_ref().is_some_and(|old| old.kind.is_left_out()));
        if was_hidden_by_the_steps || !change.kinds().any(Kind::has_content) {
            continue;
        }
        // A rewind that restores a `.gitignore` can hide a file that it has restored, and must still be undoable.
        let new = with_content(change.new.as_ref());
        if kind == Kind::Ignored && restore::holds(Path::new(&folder.cwd), name, new, &mut contents).unwrap_or(false) {
            set(&mut plan.before, name, new);
            set(&mut plan.after, name, new);
            plan.take_back(name, change, &undone);
        } else {
            plan.conflicts.insert(name.clone());
        }
    }
    plan.clear_the_way(&undone);
    if !force && !plan.conflicts.is_empty() {
        return Err(files_changed(&plan.conflicts));
    }
    let write = |listing| write(store, &folder.conversation, (&now, &recorded), listing);
    Ok(Step { before: write(&plan.before)?, after: write(&plan.after)? })
}

struct Plan {
    before: Listing,
    /// What a forced rewind would leave.
    after: Listing,
    conflicts: BTreeSet<Name>,
}

impl Plan {
    fn take_back(&mut self, name: &Name, change: &Change, undone: &Together) {
        let (current, (old, new)) = (self.before.get(name), change.contents());
        if with_content(current) == old {
            // At most a folder differs, which is left as it is if somebody else has been at it.
            if current != change.new.as_ref() {
                return;
            }
        } else if with_content(current) != new || undone.interrupted.contains(name) {
            self.conflicts.insert(name.clone());
        }
        set(&mut self.after, name, change.old.as_ref());
    }

    /// Makes a tree of it again: nothing lies below a file, and everything in a folder.
    fn clear_the_way(&mut self, undone: &Together) {
        for name in undone.paths.keys().rev() {
            let wanted = self.after.get(name);
            if wanted == self.before.get(name) || wanted.is_some_and(|entry| entry.kind.is_folder()) {
                continue;
            }
            let inside = Vec::from_iter(below(&self.after, name).map(|(name, entry)| (name.clone(), entry.kind)));
            if inside.is_empty() {
                continue;
            }
            if wanted.is_some() {
                self.conflicts
                    .extend(inside.iter().filter(|(_, kind)| !kind.is_folder()).map(|(name, _)| name.clone()));
            }
            if wanted.is_none() || inside.iter().any(|(_, kind)| kind.is_left_out()) {
                set(&mut self.after, name, self.before.get(name));
            } else {
                for (name, _) in inside {
                    self.after.remove(&name);
                }
            }
        }
        for name in undone.paths.keys() {
            if self.after.get(name).is_some_and(|wanted| Some(wanted) != self.before.get(name)) {
                self.make_parents(name);
            }
        }
    }

    fn make_parents(&mut self, name: &[u8]) {
        for parent in parents(name) {
            match self.after.get(parent).map(|entry| entry.kind) {
                Some(Kind::Folder(_)) => continue,
                Some(kind) if kind.is_left_out() => return,
                Some(_) => drop(self.conflicts.insert(parent.to_vec())),
                None => {}
            }
            let former = self.before.get(parent).filter(|entry| entry.kind.is_folder()).cloned();
            self.after
                .insert(parent.to_vec(), former.unwrap_or(Entry { kind: Kind::Folder(0o755), blob: String::new() }));
        }
    }
}

fn set(listing: &mut Listing, name: &[u8], entry: Option<&Entry>) {
    match entry {
        Some(entry) => listing.insert(name.to_vec(), entry.clone()),
        None => listing.remove(name),
    };
}

fn below<'a>(listing: &'a Listing, name: &[u8]) -> impl Iterator<Item = (&'a Name, &'a Entry)> + use<'a> {
    // `0` is the byte after `/`.
    listing.range([name, b"/"].concat()..[name, b"0"].concat())
}

/// The path that keeps `name` from being recorded: itself, or one of its parents.
fn left_out<'a>(listing: &Listing, name: &'a [u8]) -> Option<(&'a [u8], Kind)> {
    let mut kinds = parents(name).chain([name]).filter_map(|path| Some((path, listing.get(path)?.kind)));
    kinds.find(|(_, kind)| kind.is_left_out())
}

/// Stores `wanted` as a checkpoint, by its differences from one that is stored.
fn write(
    store: &Store,
    conversation: &str,
    (base, stored): (&Checkpoint, &Listing),
    wanted: &Listing,
) -> Result<Checkpoint, ResponseError> {
    if wanted == stored {
        return Ok(base.clone());
    }
    let mut import = Import::begin(store, conversation, Some(base))?;
    for (name, entry) in stored.iter().filter(|(name, entry)| wanted.get(*name) != Some(entry)) {
        import.remove(name, entry.kind);
    }
    for (name, entry) in wanted.iter().filter(|(name, entry)| stored.get(*name) != Some(entry)) {
        import.add_stored(name, entry);
    }
    let checkpoint = import.finish()?;
    store.keep(conversation, &checkpoint)?;
    Ok(checkpoint)
}

fn files_changed(names: &BTreeSet<Name>) -> ResponseError {
    let message = format!(
        "something else has changed {}, so no file was restored; use force to restore them all the same",
        in_words(names.iter())
    );
    let mut error = ResponseError::refused(Reason::FilesChanged, message);
    if let Some(data) = &mut error.data {
        data["paths"] = names.iter().take(MOST_PATHS).map(|name| String::from_utf8_lossy(name)).collect();
    }
    error
}
