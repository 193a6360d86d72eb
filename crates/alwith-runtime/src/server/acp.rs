//! A connection that speaks standard ACP. Its bridge runs on a thread of its own, where it may block for a slow reader,
//! and is an ordinary client of the hub, over a pipe in memory.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use alwith_api::RuntimeClient;
use anyhow::anyhow;
use futures_util::{Stream, StreamExt};
use tokio::io::DuplexStream;
use tokio::sync::{Notify, mpsc, oneshot};

use super::Server;
use super::cursor::Outlet;
use crate::acp::{self, Editor};
use crate::calls::GRACE;
use crate::config::limits::{check_values, too_large};
use crate::core::state::Peer;
use crate::hub::Admission;

/// How many frames may wait between the socket and the bridge, each way.
const FRAMES: usize = 8;
const PIPE_BYTES: usize = 64 * 1024;

impl Server {
    /// Serves an admitted connection until its socket or its bridge ends. The error is for the client.
    pub(super) async fn serve_acp(
        self: Arc<Self>,
        admission: Admission,
        engine: String,
        texts: impl Stream<Item = String>,
        outlet: impl Outlet,
    ) -> Result<(), String> {
        let max_frame = self.limits.max_frame;
        let (hub_end, bridge_end) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(async move {
            let (input, output) = tokio::io::split(hub_end);
            self.serve_pipes(admission, Peer::Web, input, output).await;
        });

        let (to_bridge, from_socket) = mpsc::channel(FRAMES);
        let (to_socket, from_bridge) = sync_channel(FRAMES);
        let written = Arc::new(Notify::new());
        let (report, outcome) = oneshot::channel();
        let wake = written.clone();
        let write = move |line: String| -> io::Result<()> {
            to_socket.send(line).map_err(|_| io::ErrorKind::BrokenPipe)?;
            wake.notify_one();
            Ok(())
        };
        let thread = std::thread::Builder::new().name("acp".into());
        let spawned = thread.spawn(move || run_bridge(bridge_end, engine, Editor::new(from_socket, write), report));
        spawned.map_err(cannot_start)?;

        tokio::select! {
            ended = deliver(from_bridge, &written, outcome, outlet) => ended,
            ended = listen(texts, to_bridge, max_frame) => ended,
        }
    }
}

fn cannot_start(error: io::Error) -> String {
    format!("cannot start the ACP bridge: {error}")
}

/// Runs a bridge to its end, and reports that. The socket is gone once nobody waits for the report.
fn run_bridge(pipe: DuplexStream, engine: String, mut editor: Editor, mut report: oneshot::Sender<Result<(), String>>) {
    let serving = async {
        // The end of its frames ends a bridge in order. This is for one that is too busy to get that far.
        let overdue = async {
            report.closed().await;
            tokio::time::sleep(GRACE).await;
            Ok(())
        };
        let (reader, writer) = tokio::io::split(pipe);
        let outcome = match engine.is_empty() {
            true => Err(anyhow!("no engine is named; connect to /acp?engine=NAME")),
            false => acp::serve(RuntimeClient::over(reader, writer), engine, None, &mut editor, overdue).await,
        };
        let outcome = outcome.map_err(|error| format!("{error:#}"));
        if let Err(cause) = &outcome {
            let _ = editor.fail(cause).await;
        }
        outcome
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
    let outcome = runtime.map_err(cannot_start).and_then(|runtime| runtime.block_on(serving));
    let _ = report.send(outcome);
}

/// Gives the bridge the client's frames, until the socket ends or one of them is too large.
async fn listen(
    texts: impl Stream<Item = String>,
    bridge: mpsc::Sender<String>,
    max_frame: usize,
) -> Result<(), String> {
    let mut texts = pin!(texts);
    while let Some(text) = texts.next().await {
        if text.len() > max_frame {
            return Err(too_large("a frame", max_frame, "max-frame").message);
        }
        check_values("a frame", &text).map_err(|error| error.message)?;
        // A bridge that has ended may still have last words to deliver.
        if !text.is_empty() {
            let _ = bridge.send(text).await;
        }
    }
    Ok(())
}

/// Sends what the bridge writes, until it has ended and all of that is sent.
async fn deliver(
    lines: Receiver<String>,
    written: &Notify,
    mut report: oneshot::Receiver<Result<(), String>>,
    mut outlet: impl Outlet,
) -> Result<(), String> {
    let mut ended = None;
    loop {
        let batch: String = lines.try_iter().take(FRAMES).collect();
        if !batch.is_empty() {
            outlet.send(batch.into_bytes()).await.map_err(|error| error.to_string())?;
        } else if let Some(outcome) = ended {
            return outcome;
        } else {
            tokio::select! {
                () = written.notified() => {}
                outcome = &mut report => ended = Some(outcome.unwrap_or(Ok(()))),
            }
        }
    }
}
