//! Carries frames between a sandbox's device and slirp4netns, which makes ordinary connections of them.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::process::Child;

use super::filter::{Filter, Verdict};
use super::space_log::SpaceLog;
use super::{Outbound, Plan, bubblewrap, tap};
use crate::store::{Key, Store, private_directory};

const DIRECTORY: &str = "network";
const SOCKET: &str = "frames";
const LARGEST_FRAME: usize = tap::MTU + 64;

const POLL: Duration = Duration::from_millis(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// A descriptor on which each read and write is one frame.
struct Frames(AsyncFd<OwnedFd>);

impl Frames {
    fn new(descriptor: OwnedFd) -> io::Result<Self> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        // SAFETY: the descriptor is owned, and stays open for as long as this does.
        Ok(Self(unsafe { AsyncFd::register(descriptor) }?))
    }

    async fn read(&self, buffer: &mut [u8]) -> Result<usize> {
        let length = self.0.async_io(Interest::READABLE, |fd| Ok(rustix::io::read(fd, &mut *buffer)?)).await?;
        ensure!(length > 0, "slirp4netns has ended");
        Ok(length)
    }

    async fn write(&self, frame: &[u8]) -> io::Result<usize> {
        self.0.async_io(Interest::WRITABLE, |fd| Ok(rustix::io::write(fd, frame)?)).await
    }
}

pub struct Network<'a> {
    pub plan: &'a Plan,
    pub outbound: &'a Outbound,
    pub store: &'a Store,
    pub key: Key,
    pub log: &'a SpaceLog,
}

impl Network<'_> {
    /// Runs until the device fails. slirp4netns is started for the first frame that may leave, so a space that uses no
    /// network has none; and again after it has died.
    pub async fn carry(&self, tap: OwnedFd) -> Result<()> {
        let tap = Frames::new(tap)?;
        let mut filter = Filter::new(self.outbound.allowed.clone());
        let mut buffer = vec![0; LARGEST_FRAME];
        loop {
            let first = next_to_leave(&tap, &mut filter, &mut buffer).await?;
            let carried = async {
                let (_process, slirp) = self.start_slirp().await?;
                slirp.write(&buffer[..first]).await?;
                tokio::try_join!(carry_out(&tap, &slirp, &mut filter, &mut buffer), carry_in(&slirp, &tap))
            };
            if let Err(error) = carried.await {
                self.log.append(format!("{}: the network has failed: {error:#}\n", crate::NAME).as_bytes());
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }

    async fn start_slirp(&self) -> Result<(Child, Frames)> {
        let directory = self.store.run_directory(self.key).join(DIRECTORY);
        private_directory(&directory)?;
        let _ = std::fs::remove_file(directory.join(SOCKET));
        let mut command = bubblewrap::for_slirp(self.plan, &self.outbound.slirp, &directory, SOCKET);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let mut process = command.spawn().context("cannot run bwrap")?;
        let address = SocketAddrUnix::new(self.store.socket(self.key, &format!("{DIRECTORY}/{SOCKET}")))?;
        let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        while rustix::net::connect(&socket, &address).is_err() {
            if let Some(status) = process.try_wait()? {
                bail!("slirp4netns did not start ({status}); it must be version 1.2 or later");
            }
            tokio::time::sleep(POLL).await;
        }
        Ok((process, Frames::new(socket)?))
    }
}

/// Reads until `buffer` holds a frame that may leave, and gives its length.
async fn next_to_leave(tap: &Frames, filter: &mut Filter, buffer: &mut [u8]) -> Result<usize> {
    loop {
        // A space that sends without pause must not keep its supervisor from hearing a stop.
        tokio::task::coop::consume_budget().await;
        let length = tap.read(buffer).await?;
        match filter.judge(&buffer[..length]) {
            Verdict::Pass => return Ok(length),
            Verdict::Refuse(answer) => drop(tap.write(&answer).await),
            Verdict::Drop => {}
        }
    }
}

async fn carry_out(tap: &Frames, slirp: &Frames, filter: &mut Filter, buffer: &mut [u8]) -> Result<()> {
    loop {
        let length = next_to_leave(tap, filter, buffer).await?;
        slirp.write(&buffer[..length]).await?;
    }
}

async fn carry_in(slirp: &Frames, tap: &Frames) -> Result<()> {
    let mut buffer = vec![0; LARGEST_FRAME];
    loop {
        tokio::task::coop::consume_budget().await;
        let length = slirp.read(&mut buffer).await?;
        // A device may drop a frame.
        let _ = tap.write(&buffer[..length]).await;
    }
}
