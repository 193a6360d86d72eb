//! Whoever runs or changes a space holds its lock: a supervisor, the host that makes it, or an operator's command.
//!
//! It is one byte of a file that all spaces share, so a space that is deleted or not yet made has a lock too. It belongs
//! to the open file and not to a process, so the host can hand it to a supervisor.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::Key;

pub struct Lock {
    pub key: Key,
    pub file: File,
}

impl Lock {
    pub(super) fn try_take(root: &Path, key: Key) -> Result<Option<Self>> {
        match Self::set(root, key, libc::F_OFD_SETLK) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            taken => taken.map(Some).context("cannot lock the space"),
        }
    }

    pub(super) fn take(root: &Path, key: Key) -> Result<Self> {
        Self::set(root, key, libc::F_OFD_SETLKW).context("cannot lock the space")
    }

    fn set(root: &Path, key: Key, command: libc::c_int) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(root.join("locks"))?;
        let byte = libc::flock {
            l_type: libc::F_WRLCK as _,
            l_whence: libc::SEEK_SET as _,
            // 62 bits of the key, since an offset has a sign and the byte's end must fit too.
            l_start: (key.0 >> 66) as _,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and the call only reads `byte`.
        if unsafe { libc::fcntl(file.as_raw_fd(), command, &byte) } < 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { key, file })
    }
}
