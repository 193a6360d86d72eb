//! The user's terminal without its echo and its line editing, so that each key can be passed on or kept secret.

use std::io::{self, Read};

use tokio::sync::mpsc;

use crate::login::terminal::take_text;

/// What is typed, as it comes. It is read on a thread of its own, which does not keep the process from ending.
pub fn typing() -> mpsc::Receiver<String> {
    let (sender, typed) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        let mut bytes = Vec::new();
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            bytes.extend(&buffer[..length]);
            if sender.blocking_send(take_text(&mut bytes)).is_err() {
                return;
            }
        }
    });
    typed
}

pub use platform::RawMode;

#[cfg(unix)]
mod platform {
    use std::io::stdin;

    use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

    /// Puts the terminal back when it is dropped.
    pub struct RawMode(Termios);

    impl RawMode {
        /// `None` unless stdin is a terminal.
        pub fn enter() -> Option<Self> {
            let former = tcgetattr(stdin()).ok()?;
            let mut raw = former.clone();
            raw.make_raw();
            tcsetattr(stdin(), OptionalActions::Now, &raw).ok()?;
            Some(Self(former))
        }
    }

    impl Drop for RawMode {
        fn drop(&mut self) {
            let _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io::stdin;
    use std::os::windows::io::{AsRawHandle, RawHandle};

    const ENABLE_VIRTUAL_TERMINAL_INPUT: u32 = 0x0200;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetConsoleMode(console: RawHandle, mode: *mut u32) -> i32;
        fn SetConsoleMode(console: RawHandle, mode: u32) -> i32;
    }

    /// Puts the console back when it is dropped.
    pub struct RawMode(u32);

    impl RawMode {
        /// `None` unless stdin is a console.
        pub fn enter() -> Option<Self> {
            let console = stdin().as_raw_handle();
            let mut former = 0;
            // SAFETY: both calls fail for a handle that is no console, and `former` outlives the first.
            let is_set = unsafe {
                GetConsoleMode(console, &mut former) != 0 && SetConsoleMode(console, ENABLE_VIRTUAL_TERMINAL_INPUT) != 0
            };
            is_set.then(|| Self(former))
        }
    }

    impl Drop for RawMode {
        fn drop(&mut self) {
            // SAFETY: as in `enter`.
            unsafe { SetConsoleMode(stdin().as_raw_handle(), self.0) };
        }
    }
}
