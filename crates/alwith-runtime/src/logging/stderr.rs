//! Writes lines to stderr, and drops them while nobody reads it: a full pipe must not stop the runtime.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

static DROPPED: AtomicU64 = AtomicU64::new(0);
static IS_FULL: AtomicBool = AtomicBool::new(false);

/// Takes each line in one write.
pub struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut stderr = io::stderr().lock();
        // A reader that is only behind is waited for, and one that has let that wait pass is not.
        let has_room = has_room(!IS_FULL.load(Ordering::Relaxed));
        IS_FULL.store(!has_room, Ordering::Relaxed);
        if has_room {
            stderr.write_all(line)?;
        } else {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// How many lines were dropped since the last call; 0 while that could not be said either.
pub fn take_dropped() -> u64 {
    if DROPPED.load(Ordering::Relaxed) > 0 && has_room(false) { DROPPED.swap(0, Ordering::Relaxed) } else { 0 }
}

#[cfg(unix)]
fn has_room(waits: bool) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let patience = Timespec { tv_sec: 0, tv_nsec: if waits { 100_000_000 } else { 0 } };
    let stderr = io::stderr();
    poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&patience)).is_ok_and(|ready| ready > 0)
}

/// Windows has no such test for an inherited pipe, so there a write waits.
#[cfg(windows)]
fn has_room(_waits: bool) -> bool {
    true
}
