//! Starts and ends a real runtime.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;

use serde_json::Value;

use crate::{Client, DEADLINE, Sandbox, eventually, parse, runtime_binary};

/// The token of a runtime that was not given another.
pub const TOKEN: &str = "a-token-for-the-tests";

/// A runtime that has not started yet.
pub struct Launcher {
    /// For whatever the methods do not cover.
    pub command: Command,
    log: PathBuf,
}

impl Launcher {
    pub(crate) fn new(sandbox: &Sandbox) -> Self {
        let mut command = sandbox.command(runtime_binary());
        command.env("ALWITH_RUNTIME_TOKEN", TOKEN).env("ALWITH_RUNTIME_PARENT_PID", std::process::id().to_string());
        command.stdin(Stdio::piped());
        Self { command, log: sandbox.path("runtime.log") }
    }

    /// Adds flags.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Unsets a variable.
    pub fn without(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Starts it on a WebSocket, and waits until it is ready.
    #[track_caller]
    pub fn ws(self) -> Runtime {
        self.args(["--listen", "ws://"]).start()
    }

    /// Starts it on the Unix socket `socket` in its sandbox, and waits until it is ready.
    #[track_caller]
    pub fn unix(self) -> Runtime {
        self.args(["--listen", "unix://socket"]).start()
    }

    /// Gives it this as its stdin, in place of a pipe.
    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// The same as [`Self::ws`] for one that may end before it is ready, in which case it gives how.
    #[track_caller]
    pub fn try_ws(self) -> Result<Runtime, ExitStatus> {
        let mut runtime = self.args(["--listen", "ws://"]).spawn();
        if runtime.ready.is_null() { Err(runtime.wait()) } else { Ok(runtime) }
    }

    /// Starts it on stdio, and gives the client that holds its pipes.
    #[track_caller]
    pub fn stdio(self) -> (Runtime, Client) {
        let mut runtime = self.start();
        let client = Client::over_pipes(runtime.child.stdin.take().unwrap(), runtime.stdout.take().unwrap());
        (runtime, client)
    }

    /// Starts it with just the flags given, and waits for its first line.
    #[track_caller]
    pub fn start(mut self) -> Runtime {
        let runtime = self.spawn();
        assert!(!runtime.ready.is_null(), "the runtime did not start");
        runtime
    }

    /// Expects it to end with a failure and without a ready line, and gives its stderr.
    #[track_caller]
    pub fn fails(mut self) -> String {
        let earlier = fs::metadata(&self.log).map_or(0, |log| log.len() as usize);
        let mut runtime = self.spawn();
        assert_eq!(runtime.ready, Value::Null, "the runtime started");
        let status = runtime.wait();
        assert!(status.code().is_some_and(|code| code != 0 && code != 101), "it ended with {status}");
        fs::read_to_string(&self.log).unwrap().split_off(earlier)
    }

    #[track_caller]
    fn spawn(&mut self) -> Runtime {
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        let mut child = self.command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, first) = mpsc::channel();
        thread::spawn(move || {
            let mut line = String::new();
            stdout.read_line(&mut line).unwrap();
            let _ = sender.send((line, stdout));
        });
        let (line, stdout) = first.recv_timeout(DEADLINE).expect("the runtime prints a line or ends");
        let ready = if line.is_empty() { Value::Null } else { parse(&line) };
        Runtime { child, stdout: Some(stdout), ready }
    }
}

/// A running runtime. Dropping it is `kill -9`.
pub struct Runtime {
    /// Its first line.
    pub ready: Value,
    child: Child,
    stdout: Option<BufReader<ChildStdout>>,
}

impl Runtime {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.ready["port"].as_u64().expect("a WebSocket runtime") as u16
    }

    /// Its `ws://` address.
    pub fn url(&self) -> &str {
        self.ready["url"].as_str().expect("a WebSocket runtime")
    }

    /// Opens a connection with [`TOKEN`].
    #[track_caller]
    pub fn connect(&self) -> Client {
        Client::connect(self.port(), TOKEN).expect("the runtime accepts a connection")
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until it ends.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the runtime ends", || self.has_ended());
        self.child.wait().unwrap()
    }

    /// Sends SIGTERM, and expects an orderly end.
    #[cfg(unix)]
    #[track_caller]
    pub fn terminate(mut self) {
        crate::process::signal(self.pid(), crate::process::SIGTERM);
        let status = self.wait();
        assert!(status.success(), "the runtime ended with {status}");
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub fn kill(self) {}
}

impl Drop for Runtime {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
