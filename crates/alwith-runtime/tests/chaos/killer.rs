//! Runs one runtime after another, and ends each in another way.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use testkit::process::{self, SIGKILL, SIGTERM};

use crate::round::{Promise, Round, comes};
use crate::talker;

/// The steps of `src/system/fault_injection.rs`, each with the latest passing of it to die at; `None` is a random moment.
const DEATHS: [Option<(&str, u32)>; 8] = [
    Some(("read", 80)),
    Some(("committed", 80)),
    Some(("acknowledged", 2)),
    Some(("written", 12)),
    Some(("spawned", 1)),
    Some(("delivered", 150)),
    Some(("compressing", 12)),
    None,
];

pub struct Killer<'a> {
    round: &'a Round,
    rng: Rng,
    runtime: Child,
}

/// Returns once the runtime listens, or has died on its way there.
fn start(round: &Round, crash_at: Option<String>) -> Child {
    let flags = ["--listen", "ws://", "--keep-agents", "--cancel-timeout", "10min"];
    let mut command = round.sandbox.runtime().args(flags).env("ALWITH_RUNTIME_TOKEN", &round.token).command;
    command.env("ALWITH_RUNTIME_ENGINES", talker::engines(&round.sandbox).to_string());
    command.env("ALWITH_RUNTIME_COMPRESS_AT_ONCE", "1");
    command.envs(crash_at.map(|step| ("ALWITH_RUNTIME_CRASH_AT", step)));
    command.envs(round.plan.acknowledge_early.then_some(("ALWITH_RUNTIME_ACK_EARLY", "1")));
    let log = File::options().create(true).append(true).open(round.sandbox.path("runtime.log")).unwrap();
    let mut runtime = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    if let Some(ready) = BufReader::new(runtime.stdout.as_mut().unwrap()).lines().next() {
        round.port.store(testkit::parse(&ready.unwrap())["port"].as_u64().unwrap() as u16, SeqCst);
    }
    runtime
}

impl<'a> Killer<'a> {
    pub fn new(round: &'a Round, rng: Rng) -> Self {
        Self { round, rng, runtime: start(round, None) }
    }

    pub fn pid(&self) -> u32 {
        self.runtime.id()
    }

    /// Kills the runtime, and starts the next after `outage`.
    pub fn restart(&mut self, outage: impl FnOnce()) {
        self.end(SIGKILL);
        outage();
        self.runtime = start(self.round, None);
    }

    /// Makes the planned kills, in each way equally often, and leaves a runtime that stays.
    pub fn rampage(&mut self) {
        let mut deaths = Vec::from_iter(DEATHS.into_iter().cycle().take(self.round.plan.kills as usize - 1));
        self.rng.shuffle(&mut deaths);
        self.kill_some_time();
        for death in deaths {
            if self.rng.u8(..10) == 0 {
                self.runtime = start(self.round, None);
                self.dawdle();
                self.end(SIGTERM);
                self.round.count("orderly restarts with --keep-agents", 1);
            }
            let crash_at = death.map(|(step, latest)| format!("{step}:{}", self.rng.u32(1..=latest)));
            self.runtime = start(self.round, crash_at);
            let Some((step, _)) = death else {
                self.kill_some_time();
                continue;
            };
            let died = comes(|| self.runtime.try_wait().unwrap().is_some());
            self.round.require(Promise::Answered, died, || format!("work stopped before the step `{step}`"));
            self.end(SIGKILL);
            self.round.count(&format!("kills at the step `{step}`"), 1);
            if !died {
                break;
            }
        }
        self.runtime = start(self.round, None);
    }

    fn kill_some_time(&mut self) {
        self.dawdle();
        self.end(SIGKILL);
        self.round.count("kills at a random moment", 1);
    }

    /// Measured in frames, so that a busy machine does as much between two kills as an idle one.
    fn dawdle(&mut self) {
        let until = self.round.progress.load(SeqCst) + self.rng.u64(..1000);
        comes(|| self.round.progress.load(SeqCst) >= until);
        thread::sleep(Duration::from_micros(self.rng.u64(..5000)));
    }

    fn end(&mut self, signal: i32) {
        self.round.port.store(0, SeqCst);
        if self.runtime.try_wait().unwrap().is_none() {
            process::signal(self.pid(), signal);
        }
        assert!(comes(|| self.runtime.try_wait().unwrap().is_some()), "the runtime does not end");
        let status = self.runtime.wait().unwrap();
        let expected = if signal == SIGKILL { status.signal() == Some(SIGKILL) } else { status.success() };
        assert!(expected, "the runtime ended with {status}");
    }
}

impl Drop for Killer<'_> {
    fn drop(&mut self) {
        let _ = self.runtime.kill();
        let _ = self.runtime.wait();
    }
}
