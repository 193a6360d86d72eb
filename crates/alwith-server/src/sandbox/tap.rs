//! A sandbox's one network device. Its other end is a descriptor, which the supervisor gets.

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};

use ipnet::Ipv4Net;
use libc::{c_char, c_short};
use rustix::mount::UnmountFlags;

pub const DEVICE: &str = "/dev/net/tun";
pub const MTU: usize = 65520;

/// The addresses that slirp4netns uses unless told otherwise: the space's own in its subnet, and two that it answers for.
pub const SUBNET: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(10, 0, 2, 100), 24);
const ROUTER: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
pub const RESOLVER: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 3);

/// Makes the device in this process's network namespace, and routes everything to it.
pub fn create() -> io::Result<OwnedFd> {
    let tap = File::options().read(true).write(true).open(DEVICE)?;
    rustix::mount::unmount(DEVICE, UnmountFlags::DETACH)?;
    // SAFETY: both are plain C structures, for which zeros are a valid value.
    let (mut device, mut route): (libc::ifreq, libc::rtentry) = unsafe { (std::mem::zeroed(), std::mem::zeroed()) };
    device.ifr_name[..4].copy_from_slice(&b"tap0".map(|byte| byte as c_char));
    device.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI) as c_short;
    ioctl(&tap, libc::TUNSETIFF as _, &mut device)?;

    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    device.ifr_ifru.ifru_mtu = MTU as _;
    ioctl(&socket, libc::SIOCSIFMTU, &mut device)?;
    device.ifr_ifru.ifru_addr = socket_address(SUBNET.addr());
    ioctl(&socket, libc::SIOCSIFADDR, &mut device)?;
    device.ifr_ifru.ifru_netmask = socket_address(SUBNET.netmask());
    ioctl(&socket, libc::SIOCSIFNETMASK, &mut device)?;
    device.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_RUNNING) as c_short;
    ioctl(&socket, libc::SIOCSIFFLAGS, &mut device)?;

    route.rt_dst = socket_address(Ipv4Addr::UNSPECIFIED);
    route.rt_genmask = socket_address(Ipv4Addr::UNSPECIFIED);
    route.rt_gateway = socket_address(ROUTER);
    route.rt_flags = libc::RTF_UP | libc::RTF_GATEWAY;
    ioctl(&socket, libc::SIOCADDRT, &mut route)?;
    Ok(tap.into())
}

/// A `sockaddr_in` has its port in the first two bytes, and then the address.
fn socket_address(address: Ipv4Addr) -> libc::sockaddr {
    let mut data = [0; 14];
    data[2..6].copy_from_slice(&address.octets().map(|byte| byte as c_char));
    libc::sockaddr { sa_family: libc::AF_INET as _, sa_data: data }
}

fn ioctl<T>(descriptor: &impl AsRawFd, request: libc::c_ulong, argument: &mut T) -> io::Result<()> {
    // SAFETY: each call above gives the structure that netdevice(7) and the tun driver define for its request.
    let status = unsafe { libc::ioctl(descriptor.as_raw_fd(), request as _, std::ptr::from_mut(argument)) };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
