//! Gives the machines' facts to the log and the metrics, once they are committed.

use std::time::Duration;

use alwith_api::TurnState;

use super::Hub;
use crate::core::state::{AgentKey, StopCause};
use crate::core::{AgentName, Fact, word};
use crate::logging::{self, EVERY};
use crate::metrics::METRICS;

/// Logs a line about an agent, with what it is known by.
macro_rules! log_agent {
    ($name:expr, $($rest:tt)*) => {{
        let AgentName { id, engine, pid, conversation } = $name;
        tracing::info!(target: EVERY, agent = id, engine, pid, conversation, $($rest)*)
    }};
}

impl Hub {
    pub(super) fn report(&self, fact: Fact) {
        match fact {
            Fact::AgentStarted(agent) => {
                METRICS.agent_starts.inc();
                log_agent!(agent, "agent started");
            }
            Fact::AgentNotStarted(AgentName { id, engine, conversation, .. }, cause) => {
                METRICS.agent_failures.inc();
                tracing::info!(agent = id, engine, conversation, cause, "agent did not start");
            }
            Fact::AgentExited { agent, status, stopping, fault, lived } => {
                let stopped = match stopping {
                    Some(StopCause::Asked | StopCause::Sleep | StopCause::RuntimeEnding) => true,
                    Some(StopCause::Untracked) | None => false,
                };
                let asleep = (stopping == Some(StopCause::Sleep)).then_some(true);
                if !stopped {
                    METRICS.agent_failures.inc();
                }
                let (code, signal) = (status.code, status.signal);
                log_agent!(agent, code, signal, stopped, asleep, cause = fault, lived_ms = lived, "agent exited");
            }
            Fact::Refused { client, method, refusal } => logging::refused_request(client.as_deref(), method, &refusal),
            Fact::AgentRefused(agent, refusal) => logging::refused_agent(&agent.id, &refusal),
            Fact::TurnEnded { conversation, state, reason, ran } => {
                METRICS.turn_ended(state, ran.map(Duration::from_millis));
                let outcome = word(&state);
                if matches!(state, TurnState::Failed | TurnState::TimedOut) {
                    let reason = reason.as_ref().map(word);
                    tracing::info!(conversation, outcome, reason, ran_ms = ran, "turn failed");
                } else {
                    tracing::debug!(target: EVERY, conversation, outcome, ran_ms = ran, "turn ended");
                }
            }
            Fact::Webhook(_) => {
                if let Some(webhook) = &self.webhook {
                    webhook.wake();
                }
            }
        }
    }

    /// A keeper has been reached. If its agent has a pid already, an earlier runtime started it.
    pub(super) fn report_adoption(&self, key: AgentKey) {
        let core = &self.machines.core;
        if core.state.agents.get(&key).is_some_and(|agent| agent.pid.is_some() && !agent.linked) {
            log_agent!(core.name_of(key), "agent adopted");
        }
    }
}
