//! The transport of one JSON object a line: a spawned runtime's stdio, a module's, or any reader and writer.

use std::collections::VecDeque;
use std::io;
use std::pin::pin;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::link::{EndOnDrop, LONGEST_LINE, Link};
use super::module::Calls;
use super::{RuntimeClient, parse_json};
use crate::RuntimeEvent;
use crate::process::{HideConsoleExt, isolate_runtime};

const READY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a peer that closed one pipe has to finish with the rest.
const LAST_WORDS: Duration = Duration::from_secs(2);

impl RuntimeClient {
    /// Starts a stdio runtime and waits until it is ready. Its stderr is inherited; if `command` pipes it instead,
    /// its last lines explain a failed start or an early end.
    ///
    /// Its state is temporary unless `command` itself names a directory; see [`isolate_runtime`].
    pub async fn spawn(mut command: Command) -> io::Result<Self> {
        isolate_runtime(command.as_std_mut());
        let program = command.as_std().get_program().display().to_string();
        let failed = |kind, why| io::Error::new(kind, format!("cannot start the runtime {program}: {why}"));
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).hide_console().spawn();
        let mut child = spawned.map_err(|error| failed(error.kind(), error.to_string()))?;
        let (Some(stdin), Some(stdout)) = (child.stdin.take(), child.stdout.take()) else {
            unreachable!("both are piped")
        };
        let pid = child.id();
        let process = Process { stderr: child.stderr.take().map(|stderr| tokio::spawn(last_lines(stderr))), child };
        let link = Arc::new(Link::new());
        let mut stdout = BufReader::new(stdout);
        let unready = match timeout(READY_TIMEOUT, read_line(&mut stdout)).await {
            Ok(Ok(Some(line))) => match parse_json(&line) {
                Ok(RuntimeEvent::Ready { transport, .. }) if transport == "stdio" => None,
                _ => Some(format!("its first line is not the ready line of stdio: {:.200}", line.trim_end())),
            },
            Ok(_) => return Err(failed(io::ErrorKind::UnexpectedEof, process.reap(&link, LAST_WORDS).await)),
            Err(_) => Some(format!("it was not ready in {} s", READY_TIMEOUT.as_secs())),
        };
        if let Some(why) = unready {
            process.reap(&link, Duration::ZERO).await;
            return Err(failed(io::ErrorKind::InvalidData, why));
        }
        let client = Self::new(link.clone(), pid);
        let guard = EndOnDrop(link);
        tokio::spawn(async move {
            let link = &guard.0;
            let ending = converse(link, stdout, stdin, None).await;
            let grace = if matches!(ending, Ending::Overdue) { Duration::ZERO } else { LAST_WORDS };
            link.end(process.reap(link, grace).await);
        });
        Ok(client)
    }

    /// Talks to a runtime that somebody else started, through its stdout and its stdin.
    pub fn over(reader: impl AsyncRead + Send + 'static, writer: impl AsyncWrite + Send + 'static) -> Self {
        let client = Self::new(Arc::new(Link::new()), None);
        client.converse(reader, writer, None);
        client
    }

    pub(super) fn converse(
        &self,
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        module: Option<(Calls, mpsc::Receiver<String>)>,
    ) {
        let guard = EndOnDrop(self.0.link.clone());
        tokio::spawn(async move {
            let link = &guard.0;
            link.end(match converse(link, BufReader::new(Box::pin(reader)), Box::pin(writer), module).await {
                Ending::Closed => "the runtime closed its output".into(),
                Ending::Overdue => "the client was closed".into(),
                Ending::Broken(error) => error.to_string(),
            });
        });
    }
}

enum Ending {
    Closed,
    /// The client is closing, and the grace has run out.
    Overdue,
    Broken(io::Error),
}

async fn converse(
    link: &Link,
    mut reader: BufReader<impl AsyncRead + Unpin>,
    writer: impl AsyncWrite + Unpin,
    module: Option<(Calls, mpsc::Receiver<String>)>,
) -> Ending {
    let (mut calls, module_lines) = module.unzip();
    let reading = async {
        while let Some(line) = read_line(&mut reader).await? {
            if let (Some((id, method)), Some(calls)) = (link.receive(&line), &mut calls) {
                calls.take(id, method, &line).await;
            }
            // Lines that are buffered already would otherwise keep the receivers from running.
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    };
    let writing = async {
        let Err(error) = write_lines(link, writer, module_lines).await else { return std::future::pending().await };
        sleep(LAST_WORDS).await;
        error
    };
    tokio::select! {
        read = reading => read.map_or_else(Ending::Broken, |()| Ending::Closed),
        error = writing => Ending::Broken(error),
        () = async { sleep(link.closing().await).await } => Ending::Overdue,
    }
}

/// Writes until the client closes. The end of its input then tells a stdio runtime to end in order.
async fn write_lines(
    link: &Link,
    writer: impl AsyncWrite,
    mut module_lines: Option<mpsc::Receiver<String>>,
) -> io::Result<()> {
    let mut writer = pin!(tokio::io::BufWriter::new(writer));
    loop {
        let line = tokio::select! {
            biased;
            Some(line) = async { module_lines.as_mut()?.recv().await } => line.into(),
            line = link.next_line() => match line {
                Some(line) => line,
                None => return writer.shutdown().await,
            },
        };
        writer.write_all(line.as_bytes()).await?;
        writer.write_all(b"\n").await?;
        writer.flush().await?;
    }
}

async fn read_line(reader: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    match reader.take(LONGEST_LINE as u64).read_until(b'\n', &mut line).await? {
        0 => Ok(None),
        LONGEST_LINE => Err(io::Error::other("the runtime sent a line over this client's limit of 1 GiB")),
        _ => Ok(Some(String::from_utf8_lossy(&line).into_owned())),
    }
}

struct Process {
    child: Child,
    stderr: Option<JoinHandle<String>>,
}

impl Process {
    /// Waits for the process, kills it after `grace`, and tells how it ended.
    async fn reap(mut self, link: &Link, grace: Duration) -> String {
        if timeout(grace, self.child.wait()).await.is_err() {
            let _ = self.child.start_kill();
        }
        let mut how = match self.child.wait().await {
            Ok(status) => format!("the process ended ({})", link.exit_status.get_or_init(|| status)),
            Err(error) => format!("the process is lost ({error})"),
        };
        if let Some(stderr) = self.stderr {
            how += &timeout(LAST_WORDS, stderr).await.ok().and_then(Result::ok).unwrap_or_default();
        }
        how
    }
}

/// Drains `stderr` and gives its last lines, each behind a newline.
async fn last_lines(stderr: ChildStderr) -> String {
    let mut stderr = BufReader::new(stderr);
    let mut lines = VecDeque::new();
    let mut line = Vec::new();
    while let Ok(1..) = (&mut stderr).take(4096).read_until(b'\n', &mut line).await {
        if lines.len() == 20 {
            lines.pop_front();
        }
        lines.push_back(format!("\n{}", String::from_utf8_lossy(&line).trim_end()));
        line.clear();
    }
    lines.into_iter().collect()
}
