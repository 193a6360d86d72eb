//! The hub's end of each connection. The hub never waits for one: a connection makes room before it sends a request.

use std::collections::HashMap;
use std::sync::Arc;

use alwith_api::{Reason, ResponseError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use super::{Feed, QUEUE};
use crate::config::limits::{Limits, too_large};
use crate::core::state::{ConnectionKey, ConversationKey};
use crate::core::{Job, Wanted};

/// How many jobs, and how many stored responses, may wait for a connection that does not read.
const JOBS: usize = 4096 + 4 * QUEUE;
const RESPONSES: usize = 256 * 1024;

/// What a connection wants to be shown, and the entry from which on.
pub type Subscribed = (u64, Wanted);

/// A job that is to be done after the entries before `after`.
#[derive(Debug)]
pub struct QueuedJob {
    pub after: u64,
    pub job: Job,
    /// A relay's share of its module's unread input.
    pub _share: Option<OwnedSemaphorePermit>,
}

/// A response that has been stored for a connection.
#[derive(Debug, Clone, Copy)]
pub struct StoredResponse {
    /// Its entry.
    pub index: u64,
    /// The request that it answers.
    pub id: u64,
}

/// What the hub has for a connection, besides the journal.
#[derive(Debug)]
pub struct Mailbox {
    pub jobs: mpsc::Receiver<QueuedJob>,
    /// These must not wait behind a slow job. Each comes with a job, and that bounds them.
    pub subscriptions: mpsc::UnboundedReceiver<Subscribed>,
    /// Where its responses are, so that it can tell which are lost if it cannot read them.
    pub responses: mpsc::Receiver<StoredResponse>,
}

/// The filling ends of a [`Mailbox`].
#[derive(Debug, Clone)]
pub struct Backlog {
    jobs: mpsc::Sender<QueuedJob>,
    responses: mpsc::Sender<StoredResponse>,
}

impl Backlog {
    /// Waits until the mailbox can take all that further requests may bring.
    pub async fn make_room(&self) {
        if self.jobs.capacity() <= QUEUE {
            drop(self.jobs.reserve_many(QUEUE + 1).await);
        }
        if self.responses.capacity() <= RESPONSES / 2 {
            drop(self.responses.reserve_many(RESPONSES / 2 + 1).await);
        }
    }
}

/// What a connection is given when it is admitted.
#[derive(Debug)]
pub struct Admission {
    pub key: ConnectionKey,
    /// The one conversation that it may be shown; `None` for all.
    pub only: Option<ConversationKey>,
    /// The head of the journal when it connected.
    pub head: u64,
    pub feed: watch::Receiver<Feed>,
    pub mailbox: Mailbox,
    pub backlog: Backlog,
    /// Resolves when the connection is to end.
    pub closed: oneshot::Receiver<()>,
}

struct Connection {
    backlog: Backlog,
    subscriptions: mpsc::UnboundedSender<Subscribed>,
    unread_input: Arc<Semaphore>,
    _closed: oneshot::Sender<()>,
}

pub(super) struct Connections {
    open: HashMap<ConnectionKey, Connection>,
    max_input: usize,
}

impl Connections {
    pub fn new(limits: &Limits) -> Self {
        Self { open: HashMap::new(), max_input: limits.max_input }
    }

    pub fn admit(
        &mut self,
        key: ConnectionKey,
        only: Option<ConversationKey>,
        feed: watch::Receiver<Feed>,
    ) -> Admission {
        let (send_job, jobs) = mpsc::channel(JOBS);
        let (send_response, responses) = mpsc::channel(RESPONSES);
        let (send_subscription, subscriptions) = mpsc::unbounded_channel();
        let (_closed, closed) = oneshot::channel();
        let backlog = Backlog { jobs: send_job, responses: send_response };
        let unread_input = Arc::new(Semaphore::new(self.max_input.min(u32::MAX as usize >> 3)));
        let connection =
            Connection { backlog: backlog.clone(), subscriptions: send_subscription, unread_input, _closed };
        self.open.insert(key, connection);
        let head = feed.borrow().head;
        Admission { key, only, head, feed, mailbox: Mailbox { jobs, subscriptions, responses }, backlog, closed }
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn close(&mut self, key: ConnectionKey) {
        self.open.remove(&key);
    }

    pub fn subscribe(&self, key: ConnectionKey, subscribed: Subscribed) {
        if let Some(connection) = self.open.get(&key) {
            let _ = connection.subscriptions.send(subscribed);
        }
    }

    pub fn note_response(&self, key: ConnectionKey, response: StoredResponse) {
        if let Some(connection) = self.open.get(&key) {
            let _ = connection.backlog.responses.try_send(response);
        }
    }

    /// Fails only for a request to a module that takes no more.
    pub fn assign(&self, key: ConnectionKey, job: Job, after: u64) -> Result<(), ResponseError> {
        let Some(connection) = self.open.get(&key) else { return Ok(()) };
        let mut share = None;
        if let Job::Relay(_, line) = &job {
            share = connection.unread_input.clone().try_acquire_many_owned(line.len() as u32).ok();
            if share.is_none() {
                return Err(too_large("the module's unread input", self.max_input, "max-input"));
            }
            if connection.backlog.jobs.capacity() < 2 * QUEUE {
                return Err(ResponseError::refused(Reason::Limit, "the module is not reading its input"));
            }
        }
        let _ = connection.backlog.jobs.try_send(QueuedJob { after, job, _share: share });
        Ok(())
    }
}
