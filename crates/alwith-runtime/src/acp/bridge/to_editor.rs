//! Tells the editor what agents say, and follows what becomes of them.

use std::collections::HashMap;

use alwith_api::{Activity, ClientEvent, ConversationChange, PendingAgentRequest, RunState, RuntimeEvent};
use anyhow::{Result, bail};
use futures_util::FutureExt;
use serde_json::{Value, json};

use super::questions::taken_over;
use super::{Bridge, Finished};
use crate::acp::view::Phase;
use crate::calls;

impl Bridge<'_> {
    /// Passes on the updates that the conversation of a loaded session has ready.
    pub(super) async fn show_arrived(&mut self, editors_id: &str) -> Result<()> {
        let Some(view) = self.views.get_mut(editors_id) else { return Ok(()) };
        while let Some((_, follower)) = &mut view.conversation
            && let Some(change) = follower.recv_arrived().await?
        {
            if let ConversationChange::Update { session_id, update, .. } = change
                && follower.snapshot().info.sessions.iter().any(|own| own.session_id == session_id)
            {
                for update in view.show(update) {
                    self.editor.send(
                        json!({"method": "session/update", "params": {"sessionId": editors_id, "update": update}}),
                    )?;
                }
            }
        }
        Ok(())
    }

    pub(super) async fn relay_arrived(&mut self) -> Result<()> {
        while let Some(event) = self.events.recv_arrived().await {
            self.relay(event).await?;
        }
        Ok(())
    }

    pub(super) async fn relay(&mut self, event: ClientEvent) -> Result<()> {
        let event = match event {
            ClientEvent::Runtime(event) => event,
            ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
            _ => return Ok(()),
        };
        match event {
            RuntimeEvent::AcpNotification { agent_id, method, params, .. } => {
                self.tell(&agent_id, &method, params).await?
            }
            RuntimeEvent::AcpAgentRequest { agent_id, id, method, params, position, .. } => {
                self.ask(agent_id, PendingAgentRequest { id, method, params, position }).await?;
            }
            RuntimeEvent::RequestSettled { agent_id, id, .. } => {
                let views =
                    self.views.values_mut().filter(|view| view.agent_id == agent_id || view.agent_id.is_empty());
                for view in views {
                    view.deferred.retain(|request| request.id != id);
                }
                for (asked, _) in self.asked.extract_if(|_, (agent, request)| *agent == agent_id && request.id == id) {
                    self.editor.withdraw(asked)?;
                }
            }
            RuntimeEvent::RunStates { sessions } => {
                self.states = sessions;
                let moved = |request: &PendingAgentRequest| taken_over(&self.states, request, &self.host.name);
                for (asked, _) in self.asked.extract_if(|_, (_, request)| moved(request)) {
                    self.editor.withdraw(asked)?;
                }
                self.take_back();
            }
            RuntimeEvent::Exit { agent_id, stderr, reason, .. } if agent_id == self.host.name => {
                return Err(calls::agent_ended(reason.as_deref(), &stderr));
            }
            RuntimeEvent::Exit { agent_id, .. } => self.views.retain(|_, view| view.agent_id != agent_id),
            _ => {}
        }
        Ok(())
    }

    /// Owns each agent that was started for this editor again, once whoever took it has left it at rest. As an orphan
    /// it would be cleared up.
    fn take_back(&mut self) {
        let mut by_agent = HashMap::<&str, Vec<&RunState>>::new();
        for (known, view) in self.views.iter().filter(|(_, view)| self.is_own(&view.agent_id)) {
            let session_id = view.current_session().unwrap_or(known);
            let state = self.states.iter().find(|state| state.session_id == session_id);
            by_agent.entry(&view.agent_id).or_default().extend(state);
        }
        let is_left =
            |state: &&RunState| state.owner.is_empty() && matches!(state.state, Activity::Idle | Activity::Done);
        for state in by_agent.values().filter(|states| states.iter().all(is_left)).filter_map(|states| states.first()) {
            let attach = self.host.client.attach_session(&state.session_id);
            let attach = attach.with(|params| params.owner = Some(self.host.name.clone()));
            self.work.push(attach.map(|_| Finished::Quietly).boxed_local());
        }
    }

    async fn tell(&mut self, agent_id: &str, method: &str, mut params: Value) -> Result<()> {
        let session_id = self.editors_id(&params);
        let is_own = self.is_own(agent_id);
        let told = match session_id.as_ref().and_then(|session_id| self.views.get_mut(session_id)) {
            Some(view) if method == "session/update" && view.conversation.is_some() => {
                return self.show_arrived(&session_id.unwrap_or_default()).await;
            }
            // It is being opened, and its follower will have this.
            Some(view) if method == "session/update" && view.phase == Phase::Hidden => Ok(()),
            Some(view) if method == "session/update" => {
                let mut shown = view.show(params["update"].take()).into_iter();
                shown.try_for_each(|update| {
                    params["update"] = update;
                    self.editor.send(json!({"method": method, "params": params}))
                })
            }
            // The agent's ids are not the editor's; `requestSettled` follows and withdraws the right one.
            _ if method == "$/cancel_request" || !is_own => Ok(()),
            None if session_id.is_some() && self.creating > 0 => Ok(()),
            _ if params["update"]["_meta"]["alwith"]["synthetic"] == true => Ok(()),
            _ => self.editor.send(json!({"method": method, "params": params})),
        };
        Ok(told?)
    }
}
