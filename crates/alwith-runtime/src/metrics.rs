//! The runtime's numbers, in Prometheus's text format. What happens is counted as it happens; what is, is looked up
//! for each scrape, so that nothing has to be kept in step.

use std::sync::LazyLock;
use std::time::Duration;

use alwith_api::{ConversationState, TurnState};
use prometheus_client::encoding::prometheus_text;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::core::word;
use crate::journal::Totals;

/// The upper bounds of the buckets, in seconds.
const TURN_BUCKETS: [f64; 12] = [0.5, 1., 2.5, 5., 10., 30., 60., 120., 300., 600., 1800., 3600.];
const COMMIT_BUCKETS: [f64; 10] = [0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.];

/// These have a series from the start, since a rate over a series that appears misses its first event.
const STATES: [ConversationState; 5] = {
    use ConversationState::*;
    [Asleep, Starting, Running, RequiresAction, Idle]
};
const OUTCOMES: [TurnState; 6] = {
    use TurnState::*;
    [Completed, Failed, Cancelled, Stopped, TimedOut, Withdrawn]
};

type Label = [(&'static str, String); 1];

/// What has happened since this runtime started.
pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub agent_starts: Counter,
    pub agent_failures: Counter,
    turns: Family<Label, Counter>,
    turn_seconds: Family<Label, Histogram>,
    refusals: Family<Label, Counter>,
    pub commit_seconds: Histogram,
    pub webhook_delivered: Counter,
    pub webhook_failures: Counter,
    pub webhook_dropped: Counter,
}

/// What the hub has in memory at one moment.
#[derive(Debug)]
pub struct Live {
    pub agents: usize,
    pub connections: usize,
    pub can_store: bool,
}

impl Metrics {
    fn new() -> Self {
        Self {
            agent_starts: Counter::default(),
            agent_failures: Counter::default(),
            turns: Family::default(),
            turn_seconds: Family::new_with_constructor(|| Histogram::new(TURN_BUCKETS)),
            refusals: Family::default(),
            commit_seconds: Histogram::new(COMMIT_BUCKETS),
            webhook_delivered: Counter::default(),
            webhook_failures: Counter::default(),
            webhook_dropped: Counter::default(),
        }
    }

    pub fn turn_ended(&self, outcome: TurnState, ran: Option<Duration>) {
        let label = [("outcome", word(&outcome))];
        self.turns.get_or_create(&label).inc();
        if let Some(ran) = ran {
            self.turn_seconds.get_or_create(&label).observe(ran.as_secs_f64());
        }
    }

    /// `reason` is one of a few fixed words.
    pub fn refused(&self, reason: &str) {
        self.refusals.get_or_create(&[("reason", reason.to_owned())]).inc();
    }

    /// The body of a scrape. It lacks the journal's totals if they could not be read.
    pub fn render(&self, live: &Live, totals: Option<&Totals>) -> String {
        for outcome in OUTCOMES {
            let label = [("outcome", word(&outcome))];
            drop(self.turns.get_or_create(&label));
            drop(self.turn_seconds.get_or_create(&label));
        }
        let mut registry = Registry::with_prefix("alwith");
        registry.register("agents", "Live agents", gauge(live.agents as u64));
        registry.register("agent_starts", "Agents that were started", self.agent_starts.clone());
        let help = "Agents that could not be started, or ended unasked";
        registry.register("agent_failures", help, self.agent_failures.clone());
        registry.register("connections", "Connected clients and modules", gauge(live.connections as u64));
        registry.register("refusals", "Refused connections and requests", self.refusals.clone());
        registry.register("turns", "Turns that have ended", self.turns.clone());
        registry.register("turn_duration_seconds", "How long turns ran", self.turn_seconds.clone());
        registry.register("journal_writable", "0 while commits fail", gauge(live.can_store.into()));
        registry.register("journal_commit_seconds", "How long commits took", self.commit_seconds.clone());
        registry.register("webhook_delivered", "Events that the receiver took", self.webhook_delivered.clone());
        registry.register("webhook_failures", "Posts that failed", self.webhook_failures.clone());
        registry.register("webhook_dropped", "Events dropped from a full outbox", self.webhook_dropped.clone());
        if let Some(totals) = totals {
            register_totals(&mut registry, totals);
        }
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}

fn register_totals(registry: &mut Registry, totals: &Totals) {
    let conversations = Family::<Label, Gauge>::default();
    let empty = STATES.map(|state| (word(&state), 0));
    for (state, count) in empty.iter().chain(&totals.conversations) {
        conversations.get_or_create(&[("state", state.clone())]).set(*count as i64);
    }
    registry.register("conversations", "Conversations in each state", conversations);
    registry.register("turns_waiting", "Turns that have not gone to an agent", gauge(totals.waiting_turns));
    registry.register("journal_size_bytes", "The journal's files", gauge(totals.bytes));
    registry.register("webhook_backlog", "Events that are not delivered", gauge(totals.outbox_events));
    registry.register("webhook_backlog_bytes", "The size of those events", gauge(totals.outbox_bytes));
}

fn gauge(value: u64) -> ConstGauge {
    ConstGauge::new(value as i64)
}
