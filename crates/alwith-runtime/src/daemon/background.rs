//! The daemon as `daemon start` leaves it: without a terminal, and with a bounded file for its stderr.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Options;
use crate::config::state_dir;

/// The file in the state directory that is the daemon's stderr.
pub const LOG: &str = "runtime.log";

/// A log that has passed this size replaces the one before it.
const LOG_BYTES: u64 = 8 * 1024 * 1024;
const LOG_CHECK: Duration = Duration::from_secs(2);

/// Runs the daemon, whose stderr is appended to `log`.
pub fn run(options: Options, log: PathBuf) -> Result<()> {
    #[cfg(unix)]
    rustix::process::setsid()?;
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(LOG_CHECK);
            let _ = rotate(&log);
        }
    });
    super::run(options)
}

/// Copies and empties the file, since modules write to it too and would follow it through a rename.
fn rotate(log: &Path) -> io::Result<()> {
    if fs::metadata(log)?.len() <= LOG_BYTES {
        return Ok(());
    }
    // No line of the daemon's own may fall between the two steps.
    let _stderr = io::stderr().lock();
    let mut earlier = state_dir::private_file().truncate(true).open(log.with_extension("log.1"))?;
    // On a full disk, the copy is what has to give way.
    let _ = io::copy(&mut File::open(log)?, &mut earlier);
    File::options().write(true).open(log)?.set_len(0)
}
