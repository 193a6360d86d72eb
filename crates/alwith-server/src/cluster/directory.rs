//! What the buckets hold: where each space is, the roster of hosts, and the hosts' announcements.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::LEASE;
use super::buckets::{Bucket, Read};
use super::nats::Nats;
use super::roster::Roster;
use crate::store::{Key, Record};

const ROSTER: &str = "roster";
const SPACE: &str = "space.";

/// How many requests for entries are under way at once.
pub const AT_ONCE: usize = 32;

/// Where a space is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Empty once the space is deleted.
    pub name: String,
    /// `None` once the space is deleted. The entry stays, so that no older copy comes back to life.
    pub host: Option<String>,
    pub generation: u64,
    /// False from the moment that a host has won a new space until it is on that host's disk.
    pub made: bool,
}

impl Entry {
    pub fn of(record: &Record, host: &str) -> Self {
        Self { name: record.name.clone(), host: Some(host.into()), generation: record.generation, made: true }
    }

    /// Ends this generation and all before it.
    pub fn deleted(generation: u64) -> Self {
        Self { name: String::new(), host: None, generation, made: true }
    }

    /// Whether `host`'s copy is the one to serve. Of two copies of one generation, the one that is entered stays.
    pub fn allows(&self, copy: &Record, host: &str) -> bool {
        *self == Self::of(copy, host) || (copy.generation, true) > (self.generation, self.made)
    }
}

/// The roster as the directory has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Register {
    /// Tells this bucket from one that NATS has lost.
    pub birth: String,
    pub roster: Roster,
    /// The hosts that have entered all their spaces in this bucket.
    pub registered: BTreeSet<String>,
}

impl Register {
    /// The hosts whose spaces the directory may lack. While there is one, no space counts as new.
    pub fn awaited(&self) -> impl Iterator<Item = &str> {
        self.roster.members().filter(|host| !self.registered.contains(*host))
    }
}

/// What a host says of itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Announcement {
    pub spaces: usize,
    pub running: usize,
    pub room: usize,
    /// The hosts of the roster on its disk.
    pub knows: BTreeSet<String>,
    /// See [`super::roster::Standing::passed_over`].
    pub caught_up: u64,
}

pub struct Directory {
    spaces: Bucket,
    hosts: Bucket,
}

impl Directory {
    pub fn new(nats: &Nats) -> Self {
        Self {
            spaces: Bucket::new(nats, "alwith-spaces", Duration::ZERO),
            hosts: Bucket::new(nats, "alwith-hosts", LEASE),
        }
    }

    pub async fn make_buckets(&self, replicas: usize) -> Result<()> {
        self.spaces.make(replicas).await?;
        self.hosts.make(replicas).await
    }

    pub async fn entry(&self, key: Key) -> Result<Read<Entry>> {
        self.spaces.get(&format!("{SPACE}{key}")).await
    }

    /// Tells whether the entry was still at `revision`, and so is written.
    pub async fn swap_entry(&self, key: Key, revision: u64, entry: &Entry) -> Result<bool> {
        self.spaces.swap(&format!("{SPACE}{key}"), revision, entry).await
    }

    /// Those of deleted spaces too.
    pub async fn entries(&self) -> Result<Vec<Entry>> {
        let keys = self.spaces.keys().await?.into_iter().filter(|key| key.starts_with(SPACE));
        let reads = stream::iter(keys).map(|key| async move { self.spaces.get(&key).await }).buffer_unordered(AT_ONCE);
        reads.try_filter_map(|read| async { Ok(read.value) }).try_collect().await
    }

    /// `None` until a host has come to this bucket.
    pub async fn read_register(&self) -> Result<Option<Register>> {
        Ok(self.spaces.get(ROSTER).await?.value)
    }

    /// Gives the register as `change` has left it. That is called again if another has written meanwhile.
    pub async fn change_register(&self, mut change: impl FnMut(&mut Register)) -> Result<Register> {
        loop {
            let Read { value: before, revision } = self.spaces.get::<Register>(ROSTER).await?;
            let mut register = before.clone().unwrap_or_else(|| Register {
                birth: uuid::Uuid::new_v4().simple().to_string(),
                roster: Roster::default(),
                registered: BTreeSet::new(),
            });
            change(&mut register);
            if before.as_ref() == Some(&register) || self.spaces.swap(ROSTER, revision, &register).await? {
                return Ok(register);
            }
        }
    }

    pub async fn announce(&self, host: &str, announcement: &Announcement) -> Result<()> {
        self.hosts.put(host, announcement).await
    }

    /// `None` for a host that is away.
    pub async fn announcement(&self, host: &str) -> Result<Option<Announcement>> {
        Ok(self.hosts.get(host).await?.value)
    }
}
