//! A space's sandbox, and the processes that keep it up. They outlive the server.
//!
//! ```text
//! supervisor ─┬─ bwrap ─ [ init ─ runtime ─ keeper ─ agent ]
//!             └─ bwrap ─ [ slirp4netns ]
//! ```

mod bubblewrap;
mod cgroup;
mod confinement;
pub mod control;
mod filter;
pub mod init;
mod network;
mod options;
pub mod program;
mod space_log;
pub mod supervisor;
mod tap;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

pub use self::options::Options;

/// Paths inside a sandbox. They are the same on every machine, since agents store them with their sessions.
const HOME: &str = "/home/user";
const STATE: &str = "/var/lib/alwith";
const BIN: &str = "/run/alwith/bin";

/// The user and the group inside a sandbox.
const USER: u32 = 1000;
const NOBODY: u32 = 65534;

/// All that a supervisor needs to know. It may hold secrets, so it travels through sockets alone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The server's directory.
    pub root: PathBuf,
    pub space: String,
    /// The directory of [`program::Program`].
    program: PathBuf,
    bubblewrap: PathBuf,
    mounts: Vec<PathBuf>,
    outbound: Option<Outbound>,
    memory: Option<cgroup::Limit>,
    pub inside: Inside,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Outbound {
    slirp: PathBuf,
    allowed: Vec<Ipv4Net>,
}

/// The part of a plan that enters the sandbox.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inside {
    /// The runtime's flags, and its whole environment.
    pub flags: Vec<String>,
    pub environment: BTreeMap<String, String>,
    other_user: Option<u32>,
    has_network: bool,
    max_processes: u64,
}

/// The user that spaces run as, if it is not the server's. Root's own id would own the system's files even in a
/// sandbox, and no limit on processes holds for it. The root of a user namespace may have no other id to give.
pub fn other_user() -> Option<u32> {
    static OTHER: LazyLock<Option<u32>> = LazyLock::new(|| {
        let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        let has_nobody = map.lines().any(|line| {
            let numbers = Vec::from_iter(line.split_whitespace().filter_map(|number| number.parse::<u64>().ok()));
            matches!(numbers[..], [first, _, count] if (first..first + count).contains(&NOBODY.into()))
        });
        (rustix::process::geteuid().is_root() && has_nobody).then_some(NOBODY)
    });
    *OTHER
}
