//! A connection to the runtime, over its stdio, any pair of pipes, or a WebSocket that resumes by itself.

pub(crate) mod agent_process;
mod call;
mod endpoint;
mod events;
pub(crate) mod hub;
pub(crate) mod inbox;
mod lenient;
mod link;
mod login;
mod methods;
mod module;
mod pipes;
pub(crate) mod routes;
mod sequences;
mod socket;
mod subscription;

use std::fmt;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;

pub use call::Call;
pub use endpoint::Endpoint;
pub use events::{ClientEvent, Events};
pub use hub::EventHub;
pub use lenient::parse_json;
use link::Link;
pub use login::EngineLogin;
pub use methods::Content;
use routes::Route;
pub use socket::ConnectOptions;

use crate::ResponseError;

/// The most entries that `sessionEvents` gives at once.
pub(crate) const HISTORY_PAGE: u64 = 2_000;

/// A client of the runtime. Clones share one connection, which ends when the last clone, [`Call`] and [`Events`]
/// is dropped. It needs a tokio runtime with I/O and time enabled.
///
/// ```no_run
/// # use alwith_api::{Launch, RuntimeClient};
/// # async fn first(url: &str, token: &str, cwd: &str) -> Result<(), Box<dyn std::error::Error>> {
/// let client = RuntimeClient::connect(url, token).await?;
/// client.start("codex", Launch::new("codex").cwd(cwd)).await?;
/// let session = client.session_new("codex", cwd).await?;
/// let turn = client.prompt("codex", &session.session_id, "你好").await?;
/// println!("{:?}", turn.stop_reason);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct RuntimeClient(Arc<Handle>);

/// Counts the application's references, apart from those of the transport's task.
pub(crate) struct Handle {
    link: Arc<Link>,
    pid: Option<u32>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.link.begin_closing(Duration::from_secs(10));
    }
}

/// How a client's connection stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Connection {
    /// Frames flow.
    Connected,
    /// The WebSocket broke. Requests wait while the client tries again.
    Reconnecting {
        /// What broke it, or why the last attempt to come back has failed.
        reason: String,
    },
    /// Gone for good.
    Closed {
        /// What ended it.
        reason: String,
    },
}

impl RuntimeClient {
    fn new(link: Arc<Link>, pid: Option<u32>) -> Self {
        let handle = Arc::new(Handle { link, pid });
        handle.link.hub.serve_history_by(Arc::downgrade(&handle));
        Self(handle)
    }

    /// Calls any method by its wire name, a module's too.
    pub fn request(&self, method: &str, params: Option<Value>) -> Call<Option<Value>, Value> {
        Call::new(self.clone(), method.to_owned().into(), params)
    }

    /// The events from now on. Each receiver has its own queue, so a slow one holds up nothing else.
    pub fn events(&self) -> Events {
        self.hub().events()
    }

    /// Why the connection ended, or `None` while it lasts.
    pub fn closed(&self) -> Option<String> {
        match &*self.0.link.connection.borrow() {
            Connection::Closed { reason } => Some(reason.clone()),
            _ => None,
        }
    }

    /// Waits until the connection is gone for good, and tells why.
    pub async fn wait_closed(&self) -> String {
        let _ = self.connection().wait_for(|state| matches!(state, Connection::Closed { .. })).await;
        self.closed().unwrap_or_default()
    }

    /// The state of the connection as it changes, for a banner.
    pub fn connection(&self) -> watch::Receiver<Connection> {
        self.0.link.connection.subscribe()
    }

    /// Sends what is still queued and ends the connection, for every clone. A spawned runtime stops its agents and
    /// exits; if it is still there after `grace`, it is killed. The agents of any other runtime become orphans.
    pub async fn close(&self, grace: Duration) {
        self.0.link.begin_closing(grace);
        self.wait_closed().await;
    }

    /// The process id of a spawned runtime.
    pub fn pid(&self) -> Option<u32> {
        self.0.pid
    }

    /// How a spawned runtime ended, once the connection is closed.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.0.link.exit_status.get().copied()
    }

    /// The events of one conversation, for as long as the route is kept.
    pub(crate) fn route(&self, conversation_id: &str) -> (Route, Events) {
        let route = Route { client: self.clone(), conversation_id: conversation_id.to_owned(), inbox: Arc::default() };
        self.hub().add_route(&route);
        let events = Events::new(route.inbox.clone(), Some(self.clone()));
        (route, events)
    }

    /// Makes a call that is safe to repeat, again if the runtime could not resume this client after a break.
    pub(crate) async fn repeat<T, F>(&self, call: impl Fn() -> F) -> Result<T, ResponseError>
    where
        F: Future<Output = Result<T, ResponseError>>,
    {
        loop {
            match call().await {
                Err(error) if error.code == ResponseError::DISCONNECTED && self.0.link.takes_requests() => {}
                outcome => return outcome,
            }
        }
    }

    /// How calls fail now, if the connection has ended.
    pub(crate) fn closed_error(&self) -> Option<ResponseError> {
        self.closed().map(|reason| link::disconnected(&reason))
    }

    pub(crate) fn hub(&self) -> &EventHub {
        &self.0.link.hub
    }
}

impl fmt::Debug for RuntimeClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RuntimeClient").field(&*self.0.link.connection.borrow()).finish()
    }
}

/// No application code runs under this crate's locks, so a poisoned one still guards whole state.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
