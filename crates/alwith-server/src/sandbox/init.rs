//! The first process of a sandbox. It confines itself, and then keeps a runtime running. When it ends, the kernel ends
//! every other process of the sandbox; and none of them can signal or trace it.
//!
//! Its stdin is a socket to the supervisor, and its stdout is the socket that the runtime listens on.

use std::io::{self, BufRead, IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use alwith_runtime::embedding::locked;
use anyhow::{Context, Result, ensure};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};

use super::{BIN, HOME, Inside, confinement, program, tap};

pub const COMMAND: &str = "be-init";

/// How long a runtime may take to end its agents.
const STOP_GRACE: Duration = Duration::from_secs(12);

/// The space ends if its runtime fails this often in a row, each time within `SHORT_RUN`.
const TRIES: u32 = 3;
const SHORT_RUN: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(50);

static IS_STOPPING: AtomicBool = AtomicBool::new(false);
static RUNTIME: Mutex<Option<Pid>> = Mutex::new(None);

pub fn run() -> Result<()> {
    ensure!(std::process::id() == 1, "this command is for the server's own use");
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let inside: Inside = serde_json::from_str(&line).ok().context("the supervisor is gone")?;
    let tap = inside.has_network.then(tap::create).transpose().context("cannot make its network device")?;
    confinement::enter(&inside)?;
    say_ready(tap)?;
    std::thread::spawn(obey_supervisor);
    keep_running(&inside)
}

/// Sends one byte, and with it the other end of the network device.
fn say_ready(tap: Option<OwnedFd>) -> Result<()> {
    let descriptors = Vec::from_iter(tap.iter().map(AsFd::as_fd));
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut room);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(io::stdin(), &[IoSlice::new(b"\n")], &mut attached, SendFlags::empty())?;
    Ok(())
}

/// A byte asks for an orderly end. A supervisor that is gone holds the space's lock no more, so that ends all at once.
fn obey_supervisor() {
    if io::stdin().read_exact(&mut [0]).is_ok() {
        IS_STOPPING.store(true, Ordering::SeqCst);
        if let Some(runtime) = *locked(&RUNTIME) {
            let _ = rustix::process::kill_process(runtime, Signal::TERM);
        }
        let _ = rustix::net::sockopt::set_socket_timeout(
            io::stdin(),
            rustix::net::sockopt::Timeout::Recv,
            Some(STOP_GRACE),
        );
        let _ = io::stdin().read_exact(&mut [0]);
    }
    std::process::exit(0);
}

fn keep_running(inside: &Inside) -> Result<()> {
    let mut failures = 0;
    loop {
        let started = Instant::now();
        let Some(runtime) = start_runtime(inside)? else { return Ok(()) };
        let status = reap_until(runtime)?;
        if status.exit_status() == Some(0) {
            return Ok(());
        }
        let was_killed = status.terminating_signal() == Some(Signal::KILL.as_raw());
        failures = if was_killed || started.elapsed() > SHORT_RUN { 0 } else { failures + 1 };
        ensure!(failures < TRIES, "the runtime has failed {TRIES} times in a row, so the space stops");
        std::thread::sleep(PAUSE);
    }
}

/// Starts none if the space is stopping.
fn start_runtime(inside: &Inside) -> Result<Option<Pid>> {
    let mut running = locked(&RUNTIME);
    if IS_STOPPING.load(Ordering::SeqCst) {
        return Ok(None);
    }
    let mut runtime = Command::new(Path::new(BIN).join(program::RUNTIME));
    runtime.args(&inside.flags).env_clear().envs(&inside.environment).current_dir(HOME);
    runtime.stdin(io::stdout().as_fd().try_clone_to_owned()?).stdout(Stdio::null());
    *running = Some(Pid::from_child(&runtime.spawn().context("cannot start the runtime")?));
    Ok(*running)
}

/// Every orphan of the sandbox is this process's child.
fn reap_until(wanted: Pid) -> Result<WaitStatus> {
    loop {
        let ended = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::empty()))?;
        if let Some((_, status)) = ended.filter(|(pid, _)| *pid == wanted) {
            return Ok(status);
        }
    }
}
