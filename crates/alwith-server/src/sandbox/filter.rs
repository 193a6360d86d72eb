//! Decides about each Ethernet frame that leaves a space. It runs outside the sandbox, so nothing inside can change it.
//!
//! Routes inside would not do: a socket that is bound to the device sends multicast past any route.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, Instant};

use etherparse::icmpv4::DestUnreachableHeader;
use etherparse::{Icmpv4Type, LinkSlice, NetSlice, PacketBuilder, SlicedPacket, TransportSlice};
use ipnet::Ipv4Net;

use super::tap::{RESOLVER, SUBNET};

const fn range(first: [u8; 4], bits: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(first), bits)
}

/// No `--allow-net` opens these: to slirp4netns they mean the machine itself, or all of its neighbours.
const NEVER: [Ipv4Net; 4] = [range([0, 0, 0, 0], 8), range([127, 0, 0, 0], 8), range([224, 0, 0, 0], 3), SUBNET];

const PRIVATE: [Ipv4Net; 8] = [
    range([10, 0, 0, 0], 8),
    range([100, 64, 0, 0], 10),
    // Azure's services for the machine have a public address.
    range([168, 63, 129, 16], 32),
    range([169, 254, 0, 0], 16),
    range([172, 16, 0, 0], 12),
    range([192, 0, 0, 0], 24),
    range([192, 168, 0, 0], 16),
    range([198, 18, 0, 0], 15),
];

const DNS_PORT: u16 = 53;
const ETHERNET_HEADER: usize = 14;

/// How much of a refused packet the refusal quotes: its headers, by which the sender finds the socket.
const QUOTED: usize = 128;

/// How long it is trusted that an address is not the machine's.
const REMEMBERED: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Drop,
    /// Answer with this frame, so that the sender fails at once and not after a timeout.
    Refuse(Vec<u8>),
}

pub struct Filter {
    allowed: Vec<Ipv4Net>,
    last_foreign: Option<(Ipv4Addr, Instant)>,
}

impl Filter {
    pub fn new(allowed: Vec<Ipv4Net>) -> Self {
        Self { allowed, last_foreign: None }
    }

    pub fn judge(&mut self, frame: &[u8]) -> Verdict {
        let Ok(packet) = SlicedPacket::from_ethernet(frame) else { return Verdict::Drop };
        let Some(LinkSlice::Ethernet2(ethernet)) = &packet.link else { return Verdict::Drop };
        let header = match &packet.net {
            Some(NetSlice::Arp(_)) => return Verdict::Pass,
            Some(NetSlice::Ipv4(ip)) => ip.header(),
            _ => return Verdict::Drop,
        };
        let port = match &packet.transport {
            Some(TransportSlice::Udp(udp)) => Some(udp.destination_port()),
            Some(TransportSlice::Tcp(tcp)) => Some(tcp.destination_port()),
            _ => None,
        };
        if self.may_reach(header.destination_addr(), port) {
            return Verdict::Pass;
        }
        let quoted = &frame[ETHERNET_HEADER..frame.len().min(ETHERNET_HEADER + QUOTED)];
        let refusal = PacketBuilder::ethernet2(ethernet.destination(), ethernet.source())
            .ipv4(header.destination(), header.source(), 64)
            .icmpv4(Icmpv4Type::DestinationUnreachable(DestUnreachableHeader::FilterProhibited));
        let mut answer = Vec::new();
        refusal.write(&mut answer, quoted).map_or(Verdict::Drop, |()| Verdict::Refuse(answer))
    }

    fn may_reach(&mut self, address: Ipv4Addr, port: Option<u16>) -> bool {
        let is_in = |ranges: &[Ipv4Net]| ranges.iter().any(|range| range.contains(&address));
        if is_in(&NEVER) {
            return address == RESOLVER && port == Some(DNS_PORT);
        }
        is_in(&self.allowed) || (!is_in(&PRIVATE) && self.is_foreign(address))
    }

    /// Only the machine's own addresses can be bound, including those that it gets while the space runs.
    fn is_foreign(&mut self, address: Ipv4Addr) -> bool {
        if self.last_foreign.is_some_and(|(last, at)| last == address && at.elapsed() < REMEMBERED) {
            return true;
        }
        let is_foreign = UdpSocket::bind((address, 0)).is_err_and(|error| error.kind() == ErrorKind::AddrNotAvailable);
        self.last_foreign = is_foreign.then(|| (address, Instant::now()));
        is_foreign
    }
}
