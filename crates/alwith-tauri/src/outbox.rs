//! Hands lines to one webview in order and in batches, no faster than its page takes them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tauri::{Emitter, EventTarget, Runtime, Webview};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;

use crate::{EXIT_EVENT, LINES_EVENT, RuntimeExit};

/// A page handles a batch in one task, so a small one keeps it responsive.
const BATCH_LINES: usize = 256;
/// Bytes of events that may wait for one page. Past it the runtime is not read, and its journal holds the rest.
const WAITING_BYTES: usize = 4 << 20;
/// How long one page may hold up the others before it loses events, and is told so by `lagged`.
const PATIENCE: Duration = Duration::from_secs(5);

enum Parcel {
    /// The permit is the line's share of [`WAITING_BYTES`].
    Line(String, Option<OwnedSemaphorePermit>),
    Exit(RuntimeExit),
}

pub(crate) struct Outbox {
    parcels: mpsc::UnboundedSender<Parcel>,
    room: Arc<Semaphore>,
    dropped: u64,
    delivery: JoinHandle<()>,
}

impl Outbox {
    pub(crate) fn new<R: Runtime>(webview: Webview<R>) -> Self {
        let (parcels, receiver) = mpsc::unbounded_channel();
        let room = Arc::new(Semaphore::new(WAITING_BYTES));
        Self { parcels, room, dropped: 0, delivery: tokio::spawn(deliver(webview, receiver)) }
    }

    /// Never dropped and never waited for: there is at most one for each request of the page.
    pub(crate) fn response(&mut self, line: String) {
        self.report_loss();
        self.post(Parcel::Line(line, None));
    }

    pub(crate) async fn event(&mut self, line: String) {
        let patience = if self.dropped == 0 { PATIENCE } else { Duration::ZERO };
        let share = self.room.clone().acquire_many_owned(line.len().min(WAITING_BYTES) as u32);
        if let Ok(Ok(permit)) = tokio::time::timeout(patience, tokio::task::unconstrained(share)).await {
            self.report_loss();
            self.post(Parcel::Line(line, Some(permit)));
        } else {
            self.dropped += 1;
        }
    }

    pub(crate) fn exit(&self, exit: RuntimeExit) {
        self.post(Parcel::Exit(exit));
    }

    /// Whether the page has lost events that it has yet to be told of.
    pub(crate) fn is_lagging(&self) -> bool {
        self.dropped > 0
    }

    /// Tells a page that has caught up what it lost, even if nothing else is to be sent.
    pub(crate) fn report_loss_if_drained(&mut self) {
        if self.room.available_permits() == WAITING_BYTES {
            self.report_loss();
        }
    }

    fn report_loss(&mut self) {
        if self.dropped > 0 {
            let dropped = std::mem::take(&mut self.dropped);
            self.post(Parcel::Line(json!({"type": "lagged", "dropped": dropped}).to_string(), None));
        }
    }

    fn post(&self, parcel: Parcel) {
        // Delivery ends only when this outbox is dropped.
        let _ = self.parcels.send(parcel);
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.delivery.abort();
    }
}

async fn deliver<R: Runtime>(webview: Webview<R>, mut parcels: mpsc::UnboundedReceiver<Parcel>) {
    let target = EventTarget::labeled(webview.label());
    let mut batch = Vec::new();
    while parcels.recv_many(&mut batch, BATCH_LINES).await > 0 {
        // Emitting fails only for a webview that is gone.
        for run in batch.split_inclusive(|parcel| matches!(parcel, Parcel::Exit(_))) {
            let lines: Vec<_> = run.iter().filter_map(Parcel::line).collect();
            if !lines.is_empty() {
                let _ = webview.emit_to(target.clone(), LINES_EVENT, lines);
            }
            if let Some(Parcel::Exit(exit)) = run.last() {
                let _ = webview.emit_to(target.clone(), EXIT_EVENT, exit);
            }
        }
        page_has_run(&webview).await;
        batch.clear();
    }
}

/// Tauri emits by queueing a script, without bound. Scripts run in order, so an empty one marks the end of that queue.
async fn page_has_run<R: Runtime>(webview: &Webview<R>) {
    let (ran, mut has_run) = mpsc::channel(1);
    let _ = webview.eval_with_callback("0", move |_| _ = ran.try_send(()));
    has_run.recv().await;
}

impl Parcel {
    fn line(&self) -> Option<&str> {
        match self {
            Self::Line(line, _permit) => Some(line),
            Self::Exit(_) => None,
        }
    }
}
