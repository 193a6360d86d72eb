//! Keeps all checkpoints together within half of `--max-history`, on a thread that lives only while it has work.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use alwith_api::ResponseError;

use super::pruning;
use super::store::{Store, Stores, files_in, unwritable};
use crate::config::limits::Limits;
use crate::mutex::locked;

/// Has the last total, so that a new runtime knows it without a scan.
const TOTAL: &str = "size";

/// The bytes that checkpoints take, as far as they count against the rest of the history.
#[derive(Clone, Default)]
pub struct DiskUse(Arc<AtomicU64>);

impl DiskUse {
    pub fn bytes(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct Retention {
    stores: Arc<Stores>,
    limit: u64,
    disk_use: DiskUse,
    /// The stores that have changed since they were measured; `None` while no thread sees to them.
    changed: Mutex<Option<HashSet<PathBuf>>>,
    /// Of every store, once one has changed.
    sizes: Mutex<Option<HashMap<PathBuf, u64>>>,
}

impl Retention {
    pub fn new(stores: Arc<Stores>, limits: &Limits) -> Self {
        let limit = limits.max_history as u64 / 2;
        let total = fs::read_to_string(stores.path.join(TOTAL)).ok().and_then(|text| text.trim().parse::<u64>().ok());
        let disk_use = DiskUse(Arc::new(total.unwrap_or_default().min(limit).into()));
        Self { stores, limit, disk_use, changed: Mutex::default(), sizes: Mutex::default() }
    }

    pub fn disk_use(&self) -> DiskUse {
        self.disk_use.clone()
    }

    pub fn forget(self: &Arc<Self>, conversation: &str) -> Result<(), ResponseError> {
        let mut outcome = Ok(());
        for store in self.stores.all().filter(|store| store.list_of(conversation).exists()) {
            outcome = outcome.and(pruning::forget(&store, conversation));
            self.note_write(&store);
        }
        outcome
    }

    pub fn note_write(self: &Arc<Self>, store: &Store) {
        let mut changed = locked(&self.changed);
        if changed.is_none() {
            let retention = self.clone();
            let work = move || crate::hub::guard(|| retention.work());
            *changed = std::thread::Builder::new().name("checkpoints".into()).spawn(work).ok().map(|_| HashSet::new());
        }
        if let Some(changed) = &mut *changed {
            changed.insert(store.path.clone());
        }
    }

    fn next_changed(&self) -> Option<HashSet<PathBuf>> {
        let mut changed = locked(&self.changed);
        changed.take_if(|changed| changed.is_empty());
        changed.as_mut().map(std::mem::take)
    }

    fn work(&self) {
        while let Some(changed) = self.next_changed() {
            let mut sizes = locked(&self.sizes);
            let sizes =
                sizes.get_or_insert_with(|| self.stores.all().map(|it| (it.path.clone(), size_of(&it))).collect());
            for store in changed.into_iter().map(|path| self.stores.at(path)) {
                pruning::join_packs(&store);
                sizes.insert(store.path.clone(), size_of(&store));
            }
            if sizes.values().sum::<u64>() > self.limit
                && let Err(error) = self.drop_oldest(sizes)
            {
                tracing::error!(cause = error.message, "cannot drop the oldest checkpoints");
            }
            sizes.retain(|_, size| *size > 0);
            let total = sizes.values().sum::<u64>().min(self.limit);
            if self.disk_use.0.swap(total, Ordering::Relaxed) != total {
                let _ = fs::write(self.stores.path.join(TOTAL), total.to_string());
            }
        }
    }

    /// What a checkpoint alone takes shows only when it is gone, so they go a fifth at a time. It goes a tenth further
    /// than the limit asks, so that it does not start again with the next turn.
    fn drop_oldest(&self, sizes: &mut HashMap<PathBuf, u64>) -> Result<(), ResponseError> {
        let (mut times, mut oldest) = (Vec::new(), Vec::new());
        for store in self.stores.all() {
            let kept = store.all_kept().map_err(unwritable)?;
            oldest.push((kept.iter().map(|it| it.at).min().unwrap_or_default(), store.path.clone()));
            times.extend(kept.iter().map(|it| it.at));
        }
        times.sort_unstable();
        oldest.sort_unstable();
        let mut total: u64 = sizes.values().sum();
        let mut dropped = 0;
        while dropped < times.len() {
            dropped += (times.len() - dropped).div_ceil(5);
            let time = times[dropped - 1];
            for (_, path) in oldest.iter().take_while(|(at, _)| *at <= time) {
                let store = self.stores.at(path.clone());
                // One damaged store must not keep the others from shrinking.
                if let Err(error) = pruning::drop_until(&store, time) {
                    tracing::warn!(cause = error.message, "cannot drop the oldest checkpoints of a folder");
                }
                let size = size_of(&store);
                total = total + size - sizes.insert(path.clone(), size).unwrap_or_default();
                if total <= self.limit - self.limit / 10 {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

fn size_of(store: &Store) -> u64 {
    let files = files_in(&store.path).into_iter().chain(files_in(&store.packs()));
    files.filter_map(|path| path.metadata().ok()).filter(|it| it.is_file()).map(|it| it.len()).sum()
}
