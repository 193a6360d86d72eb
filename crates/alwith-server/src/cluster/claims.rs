//! A host's right to a space. It is won anew for each connection, by a compare-and-set write, since a read can be stale.

use super::Member;
use super::buckets::Read;
use super::directory::Entry;
use super::messages::{self, Request};
use super::roster::State;
use crate::link::{Reason, Refusal};
use crate::store::{Key, Record};

/// How often a write is tried that others keep overtaking.
const TRIES: usize = 10;

pub fn moved() -> Refusal {
    Reason::Moved.because("the space is on its way to another host; try again")
}

pub fn rebuilding(host: &str) -> Refusal {
    Reason::Directory.because(format!("the directory of spaces is being rebuilt, and waits for the host {host}"))
}

impl Member {
    /// Wins the right to serve a space, which is made if it is new, and gives its generation.
    pub(super) async fn claim(&self, name: &str) -> Result<u64, Refusal> {
        let space = self.host.use_space(name);
        let _claiming = space.claiming.lock().await;
        for _ in 0..TRIES {
            let copy = self.host.store.record(space.key).map_err(Refusal::storage)?;
            let read = self.directory.entry(space.key).await.map_err(Refusal::directory)?;
            match copy {
                None => self.make(name, read).await?,
                Some(copy) if read.value.as_ref().is_none_or(|entry| entry.allows(&copy, &self.name)) => {
                    if self.enter_copy(&copy, read).await.map_err(Refusal::directory)? {
                        return Ok(copy.generation);
                    }
                }
                Some(copy) => {
                    self.host.set_aside(&copy).await.map_err(Refusal::storage)?;
                    return Err(moved());
                }
            }
        }
        Err(moved())
    }

    /// Enters a space of this disk in the directory, or sets it aside if another copy counts. Tells whether it is here.
    pub(super) async fn register(&self, key: Key) -> anyhow::Result<bool> {
        for _ in 0..TRIES {
            // An unreadable record is logged. The directory keeps whatever it has of that space.
            let Ok(Some(copy)) = self.host.store.record(key).map_err(Refusal::storage) else { return Ok(false) };
            let (read, ours) = (self.directory.entry(key).await?, Entry::of(&copy, &self.name));
            if read.value.as_ref().is_some_and(|entry| !entry.allows(&copy, &self.name)) {
                return self.host.set_aside(&copy).await.map(|()| false);
            }
            if read.value.as_ref() == Some(&ours) || self.enter_copy(&copy, read).await? {
                return Ok(true);
            }
        }
        anyhow::bail!("the entry of a space keeps changing")
    }

    /// Writes this host's copy over what was read, and tells whether that was still there.
    async fn enter_copy(&self, copy: &Record, read: Read<Entry>) -> anyhow::Result<bool> {
        let is_entered = self.directory.swap_entry(copy.key(), read.revision, &Entry::of(copy, &self.name)).await?;
        // As after an import that was broken off before it reached the directory.
        let displaced = read.value.and_then(|entry| entry.host).filter(|host| is_entered && *host != self.name);
        if let Some(host) = displaced {
            let _ = messages::ask::<bool>(&self.nats, &host, &Request::Release { space: copy.name.clone() }).await;
        }
        Ok(is_entered)
    }

    /// Takes the next step with a space that is not on this disk: first its entry is written, and then it is made.
    async fn make(&self, name: &str, read: Read<Entry>) -> Result<(), Refusal> {
        let key = Key::of(name);
        let entry = read.value.unwrap_or(Entry::deleted(0));
        match &entry.host {
            None => {
                self.require_whole_directory().await?;
                if self.room() == 0 {
                    return Err(moved());
                }
                let won = Entry { made: false, ..Entry::of(&Record::new(name, entry.generation + 1), &self.name) };
                self.swap(key, read.revision, &won).await.map(drop)
            }
            Some(host) if *host != self.name => Err(moved()),
            Some(_) if entry.made => Err(Reason::Storage
                .because("the space is missing from its host's disk; an operator can import or delete it")),
            Some(_) => {
                // Again, since the entry may have gone into a new and empty bucket.
                self.require_whole_directory().await?;
                let made = self.host.make(name, entry.generation).await;
                // Another host can have it, unless this one is only waiting for an import.
                if made.as_ref().is_err_and(|refusal| refusal.reason != Reason::Busy)
                    && !self.host.store.space(key).exists()
                {
                    self.swap(key, read.revision, &Entry::deleted(entry.generation - 1)).await?;
                    return Err(moved());
                }
                made
            }
        }
    }

    /// How many new spaces it takes.
    pub(super) fn room(&self) -> usize {
        let is_open = self.identity().roster.standing(&self.name).state == State::Open;
        if is_open && self.is_serving() { self.host.room() } else { 0 }
    }

    async fn require_whole_directory(&self) -> Result<(), Refusal> {
        let register = self.directory.read_register().await.map_err(Refusal::directory)?;
        let mut register = register.ok_or_else(|| rebuilding(&self.name))?;
        register.roster.merge(&self.identity().roster);
        register.awaited().next().map_or(Ok(()), |host| Err(rebuilding(host)))
    }

    async fn swap(&self, key: Key, revision: u64, entry: &Entry) -> Result<bool, Refusal> {
        self.directory.swap_entry(key, revision, entry).await.map_err(Refusal::directory)
    }
}
