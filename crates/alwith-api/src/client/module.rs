//! The client of a module, which also answers calls and emits events.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::link::{INTERNAL_ERROR, Link, disconnected};
use super::{Handle, RuntimeClient, parse_json};
use crate::{Reason, ResponseError};

const MOST_CALLS: usize = 4_096;
const MOST_UNWRITTEN: usize = 64;

type Outcome = Result<Value, ResponseError>;
type Handler = dyn Fn(RuntimeClient, String, Value) -> BoxFuture<'static, Outcome> + Send + Sync;

impl RuntimeClient {
    /// Like [`over`](Self::over), for a module on its stdin and stdout: `handler` gets this client, the method and the
    /// params of each `modules/<name>/<method>` call.
    ///
    /// Calls run as tasks of their own, at most 4,096 at once, and are dropped when the connection ends. One that
    /// panics is answered with an error.
    pub fn over_with_handler<F>(
        reader: impl AsyncRead + Send + 'static,
        writer: impl AsyncWrite + Send + 'static,
        handler: impl Fn(RuntimeClient, String, Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Value, ResponseError>> + Send + 'static,
    {
        let (lines, unwritten) = mpsc::channel(MOST_UNWRITTEN);
        let client = Self::new(Arc::new(Link::new()), None);
        let _ = client.0.link.module_lines.set(lines.clone());
        let handler: Arc<Handler> = Arc::new(move |client, method, params| handler(client, method, params).boxed());
        let calls = Calls { client: Arc::downgrade(&client.0), handler, lines, running: JoinSet::new() };
        client.converse(reader, writer, Some((calls, unwritten)));
        client
    }

    /// From a module: has the runtime broadcast `event`, an object with a `type`, as a `module` event.
    /// It waits while 64 earlier lines are unwritten.
    pub async fn emit(&self, event: Value) -> Result<(), ResponseError> {
        let Some(lines) = self.0.link.module_lines.get() else {
            return Err(ResponseError::refused(Reason::Unsupported, "only a module can emit; see over_with_handler"));
        };
        if !event["type"].is_string() {
            return Err(ResponseError::new(ResponseError::INVALID_PARAMS, "a module's event needs a string `type`"));
        }
        lines.send(event.to_string()).await.map_err(|_| disconnected("the module's output is closed"))
    }
}

/// The calls that a module is working on.
pub(super) struct Calls {
    client: Weak<Handle>,
    handler: Arc<Handler>,
    lines: mpsc::Sender<String>,
    running: JoinSet<()>,
}

impl Calls {
    pub async fn take(&mut self, id: Value, method: String, line: &str) {
        let Some(client) = self.client.upgrade().map(RuntimeClient) else { return };
        while self.running.try_join_next().is_some() {}
        if self.running.len() >= MOST_CALLS {
            let error =
                ResponseError::refused(Reason::Limit, format!("the module has its limit of {MOST_CALLS} calls"));
            let _ = self.lines.send(response(&id, Err(error))).await;
            return;
        }
        let params = parse_json::<Value>(line).ok().and_then(|mut call| call.get_mut("params").map(Value::take));
        let handler = self.handler.clone();
        let lines = self.lines.clone();
        self.running.spawn(async move {
            let panicked = ResponseError::new(INTERNAL_ERROR, format!("the module panicked in {method}"));
            let handling = async { handler(client, method, params.unwrap_or_default()).await };
            let outcome = AssertUnwindSafe(handling).catch_unwind().await.unwrap_or(Err(panicked));
            let _ = lines.send(response(&id, outcome)).await;
        });
    }
}

fn response(id: &Value, outcome: Outcome) -> String {
    json!({"id": id, "result": outcome.as_ref().ok(), "error": outcome.as_ref().err()}).to_string()
}
