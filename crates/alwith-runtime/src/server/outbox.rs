//! `/outbox`, where whoever holds the runtime collects its webhook events, to sign and post them itself.

use std::sync::Arc;

use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use tokio::sync::{Notify, oneshot};

use super::Server;
use crate::hub::Event;
use crate::metrics::METRICS;
use crate::web::{self, Reply, plain};

pub const PATH: &str = "/outbox";

impl Server {
    /// Answers a request for [`PATH`] and `rest`. `added` is notified of each new event.
    pub(super) async fn outbox(&self, method: &Method, rest: &str, added: &Arc<Notify>) -> Reply {
        let only = |method| web::with_header(plain(StatusCode::METHOD_NOT_ALLOWED, ""), header::ALLOW, method);
        match rest.strip_prefix('/') {
            None if !rest.is_empty() => plain(StatusCode::NOT_FOUND, ""),
            None if method == Method::GET => self.oldest_event(added).await,
            None => only("GET"),
            Some(number) if method == Method::DELETE => self.remove_events(number).await,
            Some(_) => only("DELETE"),
        }
    }

    async fn oldest_event(&self, added: &Notify) -> Reply {
        let event = loop {
            // Made before the read, so that an event which comes in between is not missed.
            let is_added = added.notified();
            match self.read(|reader| reader.queued_event_after(0)).await {
                Ok(Some(event)) => break event,
                Ok(None) => is_added.await,
                Err(_) => return plain(StatusCode::SERVICE_UNAVAILABLE, "the outbox cannot be read"),
            }
        };
        let mut reply = web::with_header(plain(StatusCode::OK, event.body), header::CONTENT_TYPE, "application/json");
        reply.headers_mut().insert("alwith-event-number", event.number.into());
        if let Ok(id) = HeaderValue::try_from(event.id) {
            reply.headers_mut().insert("webhook-id", id);
        }
        reply
    }

    async fn remove_events(&self, number: &str) -> Reply {
        let Some(number) = number.parse::<i64>().ok().and_then(|number| u64::try_from(number).ok()) else {
            return plain(StatusCode::BAD_REQUEST, "expected /outbox/N, with the Alwith-Event-Number of an event");
        };
        let (reply, is_removed) = oneshot::channel();
        self.tell(Event::Collected(number, reply)).await;
        if is_removed.await != Ok(true) {
            return plain(StatusCode::SERVICE_UNAVAILABLE, "the outbox cannot be written");
        }
        METRICS.webhook_delivered.inc();
        plain(StatusCode::NO_CONTENT, "")
    }
}
