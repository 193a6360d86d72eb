//! Keeps hold of everything that an agent starts, and ends it.

use std::time::Duration;

pub use platform::Tree;

use super::state::{SharedState, State};
use crate::system::processes::{self, Force};

/// How long a stopped agent has to leave by itself, once its stdin is closed, unless the runtime gives it more.
const AFTER_EOF: Duration = Duration::from_millis(400);

/// How long a stopped agent's tree has between SIGTERM and SIGKILL.
const AFTER_STOP: Duration = Duration::from_millis(1000);

/// The same for what a dead agent left behind, which holds up the report of its exit.
const AFTER_DEATH: Duration = Duration::from_millis(200);

/// A process in uninterruptible sleep cannot be killed; after this many rounds the keeper reports the exit anyway.
const KILL_ROUNDS: usize = 100;

const ROUND: Duration = Duration::from_millis(50);

impl Tree {
    /// Ends the agent and all that it started: politely first, then by force.
    pub fn end(&self, shared: &SharedState) {
        let grace = if shared.read(|state| state.status.is_some()) { AFTER_DEATH } else { AFTER_STOP };
        shared.wait_at_most(shared.read(|state| state.grace.max(AFTER_EOF)), |state| state.status.is_some());
        // Only a subreaper knows, from having no children, that it has no descendants.
        let gone = |state: &State| cfg!(target_os = "linux") && state.childless;
        if shared.wait_at_most(Duration::from_millis(5), gone) {
            return;
        }
        if processes::signal(&self.members(), Force::Ask) && shared.wait_at_most(grace, gone) {
            return;
        }
        for _ in 0..KILL_ROUNDS {
            let found = processes::signal(&self.members(), Force::Kill);
            if shared.wait_at_most(ROUND, |state| gone(state) || (!found && state.status.is_some())) {
                return;
            }
        }
    }
}

#[cfg(unix)]
mod platform {
    use std::io;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};

    use rustix::io::Errno;
    use rustix::process::WaitOptions;

    use super::super::protocol::Status;
    use super::{SharedState, processes};

    /// The processes below this keeper.
    pub struct Tree {
        tag: String,
    }

    impl Tree {
        /// Leaves the runtime's terminal session, and adopts the agent's orphans where the system can.
        pub fn new(tag: &str) -> io::Result<Self> {
            rustix::process::setsid()?;
            #[cfg(target_os = "linux")]
            {
                rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
                rustix::thread::set_name(c"alwith-keeper")?;
            }
            Ok(Self { tag: tag.to_owned() })
        }

        /// Starts the agent in a group of its own, so that its `kill 0` misses the keeper.
        pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
            command.process_group(0).spawn()
        }

        /// Reaps the agent and every adopted orphan, until there is none.
        pub fn reap(agent: Child, shared: &SharedState) {
            loop {
                match rustix::process::wait(WaitOptions::empty()) {
                    Ok(Some((pid, status))) if pid.as_raw_pid() as u32 == agent.id() => {
                        let name = |number| {
                            signal_hook::low_level::signal_name(number).map_or(format!("SIG{number}"), Into::into)
                        };
                        let status =
                            Status { code: status.exit_status(), signal: status.terminating_signal().map(name) };
                        shared.update(|state| {
                            state.status.get_or_insert(status);
                        });
                    }
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(_) => return shared.update(|state| state.childless = true),
                }
            }
        }

        pub(super) fn members(&self) -> Vec<u32> {
            let tag = (!cfg!(target_os = "linux")).then_some(self.tag.as_str());
            processes::below(Some(std::process::id()), tag)
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::io;
    use std::process::{Child, Command};

    use super::super::protocol::Status;
    use super::{SharedState, processes};
    use crate::system::windows::job;

    /// The processes in this keeper's job.
    pub struct Tree(());

    impl Tree {
        /// Puts the keeper in a new job, which its descendants inherit.
        pub fn new(_tag: &str) -> io::Result<Self> {
            job::enter().map(Self)
        }

        /// Starts the agent without a console window. The standard library runs a `.cmd` shim through `cmd.exe`.
        pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
            processes::detach(command).spawn()
        }

        /// Waits for the agent.
        pub fn reap(mut agent: Child, shared: &SharedState) {
            let code = agent.wait().ok().and_then(|status| status.code());
            shared.update(|state| {
                state.status = Some(Status { code, signal: None });
                state.childless = true;
            });
        }

        pub(super) fn members(&self) -> Vec<u32> {
            job::members(std::process::id()).unwrap_or_default()
        }
    }
}
