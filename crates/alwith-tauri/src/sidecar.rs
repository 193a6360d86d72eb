//! One runtime process: its pipes, and how it ends.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::RuntimeExit;

const START_TIME: Duration = Duration::from_secs(60);
/// The runtime needs up to 3 s to stop agents that resist.
const END_TIME: Duration = Duration::from_secs(10);

/// Told when the host has done what a command asked.
pub(crate) type Reply = oneshot::Sender<Result<(), String>>;

pub(crate) struct Sidecar {
    child: Child,
    /// A page waits for each line to be written before it sends the next, which bounds this queue.
    input: mpsc::UnboundedSender<(String, Option<Reply>)>,
    output: Lines<BufReader<ChildStdout>>,
}

impl Sidecar {
    /// Starts the runtime and waits for its `ready` line.
    pub(crate) async fn start(mut command: std::process::Command) -> Result<Self, String> {
        alwith_api::process::isolate_runtime(&mut command);
        let program = command.get_program().display().to_string();
        let mut child =
            (Command::from(command).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn())
                .map_err(|error| format!("cannot start the runtime {program}: {error}"))?;
        let (input, lines) = mpsc::unbounded_channel();
        tokio::spawn(write(child.stdin.take().expect("stdin is piped"), lines));
        let output = BufReader::with_capacity(64 << 10, child.stdout.take().expect("stdout is piped")).lines();

        let mut sidecar = Self { child, input, output };
        if let Ok(Some(_ready)) = timeout(START_TIME, sidecar.next_line()).await {
            return Ok(sidecar);
        }
        let RuntimeExit { code, .. } = sidecar.end().await;
        let status = code.map_or_else(|| "was ended".into(), |code| format!("exited with code {code}"));
        Err(format!("the runtime {program} {status} before it was ready; its stderr says why"))
    }

    pub(crate) fn send(&self, line: String, written: Option<Reply>) {
        // If the pipe is broken, the exit event follows.
        let _ = self.input.send((line, written));
    }

    /// `None` once the runtime has ended.
    pub(crate) async fn next_line(&mut self) -> Option<String> {
        self.output.next_line().await.ok().flatten()
    }

    /// Closes the runtime's stdin, upon which it stops its agents and exits. One that does not is killed.
    pub(crate) async fn end(self) -> RuntimeExit {
        let Self { mut child, input, output: _unread } = self;
        drop(input);
        if timeout(END_TIME, child.wait()).await.is_err() {
            let _ = child.start_kill();
        }
        let status = child.wait().await.ok();
        RuntimeExit { code: status.and_then(|status| status.code()), signal: status.and_then(signal) }
    }
}

async fn write(mut stdin: ChildStdin, mut lines: mpsc::UnboundedReceiver<(String, Option<Reply>)>) -> io::Result<()> {
    while let Some((line, written)) = lines.recv().await {
        stdin.write_all((line + "\n").as_bytes()).await?;
        stdin.flush().await?;
        if let Some(written) = written {
            let _ = written.send(Ok(()));
        }
    }
    Ok(())
}

#[cfg(unix)]
fn signal(status: ExitStatus) -> Option<i32> {
    std::os::unix::process::ExitStatusExt::signal(&status)
}

#[cfg(not(unix))]
fn signal(_: ExitStatus) -> Option<i32> {
    None
}
