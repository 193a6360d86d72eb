//! Real NATS servers.

use std::fs::{self, File};
use std::process::Stdio;

use testkit::{Sandbox, eventually};

use crate::harness::Process;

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
        let program = which::which("nats-server").unwrap_or("/usr/sbin/nats-server".into());
        let line = [&self.under[..], &[program.display().to_string()], &self.flags].concat();
        let log = File::options().create(true).append(true).open(self.scratch.path("runtime.log")).unwrap();
        let mut command = self.scratch.command(&line[0]);
        command.args(&line[1..]).args(["--jetstream", "--store_dir", "data"]).stdin(Stdio::null()).stderr(log);
        self.process = Some(Process(command.spawn().unwrap()));
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn lose_data(&mut self) {
        self.kill();
        fs::remove_dir_all(self.scratch.path("data")).unwrap();
    }
}
