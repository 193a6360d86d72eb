//! The children of the step `spawn`, which are hard to end.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

/// Starts both, and gives their pids.
pub fn spawn() -> String {
    format!("{} {}", spawn_sleeper(true), spawn_sleeper(false))
}

/// Starts a child that holds the agent's stdout, and either leaves its session or ignores SIGTERM.
fn spawn_sleeper(leaves: bool) -> u32 {
    let mut command = Command::new("sleep");
    command.arg("600").stdin(Stdio::null());
    // SAFETY: both calls may be made between fork and exec.
    unsafe {
        command.pre_exec(move || {
            if leaves {
                libc::setsid();
            } else {
                libc::signal(libc::SIGTERM, libc::SIG_IGN);
            }
            Ok(())
        });
    }
    #[allow(clippy::zombie_processes)] // Left behind on purpose.
    command.spawn().unwrap().id()
}
