//! Decides which of the agents' questions are the editor's, and asks them in its terms.

use alwith_api::{PendingAgentRequest, RunState};
use anyhow::Result;
use serde_json::{Value, json};

use super::Bridge;
use crate::acp::v1;
use crate::acp::view::{Phase, View};
use crate::calls;

impl Bridge<'_> {
    /// Makes a subagent's question one of the session that the editor has, unless the editor follows that subagent.
    async fn raise_to_known_session(&self, agent_id: &str, params: &mut Value) -> Result<()> {
        let is_known = |id: &str| self.views.iter().any(|(known, it)| known == id || it.current_session() == Some(id));
        let Some(session_id) = params["sessionId"].as_str().filter(|id| !is_known(id)) else { return Ok(()) };
        let may_be_shown = self.views.values().any(|view| view.agent_id == agent_id || view.agent_id.is_empty());
        if !may_be_shown || (self.is_own(agent_id) && self.host.shows_subagents()) {
            return Ok(());
        }
        if let Some(known) = calls::ancestors(&self.host.client, session_id).await?.into_iter().find(|id| is_known(id))
        {
            params["sessionId"] = known.into();
        }
        Ok(())
    }

    /// The editor's id of the request that an agent has tied a questionnaire to, if that is a request of the editor's.
    async fn tied_request(&self, agent_id: &str, params: &Value) -> Result<Option<Value>> {
        let Some(wire_id) = params.get("requestId").filter(|_| params["sessionId"].is_null()) else { return Ok(None) };
        if let Some(id) = self.requests.editors_id(wire_id) {
            return Ok(Some(id));
        }
        for (id, known) in self.requests.indirect() {
            let session_id = self.views.get(known).and_then(View::current_session).unwrap_or(known);
            if self.host.client.agent_for_session(session_id).await?.as_deref() == Some(agent_id) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    pub(super) async fn ask(&mut self, agent_id: String, mut request: PendingAgentRequest) -> Result<()> {
        self.raise_to_known_session(&agent_id, &mut request.params).await?;
        let tied_to = self.tied_request(&agent_id, &request.params).await?;
        let session_id = self.editors_id(&request.params);
        let is_own = self.is_own(&agent_id) || tied_to.is_some();
        match session_id.as_ref().and_then(|session_id| self.views.get_mut(session_id)) {
            Some(view) if view.phase != Phase::Live => {
                view.deferred.push(request);
                return Ok(());
            }
            None if !is_own => return Ok(()),
            _ => {}
        }
        let has_it = self.asked.values().any(|(agent, asked)| *agent == agent_id && asked.id == request.id);
        if has_it || taken_over(&self.states, &request, &self.host.name) {
            return Ok(());
        }
        let mut params = request.params.clone();
        if let Some(session_id) = session_id {
            params["sessionId"] = session_id.into();
        }
        if let Some(id) = tied_to {
            params["requestId"] = id;
        }
        if request.method == "session/request_permission" {
            v1::permission(&mut params);
        }
        self.last_id += 1;
        self.editor.send(json!({"id": self.last_id, "method": request.method, "params": params}))?;
        self.asked.insert(self.last_id, (agent_id, request));
        Ok(())
    }
}

/// Whether the session of a question is not owned by `label`, which then cannot answer it.
pub fn taken_over(states: &[RunState], request: &PendingAgentRequest, label: &str) -> bool {
    let state = states.iter().find(|state| request.params["sessionId"] == state.session_id);
    state.is_some_and(|state| !state.owner.ends_with(label))
}
