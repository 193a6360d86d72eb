//! The hosts that a cluster has, also those that are away. Every host keeps a copy on its disk, and every gateway one
//! in memory. So after NATS has lost its data, the others still know whose spaces are missing from the directory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::clock::now;

/// Copies are merged in any order, with the same outcome.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster(pub BTreeMap<String, Standing>);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Standing {
    pub state: State,
    /// Of two states, the one that was set later holds.
    pub set_at: u64,
    /// When one of its spaces may last have moved without its knowing. It serves nobody until it has *caught up* with
    /// that: has compared its disk with a whole directory.
    pub passed_over: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Open,
    /// It takes no new spaces.
    Closed,
    /// An operator has said that it will not come back, so nobody waits for it.
    Forgotten,
}

/// Rises even where clocks disagree.
fn after(stamp: u64) -> u64 {
    (now().as_millis() as u64).max(stamp + 1)
}

impl Roster {
    pub fn merge(&mut self, other: &Self) {
        for (host, theirs) in &other.0 {
            let ours = self.0.entry(host.clone()).or_insert(*theirs);
            if (theirs.set_at, theirs.state) > (ours.set_at, ours.state) {
                ours.set_at = theirs.set_at;
                ours.state = theirs.state;
            }
            ours.passed_over = ours.passed_over.max(theirs.passed_over);
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(_, standing)| standing.state != State::Forgotten).map(|(host, _)| host.as_str())
    }

    pub fn standing(&self, host: &str) -> Standing {
        self.0.get(host).copied().unwrap_or_default()
    }

    pub fn set(&mut self, host: &str, state: State) {
        let standing = self.0.entry(host.into()).or_default();
        standing.state = state;
        standing.set_at = after(standing.set_at);
    }

    pub fn pass_over(&mut self, host: &str) {
        let standing = self.0.entry(host.into()).or_default();
        standing.passed_over = after(standing.passed_over);
    }
}
