//! What every transport shares: the one table of open requests, which is also the queue of lines to write, and the
//! routing of the lines that come back.

use std::collections::BTreeMap;
use std::process::ExitStatus;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::subscription::Subscription;
use super::{ClientEvent, Connection, EventHub, lock, parse_json};
use crate::{Reason, ResponseError, ResumeParams, ResumeResult, RuntimeEvent, SubscribeParams};

/// The longest line that a client reads. The runtime's own limit on frames is far below it.
pub(super) const LONGEST_LINE: usize = 1 << 30;
/// JSON-RPC's code for a failure that has no other.
pub(super) const INTERNAL_ERROR: i64 = -32603;
const MOST_OPEN: usize = 65_536;
const MOST_OPEN_BYTES: usize = 256 << 20;

pub(super) struct Link {
    table: Mutex<Table>,
    /// Held while its requests are queued, so that they go out in the order in which they were decided.
    subscription: Mutex<Subscription>,
    unsent: Notify,
    /// The grace that the application gave, once it wants the connection ended.
    closing: watch::Sender<Option<Duration>>,
    pub hub: EventHub,
    pub connection: watch::Sender<Connection>,
    pub exit_status: OnceLock<ExitStatus>,
    /// A module's way to write what is not a request.
    pub module_lines: OnceLock<mpsc::Sender<String>>,
}

#[derive(Default)]
struct Table {
    open: BTreeMap<u64, Open>,
    bytes: usize,
    last_id: u64,
    /// The highest id written to the present socket, and to any.
    written: u64,
    ever_written: u64,
    journal: Option<String>,
    position: u64,
    subscription: Option<Vec<String>>,
    ended: Option<String>,
}

struct Open {
    line: Utf8Bytes,
    reply: oneshot::Sender<Reply>,
}

pub(super) struct Reply {
    pub outcome: Result<Value, ResponseError>,
    /// How many events came before it.
    pub after: u64,
}

/// The fields that tell what a line is.
#[derive(Deserialize)]
struct Head {
    r#type: Option<String>,
    id: Option<Value>,
    method: Option<String>,
    position: Option<u64>,
    /// Of an `exit`, whose Rust type says so in `reason`.
    stopped: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Response {
    #[serde(default)]
    result: Value,
    error: Option<Value>,
}

impl Response {
    pub fn outcome(self) -> Result<Value, ResponseError> {
        let Some(error) = self.error else { return Ok(self.result) };
        // An agent's or a module's error arrives untouched, so it may have any shape.
        Err(ResponseError::deserialize(&error).unwrap_or_else(|_| ResponseError {
            code: error["code"].as_i64().unwrap_or(INTERNAL_ERROR),
            message: error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned),
            data: Some(error),
        }))
    }
}

impl Link {
    pub fn new() -> Self {
        Self {
            table: Mutex::default(),
            subscription: Mutex::default(),
            unsent: Notify::new(),
            closing: watch::Sender::new(None),
            hub: EventHub::new(),
            connection: watch::Sender::new(Connection::Connected),
            exit_status: OnceLock::new(),
            module_lines: OnceLock::new(),
        }
    }

    /// Queues a request of the application's behind all earlier ones.
    pub fn submit(&self, method: &str, params: &RawValue) -> Result<oneshot::Receiver<Reply>, ResponseError> {
        if !Subscription::is_set_by(method) {
            return self.queue(method, params.get());
        }
        let mut subscription = lock(&self.subscription);
        match subscription.choose(method, params.get(), self.hub.listeners().as_ref()) {
            Some(params) => self.queue(method, &params.to_string()),
            None => self.queue(method, params.get()),
        }
    }

    /// Asks for the events that the present listeners need, if those have changed.
    pub fn resubscribe(&self) {
        let mut subscription = lock(&self.subscription);
        let Some(listeners) = self.hub.listeners() else { return };
        for (method, params) in subscription.changes(&listeners) {
            if self.queue(method, &params.to_string()).is_err() {
                subscription.forget_sent();
            }
        }
    }

    pub fn takes_requests(&self) -> bool {
        let closing = self.closing.borrow().is_some();
        !closing && lock(&self.table).ended.is_none()
    }

    fn queue(&self, method: &str, params: &str) -> Result<oneshot::Receiver<Reply>, ResponseError> {
        let subscription = (method == "subscribe").then(|| widen(params)).flatten();
        let widened = subscription.as_ref().map(|params| json!(params).to_string());
        let params = widened.as_deref().unwrap_or(params);
        let mut table = lock(&self.table);
        if let Some(reason) = &table.ended {
            return Err(disconnected(reason));
        }
        if self.closing.borrow().is_some() {
            return Err(disconnected("the client is closing"));
        }
        if table.open.len() >= MOST_OPEN || table.bytes >= MOST_OPEN_BYTES {
            let message = format!("this client has its limit of unanswered requests: {MOST_OPEN}, or 256 MiB of them");
            return Err(ResponseError::refused(Reason::Limit, message));
        }
        if let Some(subscription) = subscription {
            table.subscription = subscription.events;
        }
        table.last_id += 1;
        let id = table.last_id;
        let line = match params {
            "null" => format!(r#"{{"id":{id},"method":{}}}"#, json!(method)),
            _ => format!(r#"{{"id":{id},"method":{},"params":{params}}}"#, json!(method)),
        };
        let (reply, receiver) = oneshot::channel();
        table.bytes += line.len();
        table.open.insert(id, Open { line: line.into(), reply });
        self.unsent.notify_one();
        Ok(receiver)
    }

    /// The next request to write, or `None` once the client is closing and all are written.
    pub async fn next_line(&self) -> Option<Utf8Bytes> {
        loop {
            let closing = self.closing.borrow().is_some();
            let line = lock(&self.table).next_unwritten();
            if line.is_some() || closing {
                return line;
            }
            self.unsent.notified().await;
        }
    }

    /// Routes a line from the runtime. A call to a module is handed back, as its id and method.
    pub fn receive(&self, line: &str) -> Option<(Value, String)> {
        let head: Head = parse_json(line).ok()?;
        if let Some(position) = head.position {
            let mut table = lock(&self.table);
            table.position = table.position.max(position);
        }
        match head {
            Head { r#type: Some(kind), stopped, .. } if self.hub.wants(&kind) => {
                let mut event = parse_json(line).map(ClientEvent::Runtime);
                if let Ok(ClientEvent::Runtime(RuntimeEvent::Exit { reason, .. })) = &mut event
                    && stopped == Some(true)
                {
                    *reason = Some("stopped".into());
                }
                self.hub.publish(event.or_else(|_| parse_json(line).map(ClientEvent::Other)).ok()?, line.len());
            }
            Head { r#type: None, id: Some(id), method: Some(method), .. } => return Some((id, method)),
            Head { r#type: None, id: Some(id), .. } => {
                let outcome = parse_json(line).map_err(unreadable).and_then(Response::outcome);
                self.settle(id.as_u64()?, outcome);
            }
            _ => {}
        }
        None
    }

    /// Every way to end a request goes through here.
    fn settle(&self, id: u64, outcome: Result<Value, ResponseError>) {
        let mut table = lock(&self.table);
        let Some(open) = table.open.remove(&id) else { return };
        table.bytes -= open.line.len();
        drop(table);
        let _ = open.reply.send(Reply { outcome, after: self.hub.count() });
    }

    fn fail_through(&self, last: u64, reason: &str) {
        let ids: Vec<u64> = lock(&self.table).open.range(..=last).map(|(id, _)| *id).collect();
        for id in ids {
            self.settle(id, Err(disconnected(reason)));
        }
    }

    /// Gives up the request that the runtime closed the socket over, which would close the next socket too.
    pub fn refuse_largest(&self) {
        let table = lock(&self.table);
        let sizes = table.open.range(..=table.written).map(|(id, open)| (open.line.len(), *id));
        let Some((bytes, id)) = sizes.max() else { return };
        drop(table);
        let message = format!("a request of {bytes} bytes is over the runtime's limit for one frame (--max-frame)");
        self.settle(id, Err(ResponseError::refused(Reason::Limit, message)));
    }

    pub fn resume_params(&self, client: &str) -> ResumeParams {
        let table = lock(&self.table);
        ResumeParams {
            client: client.to_owned(),
            journal: table.journal.clone(),
            position: table.journal.is_some().then_some(table.position),
            events: table.subscription.clone(),
        }
    }

    /// Begins a new socket: the open requests are written again, or fail if the runtime cannot tell repeats.
    pub fn resumed(&self, result: ResumeResult) {
        let mut table = lock(&self.table);
        table.written = 0;
        let former = table.journal.replace(result.journal.clone());
        if !result.resumed {
            table.position = result.position;
            let last = table.ever_written;
            drop(table);
            if let Some(former) = former {
                lock(&self.subscription).forget_sent();
                self.resubscribe();
                self.fail_through(last, "the runtime could not resume this client after a break");
                self.hub.lost_place(former != result.journal);
            }
        }
        self.connection.send_replace(Connection::Connected);
    }

    pub fn begin_closing(&self, grace: Duration) {
        self.closing.send_if_modified(|closing| {
            let is_first = closing.is_none();
            closing.get_or_insert(grace);
            is_first
        });
        self.unsent.notify_one();
    }

    /// Waits until the application wants the connection ended, and gives its grace.
    pub async fn closing(&self) -> Duration {
        self.closing.subscribe().wait_for(Option::is_some).await.ok().and_then(|grace| *grace).unwrap_or_default()
    }

    /// Ends the connection for good. Only the first call counts.
    pub fn end(&self, reason: String) {
        {
            let mut table = lock(&self.table);
            if table.ended.is_some() {
                return;
            }
            table.ended = Some(reason.clone());
        }
        // The state changes first and is announced last, so whoever wakes in between sees it closed.
        self.connection.send_if_modified(|state| {
            *state = Connection::Closed { reason: reason.clone() };
            false
        });
        self.hub.emit(ClientEvent::Closed { reason: reason.clone() });
        self.fail_through(u64::MAX, &reason);
        self.connection.send_modify(|_| {});
    }
}

/// Ends the link when its transport's task is dropped, so that no request outlives the task that would answer it.
pub(super) struct EndOnDrop(pub std::sync::Arc<Link>);

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.0.end("the tokio runtime of this client has ended".into());
    }
}

impl Table {
    fn next_unwritten(&mut self) -> Option<Utf8Bytes> {
        let (&id, open) = self.open.range(self.written + 1..).next()?;
        self.written = id;
        self.ever_written = self.ever_written.max(id);
        Some(open.line.clone())
    }
}

/// Adds the event types that the client itself depends on. Sequences run across three types, so those go together.
fn widen(params: &str) -> Option<SubscribeParams> {
    const SEQUENCED: [&str; 4] = ["acpNotification", "acpAgentRequest", "outbound", "epochChanged"];
    let mut params = serde_json::from_str::<Option<SubscribeParams>>(params).ok()?.unwrap_or_default();
    if let Some(events) = &mut params.events {
        if events.iter().any(|event| SEQUENCED.contains(&event.as_str())) {
            events.extend(SEQUENCED.map(String::from));
        }
        events.extend(["exit", "lagged"].map(String::from));
        events.sort();
        events.dedup();
    }
    Some(params)
}

pub(super) fn disconnected(reason: &str) -> ResponseError {
    ResponseError::new(ResponseError::DISCONNECTED, format!("no connection to the runtime: {reason}"))
}

pub(super) fn unreadable(error: serde_json::Error) -> ResponseError {
    ResponseError::new(INTERNAL_ERROR, format!("cannot read the runtime's answer: {error}"))
}
