//! Collects a space's webhook events, and signs and posts them here, so that the key never enters a sandbox. An event
//! stays in the space's journal until the receiver has taken it.

use std::sync::Arc;
use std::time::Duration;

use alwith_runtime::embedding::Webhook;
use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Limited};
use hyper::{Request, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::runtime;
use crate::metrics::METRICS;
use crate::store::{Key, Store};

/// A larger event is dropped.
const MAX_EVENT_BYTES: usize = 8 * 1024 * 1024;

/// A space can make up events, so it gets no more of the receiver than one post in this time.
const PACE: Duration = Duration::from_millis(25);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Only `space` is the server's word. It is never read from the space, and no other field of the space's gets through.
#[derive(Serialize, Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    timestamp: String,
    #[serde(skip_deserializing)]
    space: String,
    data: Box<RawValue>,
}

/// Runs for ever.
pub async fn collect(store: &Store, space: &str, webhook: Arc<Webhook>) {
    let mut failures = 0;
    loop {
        let pause = deliver_next(store, space, &webhook, &mut failures).await.unwrap_or_else(|error| {
            tracing::debug!(space, cause = format!("{error:#}"), "cannot collect webhook events");
            PAUSE_AFTER_FAILURE
        });
        tokio::time::sleep(pause).await;
    }
}

/// Waits for an event and posts it once. Gives the pause before the next.
async fn deliver_next(store: &Store, space: &str, webhook: &Arc<Webhook>, failures: &mut u32) -> Result<Duration> {
    let key = Key::of(space);
    let (head, body) = runtime::request(store, key, Request::get("/outbox")).await?.into_parts();
    ensure!(head.status == StatusCode::OK, "the runtime has answered HTTP {}", head.status);
    let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
    let number: u64 =
        header("alwith-event-number").and_then(|number| number.parse().ok()).context("it has no number")?;
    // No space can take the id of another's event, which a receiver would then skip as a repeat.
    let id = format!("msg_{:.32x}", Sha256::digest(format!("{key} {}", header("webhook-id").unwrap_or_default())));
    let event = match Limited::new(body, MAX_EVENT_BYTES).collect().await {
        Ok(body) => serde_json::from_slice::<Event>(&body.to_bytes()).ok(),
        Err(error) if error.is::<http_body_util::LengthLimitError>() => None,
        Err(error) => anyhow::bail!(error),
    };
    if let Some(event) = event {
        let (body, poster) = (serde_json::to_string(&Event { space: space.into(), ..event })?, webhook.clone());
        if let Err(failure) = tokio::task::spawn_blocking(move || poster.post(&id, &body)).await? {
            METRICS.webhook_failures.inc();
            let pause = failure.pause_after(*failures);
            *failures += 1;
            tracing::warn!(space, cause = failure.cause, retry_in_ms = pause.as_millis() as u64, "webhook failed");
            return Ok(pause);
        }
        METRICS.webhook_delivered.inc();
    } else {
        METRICS.webhook_dropped.inc();
        tracing::error!(space, count = 1, cause = "it is malformed, or over 8 MiB", "webhook events dropped");
    }
    *failures = 0;
    runtime::request(store, key, Request::delete(format!("/outbox/{number}"))).await?;
    Ok(PACE)
}
