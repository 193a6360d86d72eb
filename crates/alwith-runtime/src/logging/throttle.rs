//! Keeps a client, or a failure that repeats, from filling the log. Each kind of line has an allowance of its own, so
//! a flood of one hides no other.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tracing::{Level, Metadata};

use crate::mutex::locked;

/// This many lines of one kind are let through in each period.
const ALLOWANCE: u64 = 20;
pub const PERIOD: Duration = Duration::from_secs(60);

/// Lines are of one kind if they come from one place in the code and have one `reason`, which is a fixed word.
type Key = (&'static str, Option<String>);

static SEEN: Mutex<BTreeMap<Key, (Kind, u64)>> = Mutex::new(BTreeMap::new());

/// A kind of line, by the first of its period.
pub struct Kind {
    pub level: Level,
    pub message: String,
    pub reason: Option<String>,
}

/// Counts a line, and tells whether to write it.
pub fn lets_through(metadata: &'static Metadata<'static>, message: &str, reason: Option<&str>) -> bool {
    let reason = reason.map(str::to_owned);
    let mut seen = locked(&SEEN);
    // An event's name is its file and line.
    let (_, count) = seen
        .entry((metadata.name(), reason.clone()))
        .or_insert_with(|| (Kind { level: *metadata.level(), message: message.to_owned(), reason }, 0));
    *count += 1;
    *count <= ALLOWANCE
}

/// Begins a new period, and gives how many lines of each kind were left out in the last.
pub fn reset() -> Vec<(Kind, u64)> {
    let seen = std::mem::take(&mut *locked(&SEEN));
    seen.into_values().filter(|(_, count)| *count > ALLOWANCE).map(|(kind, count)| (kind, count - ALLOWANCE)).collect()
}
