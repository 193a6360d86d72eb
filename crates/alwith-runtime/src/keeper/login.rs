//! The keeper of a login's process: an agent on pipes, or a program in a pseudo-terminal. It passes the output to its own
//! stdout, and exits with the program's code. Unlike an agent's keeper, it ends the tree as soon as its stdin ends.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};

use alwith_api::TerminalSize;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};
use serde::{Deserialize, Serialize};

use super::protocol::Status;
use super::state::SharedState;
use super::thread;
use super::tree::Tree;
use crate::mutex::locked;

/// The argument that makes this program such a keeper. Its tag follows.
pub const COMMAND: &str = "login-keeper";

/// A line of the keeper's stdin. Both ends are one version of this program.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first line.
    Start {
        argv: Vec<String>,
        cwd: PathBuf,
        terminal: Option<TerminalSize>,
    },
    Input(String),
    Resize(TerminalSize),
}

struct Started {
    child: Box<dyn Child + Send + Sync>,
    input: Box<dyn Write + Send>,
    output: Box<dyn Read + Send>,
    terminal: Option<Box<dyn MasterPty + Send>>,
}

/// Runs the keeper with this tag, and gives its program's exit code.
pub fn run(tag: &str) -> anyhow::Result<i32> {
    let tree = &Tree::new(tag)?;
    let shared: &SharedState = Box::leak(Box::new(SharedState::new()));
    shared.update(|state| {
        state.give_up_at = None;
        state.open_pipes = 1;
    });
    let Some(Order::Start { argv, cwd, terminal }) = next_order() else { anyhow::bail!("nothing to start") };
    let Started { child, mut input, output, terminal } = match terminal {
        Some(size) => start_in_terminal(argv, cwd, size)?,
        None => start_on_pipes(tree, &argv, cwd)?,
    };
    let is_terminal = terminal.is_some();
    let terminal: &Mutex<_> = Box::leak(Box::new(Mutex::new(terminal)));

    // A program that does not read must not hide the end of stdin. The runtime bounds what it sends.
    let (inputs, queued) = mpsc::channel::<String>();
    thread(move || {
        let _ = queued.iter().try_for_each(|text| input.write_all(text.as_bytes()).and_then(|()| input.flush()));
        if is_terminal {
            // Dropping it would type Enter, and so submit whatever the user has half typed.
            std::mem::forget(input);
        }
    })?;
    thread(move || {
        while let Some(order) = next_order() {
            match (order, &*locked(terminal)) {
                (Order::Input(text), _) => drop(inputs.send(text)),
                (Order::Resize(size), Some(terminal)) => drop(terminal.resize(pty_size(&size))),
                _ => {}
            }
        }
        shared.update(|state| state.stop = true);
    })?;
    thread(move || {
        let _ = pass_on(output);
        shared.update(|state| state.open_pipes = 0);
    })?;
    thread(move || reap(child, shared))?;

    shared.wait_until(|state| state.stop || state.status.is_some());
    tree.end(shared);
    // On Windows the output ends only with the terminal.
    drop(locked(terminal).take());
    shared.wait_until(|state| state.stop || state.open_pipes == 0);
    Ok(shared.read(|state| state.status.as_ref().and_then(|status| status.code)).unwrap_or(1))
}

fn next_order() -> Option<Order> {
    let mut line = String::new();
    io::stdin().read_line(&mut line).ok()?;
    serde_json::from_str(&line).ok()
}

fn pty_size(size: &TerminalSize) -> PtySize {
    PtySize { cols: size.columns, rows: size.rows, ..PtySize::default() }
}

fn start_in_terminal(argv: Vec<String>, cwd: PathBuf, size: TerminalSize) -> anyhow::Result<Started> {
    let pair = portable_pty::native_pty_system().openpty(pty_size(&size))?;
    let mut command = CommandBuilder::from_argv(argv.into_iter().map(Into::into).collect());
    command.cwd(cwd);
    let output = pair.master.try_clone_reader()?;
    let input = pair.master.take_writer()?;
    Ok(Started { child: pair.slave.spawn_command(command)?, input, output, terminal: Some(pair.master) })
}

fn start_on_pipes(tree: &Tree, argv: &[String], cwd: PathBuf) -> io::Result<Started> {
    let (executable, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(executable);
    let mut child = tree.spawn(command.args(args).current_dir(cwd).stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else { unreachable!("both are piped") };
    Ok(Started { child: Box::new(child), input: Box::new(input), output: Box::new(output), terminal: None })
}

/// A prompt ends in no newline, so each piece is flushed.
fn pass_on(mut output: impl Read) -> io::Result<()> {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        match output.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => io::stdout().write_all(&buffer[..length]).and_then(|()| io::stdout().flush())?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Waits for the program, and then for the orphans that the keeper has adopted.
fn reap(mut child: Box<dyn Child + Send + Sync>, shared: &SharedState) {
    let code = child.wait().ok().map(|status| status.exit_code() as i32);
    shared.update(|state| state.status = Some(Status { code, signal: None }));
    #[cfg(unix)]
    while let Ok(_) | Err(rustix::io::Errno::INTR) = rustix::process::wait(rustix::process::WaitOptions::empty()) {}
    shared.update(|state| state.childless = true);
}
