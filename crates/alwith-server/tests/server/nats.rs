//! Real NATS servers.

use std::fs::{self, File};
use std::process::Stdio;

use testkit::{Sandbox, eventually, process};

use crate::harness::Process;

/// Version 2.9.10 can panic on a request that comes while hosts make a bucket. It is then started again, as a service
/// manager would. A panic is Go's exit status 2.
const RESTART_AFTER_PANIC: &str = r#"while "$0" "$@"; [ $? = 2 ]; do :; done"#;

pub struct Nats {
    process: Option<Process>,
    under: Vec<String>,
    flags: Vec<String>,
    pub scratch: Sandbox,
}

impl Nats {
    /// It keeps its data in its scratch directory.
    pub fn new(under: &[String], flags: Vec<String>) -> Self {
        let mut nats = Self { process: None, under: under.into(), flags, scratch: Sandbox::new() };
        nats.start();
        nats
    }

    /// One on a free port of loopback, to which it comes back after a kill; and that port.
    pub fn alone(mut flags: Vec<String>) -> (Self, u16) {
        flags.extend(crate::harness::words("--addr 127.0.0.1 --port -1"));
        let mut nats = Self::new(&[], flags);
        let port = nats.port();
        *nats.flags.last_mut().unwrap() = port.to_string();
        (nats, port)
    }

    fn port(&self) -> u16 {
        const LINE: &str = "Listening for client connections on 127.0.0.1:";
        eventually("NATS listens", || self.scratch.log().contains("Server is ready"));
        self.scratch.log().split_once(LINE).unwrap().1.lines().next().unwrap().parse().unwrap()
    }

    pub fn start(&mut self) {
        let program = testkit::nats_binary().expect("nats-server is installed");
        let supervised = ["sh".into(), "-c".into(), RESTART_AFTER_PANIC.into(), program.display().to_string()];
        let line = [&self.under[..], &supervised, &self.flags].concat();
        let log = File::options().create(true).append(true).open(self.scratch.path("runtime.log")).unwrap();
        let mut command = self.scratch.command(&line[0]);
        command.args(&line[1..]).args(["--jetstream", "--store_dir", "data"]).stdin(Stdio::null()).stderr(log);
        self.process = Some(Process(command.spawn().unwrap()));
    }

    pub fn kill(&mut self) {
        self.process = None;
        let left = self.scratch.processes();
        left.iter().for_each(|pid| process::signal(*pid, process::SIGKILL));
        // Its port is free only when its last thread has ended.
        let threads = |pid| fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
        eventually("NATS has ended", || left.iter().all(|pid| !process::is_alive(*pid) && threads(*pid) <= 1));
    }

    pub fn lose_data(&mut self) {
        self.kill();
        fs::remove_dir_all(self.scratch.path("data")).unwrap();
    }
}
