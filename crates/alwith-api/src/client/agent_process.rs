//! One process under an agent id, up to the next `exit` of that id.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use super::lock;
use crate::{Activity, AgentGoneError};

/// What a hub has heard of one process.
pub(crate) struct AgentProcess {
    pub agent_id: String,
    end: watch::Sender<Option<AgentGoneError>>,
    /// The sessions that are in a turn. Only a hand-written port needs them, so only its hub notes them.
    busy: Mutex<HashMap<String, Activity>>,
}

impl AgentProcess {
    pub(super) fn new(agent_id: &str) -> Self {
        Self { agent_id: agent_id.to_owned(), end: watch::Sender::new(None), busy: Mutex::default() }
    }

    /// How it ended, or `None` while it runs.
    pub fn ended(&self) -> Option<AgentGoneError> {
        self.end.borrow().clone()
    }

    pub async fn wait_for_end(&self) -> AgentGoneError {
        let mut changes = self.end.subscribe();
        loop {
            if let Some(gone) = self.ended() {
                return gone;
            }
            let _ = changes.changed().await;
        }
    }

    /// What a session last said that it is doing.
    pub fn activity(&self, session_id: &str) -> Activity {
        lock(&self.busy).get(session_id).copied().unwrap_or(Activity::Idle)
    }

    /// Takes the params of a `state_update`.
    pub(super) fn note_state(&self, params: &Value) {
        let Some(session_id) = params["sessionId"].as_str() else { return };
        match Activity::deserialize(&params["update"]["state"]) {
            Ok(Activity::Idle) => {
                lock(&self.busy).remove(session_id);
            }
            Ok(state @ (Activity::Running | Activity::RequiresAction)) => {
                lock(&self.busy).insert(session_id.to_owned(), state);
            }
            _ => {}
        }
    }

    pub(super) fn exited(&self, gone: AgentGoneError) {
        self.end.send_replace(Some(gone));
    }

    /// The connection has ended, so nothing more will be heard of it.
    pub(super) fn cut_off(&self, reason: &str) {
        let reason = Some(reason.into());
        self.exited(AgentGoneError { agent_id: self.agent_id.clone(), reason, ..Default::default() });
    }
}
