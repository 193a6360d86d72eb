//! The server's numbers, in Prometheus's text format. No label names a space, so their number is bounded.

use std::sync::LazyLock;

use prometheus_client::encoding::prometheus_text;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

/// The upper bounds of the buckets, in seconds.
const START_BUCKETS: [f64; 8] = [0.01, 0.025, 0.05, 0.1, 0.2, 0.5, 2., 10.];

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    connections: Gauge::default(),
    refusals: Family::default(),
    running: Gauge::default(),
    start_seconds: Histogram::new(START_BUCKETS),
    start_failures: Counter::default(),
    webhook_delivered: Counter::default(),
    webhook_failures: Counter::default(),
    webhook_dropped: Counter::default(),
});

pub struct Metrics {
    pub connections: Gauge,
    refusals: Family<[(&'static str, String); 1], Counter>,
    pub running: Gauge,
    pub start_seconds: Histogram,
    pub start_failures: Counter,
    pub webhook_delivered: Counter,
    pub webhook_failures: Counter,
    pub webhook_dropped: Counter,
}

/// Adds one to a gauge while it lives.
pub struct Counted(&'static Gauge);

impl Counted {
    pub fn new(gauge: &'static Gauge) -> Self {
        gauge.inc();
        Self(gauge)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn refused(&self, reason: &str) {
        self.refusals.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    /// The body of a scrape. `spaces` is how many are on this machine's disk, if it is a host.
    pub fn render(&self, spaces: Option<usize>) -> String {
        let mut registry = Registry::with_prefix("alwith_server");
        registry.register("connections", "Clients connected to this gateway", self.connections.clone());
        registry.register("refusals", "Refused connections", self.refusals.clone());
        if let Some(spaces) = spaces {
            registry.register("spaces", "Spaces on this host's disk", ConstGauge::new(spaces as i64));
            registry.register("spaces_running", "Spaces that have a sandbox", self.running.clone());
            registry.register("space_start_seconds", "The time to make a sandbox", self.start_seconds.clone());
            registry.register("space_start_failures", "Sandboxes that were not made", self.start_failures.clone());
            registry.register("webhook_delivered", "Events that the receiver took", self.webhook_delivered.clone());
            registry.register("webhook_failures", "Posts that failed", self.webhook_failures.clone());
            registry.register("webhook_dropped", "What spaces gave that was no event", self.webhook_dropped.clone());
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
