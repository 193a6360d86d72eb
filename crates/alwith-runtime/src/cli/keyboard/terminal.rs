//! Lines from a terminal in its own line mode. Nothing is read unless one is awaited, so the editor can take turns with it.

use std::io::{self, IsTerminal, Stdin};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub struct Lines {
    /// It stays blocking, since the shell shares it.
    stdin: AsyncFd<Stdin>,
    unfinished: Vec<u8>,
}

impl Lines {
    /// `None` unless stdin is a terminal that can be waited for.
    pub fn open() -> Option<Self> {
        let stdin = Some(io::stdin()).filter(IsTerminal::is_terminal)?;
        // SAFETY: this program neither closes nor replaces its stdin.
        let stdin = unsafe { AsyncFd::register_with_interest(stdin, Interest::READABLE) }.ok()?;
        Some(Self { stdin, unfinished: Vec::new() })
    }

    /// The next line, or `None` for Ctrl-D. It is cancel safe.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.unfinished) {
                let line = Vec::from_iter(self.unfinished.drain(..=end));
                return Some(String::from_utf8_lossy(&line[..end]).into_owned());
            }
            if !has_input() {
                self.stdin.readable().await.ok()?.clear_ready();
                continue;
            }
            let mut buffer = [0; 4096];
            match rustix::io::read(io::stdin(), &mut buffer) {
                Err(rustix::io::Errno::INTR) => {}
                Ok(0) | Err(_) => return None,
                Ok(length) => self.unfinished.extend(&buffer[..length]),
            }
        }
    }

    pub fn discard(&mut self) {
        self.unfinished.clear();
    }
}

/// Whether a read would return at once.
fn has_input() -> bool {
    let stdin = io::stdin();
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}
