//! Runs the program, to its end or while a test talks to it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::mpsc;

use serde_json::Value;
use testkit::{DEADLINE, Sandbox, eventually, parse, runtime_binary};

pub fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(runtime_binary());
    command.args(args);
    command
}

#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    /// Expects an exit code, and some words on stderr.
    #[track_caller]
    pub fn with(self, code: i32, words: &str) -> Self {
        assert!(self.code == code && self.stderr.contains(words), "{self:?}");
        self
    }

    pub fn json(&self) -> Value {
        parse(&self.stdout)
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(parse).collect()
    }
}

pub fn finish(mut command: Command, stdin: &str) -> Ended {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
    let (sender, output) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    let output = output.recv_timeout(DEADLINE).expect("the command ends");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ended { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn cli(sandbox: &Sandbox, args: &[&str]) -> Ended {
    finish(command(sandbox, args), "")
}

/// Starts a task under `key`, and gives the id of its conversation.
#[track_caller]
pub fn detach(sandbox: &Sandbox, key: &str, prompt: &str, flags: &[&str]) -> String {
    cli(sandbox, &[&["run", "--detach", "v2", prompt, "--key", key], flags].concat()).with(0, "").stdout.trim().into()
}

/// A command that is still running. Dropping it is `kill -9`.
pub struct Running {
    child: Child,
    input: Option<File>,
    output: mpsc::Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Running {
    pub fn piped(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (OwnedFd::from(child.stdin.take().unwrap()), child.stdout.take().unwrap());
        Self::new(child, input.into(), output)
    }

    /// Runs it as the foreground job of a new terminal, where typing Ctrl-C signals its whole process group.
    pub fn at_terminal(mut command: Command) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: `openpty` fills in two descriptors that nothing else owns; the child makes only system calls.
        let (ours, theirs) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), null()), 0);
            command.pre_exec(|| match libc::setsid().min(libc::ioctl(0, libc::TIOCSCTTY, 0)) {
                -1 => Err(std::io::Error::last_os_error()),
                _ => Ok(()),
            });
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let copy = |file: &File| file.try_clone().unwrap();
        let child =
            command.env("NO_COLOR", "1").stdin(copy(&theirs)).stdout(copy(&theirs)).stderr(theirs).spawn().unwrap();
        Self::new(child, copy(&ours), ours)
    }

    fn new(child: Child, input: File, mut source: impl Read + Send + 'static) -> Self {
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self { child, input: Some(input), output, unread: Vec::new() }
    }

    pub fn write(&mut self, text: &str) {
        self.input.as_ref().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Reads up to and including `text`.
    #[track_caller]
    pub fn read_to(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = self.unread.windows(text.len()).position(|window| window == text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            match self.output.recv_timeout(DEADLINE) {
                Ok(bytes) => self.unread.extend(bytes),
                Err(_) => panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    pub fn close_stdin(&mut self) {
        self.input = None;
    }

    #[track_caller]
    pub fn code(&mut self) -> i32 {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
