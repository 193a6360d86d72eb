//! Notices a rush: thousands of frames a second that still arrive one by one. Waking, committing and writing for each
//! would cost several times what the frames do, so during a rush the thread naps before it waits, and the frames of
//! that nap share a commit. Slower streams, floods and requests are never delayed.

use std::cell::Cell;
use std::time::{Duration, Instant};

const NAP: Duration = Duration::from_micros(500);

/// Frames that come closer together than this, for this many commits in a row, are a rush.
const SPACING: Duration = Duration::from_micros(250);
const STREAK: u32 = 8;

/// A commit of this size has spread its cost already.
const WORTHWHILE: usize = 16 * 1024;

thread_local! {
    static NAP_DUE: Cell<bool> = const { Cell::new(false) };
}

/// The recent commits.
pub(super) struct Rush {
    last_commit: Instant,
    streak: u32,
}

impl Rush {
    pub(super) fn new() -> Self {
        Self { last_commit: Instant::now(), streak: 0 }
    }

    /// Notes a commit of `entries`; `plain` if it held frames and nothing that anybody waits for.
    pub(super) fn committed(&mut self, entries: u64, bytes: usize, plain: bool) {
        let now = Instant::now();
        let since = now - std::mem::replace(&mut self.last_commit, now);
        let hurried = plain && bytes < WORTHWHILE && since < SPACING * entries as u32;
        self.streak = if hurried { self.streak.saturating_add(1) } else { 0 };
        NAP_DUE.set(self.streak >= STREAK);
    }
}

/// For the hub's thread to call when it has run out of work.
pub fn before_waiting() {
    if NAP_DUE.take() {
        std::thread::sleep(NAP);
    }
}
