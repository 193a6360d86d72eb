//! What several steps have changed together.

use std::collections::{BTreeMap, BTreeSet};

use alwith_api::{FileChange, FileStatus, ResponseError};

use super::entry::{Change, Kind, Name, in_words, parents, with_content};
use super::objects::{self, Difference};
use super::{Step, store::Store};

#[derive(Default)]
pub struct Together {
    /// Each path from before the first step that changed it to after the last, which may be the same.
    pub paths: BTreeMap<Name, Change>,
    /// The files that something else has changed between two of the steps that did.
    pub interrupted: BTreeSet<Name>,
    /// The paths that have changed in a way that is not recorded.
    oversized: BTreeSet<Name>,
    pub unreadable: BTreeSet<Name>,
}

pub fn together(store: &Store, steps: &[Step]) -> Result<Together, ResponseError> {
    let mut together = Together::default();
    objects::each_difference(store, steps, |difference| together.add(&difference))?;
    Ok(together)
}

impl Together {
    fn add(&mut self, step: &Difference) {
        // A path that is recorded at one end only has what hid it at the other in the same difference.
        let is_left_out = |name: &[u8]| step.get(name).is_some_and(|change| change.kinds().any(Kind::is_left_out));
        for (name, change) in step {
            if change.kinds().any(|kind| kind == Kind::Oversized) {
                self.oversized.insert(name.clone());
            } else if change.kinds().any(|kind| kind == Kind::Unreadable) {
                self.unreadable.insert(name.clone());
            }
            if is_left_out(name) || parents(name).any(is_left_out) {
                continue;
            }
            let Some(so_far) = self.paths.get_mut(name) else {
                self.paths.insert(name.clone(), change.clone());
                continue;
            };
            if with_content(so_far.new.as_ref()) != with_content(change.old.as_ref()) {
                self.interrupted.insert(name.clone());
            }
            so_far.new = change.new.clone();
        }
    }

    /// The files and links that differ in the end.
    pub fn files(&self) -> impl Iterator<Item = (&Name, &Change)> {
        self.paths.iter().filter(|(_, change)| change.contents().0 != change.contents().1)
    }

    pub fn note(&self, dropped_steps: usize) -> Option<String> {
        let mut sentences = Vec::new();
        if !self.oversized.is_empty() {
            let names = in_words(self.oversized.iter());
            sentences.push(format!("Changes to files larger than --max-checkpoint-file-size are left out: {names}."));
        }
        if !self.unreadable.is_empty() {
            let names = in_words(self.unreadable.iter());
            sentences.push(format!("Changes to what the runtime cannot read are left out: {names}."));
        }
        if dropped_steps > 0 {
            let turns = if dropped_steps == 1 { "one turn".into() } else { format!("{dropped_steps} turns") };
            sentences
                .push(format!("The changes of {turns} are left out, since --max-history has dropped the checkpoints."));
        }
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}

/// Counts the lines that these files have gained and lost.
pub fn describe<'a>(
    store: &Store,
    changes: impl Iterator<Item = (&'a Name, &'a Change)>,
) -> Result<Vec<FileChange>, ResponseError> {
    let (mut files, mut pairs) = (Vec::new(), Vec::new());
    for (name, change) in changes {
        let status = match change.contents() {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Deleted,
            _ => FileStatus::Modified,
        };
        files.push(FileChange { path: String::from_utf8_lossy(name).into(), status, added: Some(0), removed: Some(0) });
        pairs.push(change.contents());
    }
    if files.is_empty() {
        return Ok(files);
    }
    for line in String::from_utf8_lossy(&objects::compare(store, &pairs, "--numstat")?).lines() {
        if let [added, removed, number] = Vec::from_iter(line.split('\t'))[..]
            && let Some(file) = number.parse().ok().and_then(|number: usize| files.get_mut(number))
        {
            file.added = added.parse().ok();
            file.removed = removed.parse().ok();
        }
    }
    Ok(files)
}
