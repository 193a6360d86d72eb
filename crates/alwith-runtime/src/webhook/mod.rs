//! Posts the events of the journal's outbox to `--webhook`, one at a time and in order. It has a thread of its own,
//! which nothing waits for: an event stays in the outbox until the receiver has taken it.

mod signature;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::Args;
use signature::Secret;
use tokio::sync::Notify;
use ureq::http::header::RETRY_AFTER;

use crate::config::limits::{self, Limits};
use crate::http_client::{Client, Url};
use crate::journal::Reader;
use crate::metrics::METRICS;

const SECRET_VARIABLE: &str = "ALWITH_RUNTIME_WEBHOOK_SECRET";
const HEADING: &str = "Webhooks";

/// The pause after a failure doubles from the first of these to the second. A receiver may ask for up to the third.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(600);

/// The flags.
#[derive(Debug, Args)]
#[group(id = "webhook-options")]
pub struct Options {
    /// Post here when a turn ends or a conversation needs a person, signed with ALWITH_RUNTIME_WEBHOOK_SECRET
    #[arg(long, env = "ALWITH_RUNTIME_WEBHOOK", hide_env_values = true, value_name = "URL", help_heading = HEADING)]
    webhook: Option<String>,
    /// How long the receiver may take to answer
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = limits::duration, help_heading = HEADING)]
    webhook_timeout: Duration,
    /// Undelivered events kept, after which the oldest go; at most a sixteenth of --max-history
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = limits::size, help_heading = HEADING)]
    max_webhook_backlog: usize,
}

impl Options {
    /// How many bytes of events the outbox may hold. It is part of the journal, and must not push out the history.
    pub fn max_backlog(&self, limits: &Limits) -> usize {
        self.max_webhook_backlog.min(limits.max_history / 16)
    }
}

/// Where events go, and how they are signed.
pub struct Webhook {
    client: Client,
    secret: Secret,
    /// How many bytes of events the outbox may hold.
    pub max_backlog: usize,
}

/// A post that the receiver has not taken.
pub struct Failure {
    pub cause: String,
    /// The pause that the receiver has asked for.
    retry_after: Option<Duration>,
}

impl Failure {
    fn new(cause: String) -> Self {
        Self { cause, retry_after: None }
    }

    /// How long to wait before the next try.
    pub fn pause_after(&self, earlier_failures: u32) -> Duration {
        let doubled = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(earlier_failures)).min(LONGEST_PAUSE);
        doubled.max(self.retry_after.unwrap_or_default().min(LONGEST_ASKED_PAUSE))
    }
}

impl Webhook {
    /// The webhook that the flags and the environment describe, if any.
    pub fn new(options: &Options, limits: &Limits) -> Result<Option<Self>> {
        let Some(url) = &options.webhook else { return Ok(None) };
        let url = Url::parse(url).context("cannot use the URL of --webhook")?;
        let secret = std::env::var_os(SECRET_VARIABLE).context("it is not set");
        let secret = secret.and_then(|secret| Secret::parse(&secret.to_string_lossy())).with_context(|| {
            format!("--webhook needs a secret in {SECRET_VARIABLE}, such as \"whsec_$(openssl rand -base64 32)\"")
        })?;
        anyhow::ensure!(!options.webhook_timeout.is_zero(), "--webhook-timeout must be more than 0");
        let client = Client::new(url, options.webhook_timeout).context("cannot use the URL of --webhook")?;
        Ok(Some(Self { client, secret, max_backlog: options.max_backlog(limits) }))
    }

    /// Starts to deliver, and calls `delivered` with the number of each event that the receiver has taken.
    pub fn start(self, reader: Arc<Reader>, delivered: impl Fn(u64) + Send + 'static) -> Result<Sender> {
        let (wake, woken) = mpsc::sync_channel(1);
        std::thread::Builder::new().name("webhook".into()).spawn(move || self.deliver(&reader, &woken, delivered))?;
        Ok(Sender::Thread(wake))
    }

    fn deliver(&self, reader: &Reader, woken: &Receiver<()>, delivered: impl Fn(u64)) {
        let receiver = self.client.url().to_string();
        let mut last = 0;
        let mut failures = 0;
        loop {
            // It is read anew for each try, since its conversation may have been deleted meanwhile.
            let outcome = match reader.queued_event_after(last) {
                Ok(Some(event)) => self.post(&event.id, &event.body).map(|()| event.number),
                Ok(None) if woken.recv().is_ok() => continue,
                Ok(None) => return,
                Err(_) => Err(Failure::new("the outbox cannot be read".into())),
            };
            match outcome {
                Ok(number) => {
                    if failures > 0 {
                        tracing::info!(receiver, failures, "the webhook works again");
                    }
                    METRICS.webhook_delivered.inc();
                    delivered(number);
                    last = number;
                    failures = 0;
                }
                Err(failure) => {
                    METRICS.webhook_failures.inc();
                    let pause = failure.pause_after(failures);
                    tracing::warn!(
                        receiver,
                        cause = failure.cause,
                        retry_in_ms = pause.as_millis() as u64,
                        "webhook failed"
                    );
                    failures += 1;
                    std::thread::sleep(pause);
                }
            }
        }
    }

    /// The status decides. The body of the response is never read, so it can be neither slow nor endless.
    pub fn post(&self, id: &str, body: &str) -> Result<(), Failure> {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().to_string();
        let signature = self.secret.sign(id, &timestamp, body);
        let headers = [
            ("content-type", "application/json"),
            ("webhook-id", id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &signature),
        ];
        let response = self.client.post(&headers, body.as_bytes());
        let response = response.map_err(|error| Failure::new(error.to_string()))?;
        if response.status().is_success() {
            return Ok(());
        }
        let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure { cause: format!("HTTP {}", response.status()), retry_after: seconds.map(Duration::from_secs) })
    }
}

/// The hub's handle on whoever delivers.
pub enum Sender {
    Thread(SyncSender<()>),
    /// The requests that wait at `GET /outbox`.
    Collectors(Arc<Notify>),
}

impl Sender {
    /// Says that the outbox has more.
    pub fn wake(&self) {
        match self {
            Self::Thread(wake) => _ = wake.try_send(()),
            Self::Collectors(waiting) => waiting.notify_waiters(),
        }
    }
}
