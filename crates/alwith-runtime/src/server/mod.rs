//! Connections: a stream of lines in, a cursor out. They know framing and who may talk, never what a method means.

mod acp;
mod awaited_turns;
mod cursor;
mod grant;
pub mod http;
mod lookups;
mod outbox;
pub mod pipes;
mod queries;
mod render;
pub mod request;
mod subscription;
mod websocket;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use alwith_api::{ModuleInfo, Reason, Request, ResponseError};
use cursor::{Cursor, Outlet};
use futures_util::{Stream, StreamExt};
use lookups::Lookups;
use tokio::sync::{mpsc, oneshot};

use crate::config::limits::Limits;
use crate::core::state::{AgentKey, ClientKey, Grant, Peer};
use crate::core::{Input, Message};
use crate::framing::lines;
use crate::hub::{Admission, Event};
use crate::install::Installer;
use crate::journal::Reader;
use crate::metrics::METRICS;
use crate::system::processes;
use crate::workspace::Workspaces;

/// How long a WebSocket's events wait for its first request, which may be a `resume` that moves its cursor.
const FIRST_REQUEST: Duration = Duration::from_millis(200);

/// What all connections share.
pub struct Server {
    hub: mpsc::Sender<Event>,
    reader: Arc<Reader>,
    installer: Arc<Installer>,
    lookups: Lookups,
    limits: Limits,
    /// Kept between calls of `agents`, since CPU use is the difference of two readings.
    processes: Arc<Mutex<processes::Table>>,
}

fn ending() -> ResponseError {
    ResponseError::refused(Reason::Unsupported, "the runtime is ending")
}

impl Server {
    /// A server in front of `hub`.
    pub fn new(
        hub: mpsc::Sender<Event>,
        reader: Arc<Reader>,
        installer: Arc<Installer>,
        workspaces: Arc<Workspaces>,
        limits: Limits,
    ) -> Self {
        let lookups = Lookups::new(workspaces, reader.clone());
        Self { hub, reader, installer, lookups, limits, processes: Arc::default() }
    }

    /// Asks the hub to admit a connection with this owner id.
    pub async fn admit(
        &self,
        name: String,
        peer: Peer,
        grant: Grant,
        module: Option<ModuleInfo>,
    ) -> Result<Admission, ResponseError> {
        let (reply, admission) = oneshot::channel();
        self.tell(Event::Connect(name, peer, grant, module, reply)).await;
        admission.await.unwrap_or_else(|_| Err(ending()))
    }

    /// Fails, with the cause, while requests cannot be stored.
    pub async fn readiness(&self) -> Result<(), String> {
        let (reply, readiness) = oneshot::channel();
        self.tell(Event::Readiness(reply)).await;
        readiness.await.unwrap_or_else(|_| Err(ending().message))
    }

    /// The body of a scrape; `None` once the runtime is ending. The journal's part is counted on another thread.
    pub async fn metrics(&self) -> Option<String> {
        let (reply, live) = oneshot::channel();
        self.tell(Event::Metrics(reply)).await;
        let live = live.await.ok()?;
        self.read(move |reader| Ok(METRICS.render(&live, reader.totals().ok().as_ref()))).await.ok()
    }

    /// The keepers' process ids; `None` once the runtime is ending.
    pub async fn keepers(&self) -> Option<Vec<(AgentKey, u32)>> {
        let (reply, pids) = oneshot::channel();
        self.tell(Event::Keepers(reply)).await;
        pids.await.ok()
    }

    /// Gives the hub an event, once it has room.
    pub async fn tell(&self, event: Event) {
        let _ = self.hub.send(event).await;
    }

    /// Serves a connection until either direction ends. The host's end of input ends the runtime, not its connection.
    async fn serve(&self, admission: Admission, peer: Peer, texts: impl Stream<Item = String>, outlet: impl Outlet) {
        let Admission { key, only, head, feed, mailbox, backlog, closed } = admission;
        let (opened, opening) = oneshot::channel();
        let listen = async {
            let mut texts = std::pin::pin!(texts);
            let mut opened = Some(opened);
            while let Some(text) = texts.next().await {
                for message in lines::lines(&text).filter_map(|line| request::parse(line, peer, self.limits.max_frame))
                {
                    let resumes =
                        matches!(&message, Message::Request(_, request) if matches!(**request, Request::Resume(_)));
                    if let Some(opened) = opened.take() {
                        let _ = opened.send(resumes);
                    }
                    backlog.make_room().await;
                    self.tell(Event::Core(Input::Message(key, message))).await;
                }
            }
            if peer == Peer::Host {
                self.tell(Event::End).await;
                std::future::pending().await
            }
        };
        let cursor = Cursor::new(self, outlet, feed, mailbox, ClientKey(key.0), only, head);
        let deliver = async {
            let resumes = peer == Peer::Web && tokio::time::timeout(FIRST_REQUEST, opening).await == Ok(Ok(true));
            cursor.run(resumes).await
        };
        tokio::select! {
            biased;
            _ = deliver => {}
            () = listen => {}
            _ = closed => {}
        }
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Reader) -> Result<T, ResponseError> + Send + 'static,
    ) -> Result<T, ResponseError> {
        let reader = self.reader.clone();
        tokio::task::spawn_blocking(move || read(&reader)).await.unwrap_or_else(|_| Err(ending()))
    }
}
