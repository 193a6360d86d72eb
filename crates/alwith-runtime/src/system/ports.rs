//! Finds the TCP ports that each agent's process tree listens on.

use std::collections::{BTreeSet, HashSet};

use sysinfo::ProcessRefreshKind;

use crate::system::processes::Table;

/// The machine's listening TCP ports, each with a process that holds it.
pub struct Listeners(Vec<(u16, u32)>);

impl Listeners {
    pub fn read() -> Option<Self> {
        let sockets = listeners::get_all().ok()?.into_iter().filter(|socket| {
            socket.protocol == listeners::Protocol::TCP && socket.state == listeners::SocketState::Listen
        });
        Some(Self(sockets.map(|socket| (socket.socket.port(), socket.process.pid)).collect()))
    }

    /// The ports that these processes hold, in order.
    pub fn ports_of(&self, pids: &HashSet<u32>) -> Vec<u16> {
        let held = self.0.iter().filter(|(_, pid)| pids.contains(pid));
        Vec::from_iter(BTreeSet::from_iter(held.map(|(port, _)| *port)))
    }
}

/// Remembers the machine's listening sockets, so that a scan is nearly free while they stay the same.
#[derive(Default)]
pub struct Scanner {
    sockets: Option<BTreeSet<u32>>,
    keepers: Vec<(u64, u32)>,
}

impl Scanner {
    /// The ports below each `(agent, keeper's pid)`; `None` if nothing can have changed since the last scan.
    pub fn scan(&mut self, keepers: Vec<(u64, u32)>) -> Option<Vec<(u64, Vec<u16>)>> {
        let sockets = listening_sockets();
        if sockets.is_some() && sockets == self.sockets && keepers == self.keepers {
            return None;
        }
        let listeners = Listeners::read()?;
        let mut table = Table::default();
        table.refresh(ProcessRefreshKind::nothing());
        let found =
            keepers.iter().map(|&(agent, keeper)| (agent, listeners.ports_of(&table.kept_by(keeper)))).collect();
        self.sockets = sockets;
        self.keepers = keepers;
        Some(found)
    }
}

/// The inodes of the listening TCP sockets, as sock_diag(7) lists them. Reading /proc/net/tcp would walk the kernel's
/// whole table of connections, which takes milliseconds even when it is empty.
#[cfg(target_os = "linux")]
fn listening_sockets() -> Option<BTreeSet<u32>> {
    use rustix::net::{AddressFamily, SocketFlags, SocketType, netlink, socket_with};
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const TCP_LISTEN: u32 = 10;
    const REQUEST: usize = 16 + 56; // nlmsghdr and inet_diag_req_v2
    const INODE: usize = 16 + 68; // nlmsghdr, then idiag_inode in inet_diag_msg

    let socket =
        socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, Some(netlink::SOCK_DIAG)).ok()?;
    let mut inodes = BTreeSet::new();
    let mut datagram = [0; 8192];
    'families: for family in [libc::AF_INET, libc::AF_INET6] {
        let mut request = [0; REQUEST];
        request[..4].copy_from_slice(&(REQUEST as u32).to_ne_bytes());
        request[4..6].copy_from_slice(&SOCK_DIAG_BY_FAMILY.to_ne_bytes());
        request[6..8].copy_from_slice(&((libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16).to_ne_bytes());
        request[16..18].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
        request[20..24].copy_from_slice(&(1u32 << TCP_LISTEN).to_ne_bytes());
        rustix::io::write(&socket, &request).ok()?;
        loop {
            let length = rustix::io::read(&socket, &mut datagram).ok()?;
            let mut messages = &datagram[..length];
            while !messages.is_empty() {
                let word = |at: usize| Some(u32::from_ne_bytes(*messages.get(at..)?.first_chunk()?));
                match u16::from_ne_bytes(*messages.get(4..)?.first_chunk()?) {
                    SOCK_DIAG_BY_FAMILY => inodes.insert(word(INODE)?),
                    // The end of the list, with its error code.
                    kind if i32::from(kind) == libc::NLMSG_DONE && word(16)? == 0 => continue 'families,
                    _ => return None,
                };
                messages = messages.get((word(0)? as usize).next_multiple_of(4)..)?;
            }
        }
    }
    Some(inodes)
}

#[cfg(not(target_os = "linux"))]
fn listening_sockets() -> Option<BTreeSet<u32>> {
    None
}
