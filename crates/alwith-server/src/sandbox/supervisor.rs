//! The process outside a running space's sandbox. It holds the space's lock and its sockets, carries its network, and
//! keeps its log. It needs no server, so killing or upgrading that interrupts nothing.
//!
//! Its stdin is the lock. Its stdout is a socket, on which it gets a plan and says whether the sandbox was made.

use std::fs;
use std::io::{self, BufRead, BufReader, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::process::{Resource, WaitOptions};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::Notify;

use super::cgroup::Group;
use super::network::Network;
use super::program::Program;
use super::space_log::SpaceLog;
use super::{Plan, bubblewrap, control};
use crate::store::{self, Key, Lock, Store, private_directory, tree};

pub const COMMAND: &str = "be-supervisor";

/// The server raises its own limit a long way. This one also bounds the connections that a space has open.
const OPEN_FILES: u64 = 4096;

/// What a supervisor says first: nothing, or why there is no sandbox.
type Report = Result<(), String>;

/// Starts a supervisor, and waits until it has made the sandbox.
pub async fn start(program: &Program, plan: &Plan, lock: Lock) -> Result<()> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(program.server());
    command.arg(COMMAND).env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
    command.stdin(lock.file).stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
    let mut supervisor = command.spawn().context("cannot start its supervisor")?;
    drop(command);
    tokio::spawn(async move { supervisor.wait().await });
    ours.set_nonblocking(true)?;
    let mut ours = tokio::io::BufReader::new(tokio::net::UnixStream::from_std(ours)?);
    ours.write_all(format!("{}\n", serde_json::to_string(plan)?).as_bytes()).await?;
    let mut line = String::new();
    ours.read_line(&mut line).await?;
    let report: Report = serde_json::from_str(&line).ok().context("its supervisor has died")?;
    report.map_err(anyhow::Error::msg)
}

pub fn run() -> Result<()> {
    let mut server = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut line = String::new();
    BufReader::new(&server).read_line(&mut line).context("this command is for the server's own use")?;
    let plan: Plan = serde_json::from_str(&line)?;
    let (store, key) = (Store::open(&plan.root)?, Key::of(&plan.space));
    let _program = Program::hold(&plan.program)?;
    detach()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let made = runtime.block_on(Sandbox::make(&plan, &store, key));
    let report: Report = made.as_ref().map(drop).map_err(|error| format!("{error:#}"));
    // The server may have died meanwhile. The next one finds the space.
    let _ = writeln!(server, "{}", serde_json::to_string(&report)?);
    let supervised = made.and_then(|sandbox| runtime.block_on(sandbox.supervise(&plan, &store, key)));
    while rustix::process::wait(WaitOptions::empty()).is_ok() {}
    fs::remove_dir_all(store.run_directory(key))?;
    empty_tmp(&store, key)?;
    // Those who wait for the end hear of it from the process's own, when the lock is free too.
    std::mem::forget(runtime);
    supervised
}

fn detach() -> Result<()> {
    rustix::process::setsid()?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let mut limit = rustix::process::getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|current| current.min(OPEN_FILES));
    Ok(rustix::process::setrlimit(Resource::Nofile, limit)?)
}

fn empty_tmp(store: &Store, key: Key) -> Result<()> {
    for entry in fs::read_dir(store.space(key).join(store::TMP))? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { tree::remove(&entry.path())? } else { fs::remove_file(entry.path())? }
    }
    Ok(())
}

struct Sandbox {
    bwrap: Child,
    init: UnixStream,
    tap: Option<OwnedFd>,
    control: tokio::net::UnixListener,
    _group: Option<Group>,
}

impl Sandbox {
    async fn make(plan: &Plan, store: &Store, key: Key) -> Result<Self> {
        store.mend(key)?;
        let _ = fs::remove_dir_all(store.run_directory(key));
        private_directory(&store.run_directory(key))?;
        // The runtime gets this open, so it cannot put anything else in its place; and clients can wait in it while a
        // runtime starts.
        let listener = UnixListener::bind(store.socket(key, control::RUNTIME))?;
        let control = tokio::net::UnixListener::bind(store.socket(key, control::CONTROL))?;
        let (mut init, theirs) = UnixStream::pair()?;
        let mut command = bubblewrap::for_space(plan, &store.space(key));
        command.stdin(OwnedFd::from(theirs)).stdout(OwnedFd::from(listener)).stderr(Stdio::piped());
        let _group = plan.memory.as_ref().map(|limit| limit.apply(key, &mut command)).transpose()?;
        let bwrap = command.spawn().context("cannot run bwrap")?;
        drop(command);
        let sent = init.write_all(format!("{}\n", serde_json::to_string(&plan.inside)?).as_bytes());
        match sent.and_then(|()| hear_ready(&init)) {
            Ok(tap) => Ok(Self { bwrap, init, tap, control, _group }),
            Err(_) => bail!(explain(&String::from_utf8_lossy(&bwrap.wait_with_output().await?.stderr))),
        }
    }

    /// Returns when the sandbox has no process left.
    async fn supervise(mut self, plan: &Plan, store: &Store, key: Key) -> Result<()> {
        let stop = Arc::new(Notify::new());
        tokio::spawn(control::serve(self.control, stop.clone()));
        let log = SpaceLog(store.space(key).join(store::LOG));
        let stderr = self.bwrap.stderr.take().context("bwrap has no stderr")?;
        let network = async {
            if let (Some(outbound), Some(tap)) = (&plan.outbound, self.tap) {
                let _ = Network { plan, outbound, store, key, log: &log }.carry(tap).await;
            }
        };
        let obey = async {
            stop.notified().await;
            let _ = self.init.write_all(b"\n");
        };
        let help = async {
            tokio::join!(network, obey);
            std::future::pending().await
        };
        tokio::select! {
            (_, ended) = async { tokio::join!(log.take(stderr), self.bwrap.wait()) } => Ok(ended.map(drop)?),
            never = help => never,
        }
    }
}

/// Waits for `init` to be confined, and gives the network device if it has sent one.
fn hear_ready(init: &UnixStream) -> io::Result<Option<OwnedFd>> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut room);
    if rustix::net::recvmsg(init, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?.bytes == 0
    {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}

/// Puts the remedy before what bwrap or `init` said, which is all that tells their failures apart.
fn explain(said: &str) -> String {
    let said = said.trim();
    let remedy = if ["namespace", "uid map", "RTM_NEWADDR"].iter().any(|word| said.contains(word)) {
        "user namespaces are forbidden here; allow them (sysctl user.max_user_namespaces, and \
         kernel.unprivileged_userns_clone or AppArmor's kernel.apparmor_restrict_unprivileged_userns; in a container, its \
         seccomp profile): "
    } else if said.contains(super::tap::DEVICE) || said.contains("network device") {
        "the server's user needs /dev/net/tun, or use --network none: "
    } else {
        ""
    };
    format!("{remedy}{said}")
}
