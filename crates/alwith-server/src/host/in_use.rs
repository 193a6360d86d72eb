//! What the host keeps of a space while it runs or has a client. It goes with its last user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use alwith_api::AccessLevel;
use alwith_runtime::embedding::locked;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use crate::link::{Reason, Refusal};
use crate::store::Key;

type Table = Arc<Mutex<HashMap<Key, Weak<Space>>>>;

pub type Use = Arc<Space>;

pub struct Space {
    pub name: String,
    pub key: Key,
    /// The task that watches its supervisor. Whoever starts the space holds this meanwhile.
    pub watcher: tokio::sync::Mutex<Option<JoinHandle<()>>>,
    /// Held while the directory of a cluster is asked about the space.
    pub claiming: tokio::sync::Mutex<()>,
    places: Arc<Semaphore>,
    /// A watcher needs one of these too, so that a popular link cannot lock the owner out.
    places_to_watch: Arc<Semaphore>,
    table: Table,
}

pub struct InUse {
    table: Table,
    max_connections: usize,
}

impl InUse {
    pub fn new(max_connections: usize) -> Self {
        Self { table: Table::default(), max_connections: max_connections.min(Semaphore::MAX_PERMITS) }
    }

    pub fn get(&self, name: &str) -> Use {
        let key = Key::of(name);
        let mut table = locked(&self.table);
        table.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let space = Arc::new(Space {
                name: name.into(),
                key,
                watcher: Default::default(),
                claiming: Default::default(),
                places: Arc::new(Semaphore::new(self.max_connections)),
                places_to_watch: Arc::new(Semaphore::new(self.max_watchers())),
                table: self.table.clone(),
            });
            table.insert(key, Arc::downgrade(&space));
            space
        })
    }

    fn max_watchers(&self) -> usize {
        self.max_connections.div_ceil(2)
    }

    /// The runtime has `--max-connections` too, but a space could answer in its runtime's place.
    pub fn take_place(&self, space: &Space, level: AccessLevel) -> Result<Vec<OwnedSemaphorePermit>, Refusal> {
        let take = |places: &Arc<Semaphore>, most: usize, what: &str| {
            let refuse =
                |_| Reason::Limit.because(format!("the limit of {most} {what} is reached (--max-connections)"));
            places.clone().try_acquire_owned().map_err(refuse)
        };
        let mut taken = Vec::new();
        if level == AccessLevel::Watch {
            taken.push(take(&space.places_to_watch, self.max_watchers(), "watchers")?);
        }
        taken.push(take(&space.places, self.max_connections, "connections")?);
        Ok(taken)
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        let mut table = locked(&self.table);
        // A successor may have taken its place already.
        if table.get(&self.key).is_some_and(|entry| entry.strong_count() == 0) {
            table.remove(&self.key);
        }
    }
}
