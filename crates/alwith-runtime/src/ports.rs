//! Finds the TCP ports that each agent's process tree listens on.

use std::collections::BTreeSet;

use sysinfo::ProcessRefreshKind;

use crate::processes::Table;

/// Remembers the machine's listening sockets, so that a scan is nearly free while they stay the same.
#[derive(Default)]
pub struct Scanner {
    sockets: Option<BTreeSet<String>>,
    keepers: Vec<(u64, u32)>,
}

impl Scanner {
    /// The ports below each `(agent, keeper's pid)`; `None` if nothing can have changed since the last scan.
    pub fn scan(&mut self, keepers: Vec<(u64, u32)>) -> Option<Vec<(u64, Vec<u16>)>> {
        let sockets = listening_sockets();
        if sockets.is_some() && sockets == self.sockets && keepers == self.keepers {
            return None;
        }
        let mut listeners = listeners::get_all().ok()?;
        listeners.retain(|socket| {
            socket.protocol == listeners::Protocol::TCP && socket.state == listeners::SocketState::Listen
        });
        let mut table = Table::default();
        table.refresh(ProcessRefreshKind::nothing());
        let ports = |&(agent, keeper): &(u64, u32)| {
            let tree = table.trees([keeper]);
            let held = listeners.iter().filter(|listener| tree.contains(&listener.process.pid));
            (agent, Vec::from_iter(held.map(|listener| listener.socket.port()).collect::<BTreeSet<_>>()))
        };
        let found = keepers.iter().map(ports).collect();
        (self.sockets, self.keepers) = (sockets, keepers);
        Some(found)
    }
}

/// The inodes of the listening TCP sockets, where the system lists them without a walk through every process.
fn listening_sockets() -> Option<BTreeSet<String>> {
    const LISTEN: &str = "0A";
    let tables =
        std::fs::read_to_string("/proc/net/tcp").ok()? + &std::fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let inode = |row: &str| {
        let mut columns = row.split_ascii_whitespace();
        (columns.nth(3)? == LISTEN).then(|| columns.nth(5).map(str::to_owned))?
    };
    Some(tables.lines().filter_map(inode).collect())
}
