//! `cluster.json`: a host's name, and what it remembers of the cluster.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::FORMAT;
use super::roster::Roster;
use crate::store::{Store, versioned};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// It belongs to the directory, not to the machine.
    pub host: String,
    pub roster: Roster,
    /// See [`super::roster::Standing::passed_over`].
    pub caught_up: u64,
}

fn file(store: &Store) -> PathBuf {
    store.root.join("cluster.json")
}

/// Whether the directory has been a host's in a cluster.
pub fn is_member(store: &Store) -> bool {
    file(store).exists()
}

impl Identity {
    /// Makes one the first time.
    pub fn of(store: &Store) -> Result<Self> {
        if is_member(store) {
            return versioned::read(&file(store), FORMAT);
        }
        let machine = std::fs::read_to_string("/proc/sys/kernel/hostname")?;
        // It must be one word of a subject.
        let machine: String = machine.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '-').take(32).collect();
        let host = format!("{machine}-{:.8}", uuid::Uuid::new_v4().simple().to_string());
        let identity = Self { host: host.trim_start_matches('-').into(), roster: Roster::default(), caught_up: 0 };
        identity.save(store)?;
        Ok(identity)
    }

    pub fn save(&self, store: &Store) -> Result<()> {
        versioned::write(&file(store), self, FORMAT)
    }

    pub fn is_behind(&self) -> bool {
        self.roster.standing(&self.host).passed_over > self.caught_up
    }
}
