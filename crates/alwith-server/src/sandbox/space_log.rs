//! What a sandbox writes to stderr, in a file of bounded size. It stays out of the server's log, where it could pose
//! as the server's own lines.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncReadExt};

/// A log that has passed this size replaces the one before it.
const MAX_BYTES: u64 = 1024 * 1024;

pub struct SpaceLog(pub PathBuf);

impl SpaceLog {
    /// A full disk loses the lines, and stops nothing.
    pub fn append(&self, bytes: &[u8]) {
        let _ = self.try_append(bytes);
    }

    fn try_append(&self, bytes: &[u8]) -> io::Result<()> {
        if self.0.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            fs::rename(&self.0, self.0.with_extension("log.1"))?;
        }
        File::options().create(true).append(true).open(&self.0)?.write_all(bytes)
    }

    /// Appends all that `output` gives.
    pub async fn take(&self, mut output: impl AsyncRead + Unpin) {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut buffer).await {
            self.append(&buffer[..length]);
        }
    }
}
