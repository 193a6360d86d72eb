//! What a chat does about the runtime's events and its conversation's changes.

use std::io;

use alwith_api::{ClientEvent, ConversationChange, ConversationState, PendingAgentRequest, RuntimeEvent, WaitsFor};
use anyhow::{Result, bail};

use super::Chat;
use crate::calls;
use crate::cli::stop;
use crate::cli::style::{ASKING, DIM};

impl Chat {
    pub(super) async fn handle_arrived(&mut self) -> Result<()> {
        while let Some(event) = self.events.recv_arrived().await {
            self.handle(event).await?;
        }
        self.show_arrived().await
    }

    pub(super) async fn show_arrived(&mut self) -> Result<()> {
        while let Some(follower) = &mut self.follower
            && let Some(change) = follower.recv_arrived().await?
        {
            self.show(change)?;
        }
        Ok(())
    }

    pub(super) fn show(&mut self, change: ConversationChange) -> Result<()> {
        let Some(info) = self.follower.as_ref().map(|follower| &follower.snapshot().info) else { return Ok(()) };
        let is_own = |session_id: &str| info.sessions.iter().any(|session| session.session_id == session_id);
        match change {
            ConversationChange::Update { session_id, update, .. } if is_own(&session_id) => {
                if self.transcript.prints(&update) {
                    self.make_room()?;
                }
                self.transcript.update(&update)?;
            }
            ConversationChange::Gap { session_id, from, to, .. } if is_own(&session_id) => self.tell_gap(from, to)?,
            ConversationChange::Info | ConversationChange::Reset => {
                self.busy = info.turn_id.is_some()
                    || info.state == ConversationState::Running
                    || info.waits_for == Some(WaitsFor::Question);
                if info.owner.as_ref().zip(self.label.as_ref()).is_some_and(|(owner, label)| !owner.ends_with(label)) {
                    bail!("another client has taken this session over");
                }
                let advice = stop::advice_on_leftovers(info);
                if advice != self.told_leftovers {
                    self.told_leftovers.clone_from(&advice);
                    self.make_room()?;
                    self.note(ASKING, advice.as_deref().unwrap_or("What the cancel left running has ended."))?;
                }
            }
            ConversationChange::Deleted => bail!("the conversation was deleted"),
            _ => {}
        }
        Ok(())
    }

    fn tell_gap(&mut self, from: u64, to: u64) -> io::Result<()> {
        self.note(DIM, &format!("[frames {from} to {to} are no longer stored]"))
    }

    pub(super) async fn handle(&mut self, event: ClientEvent) -> Result<()> {
        // What the agent said before it asked or ended comes first.
        self.show_arrived().await?;
        let is_shown = |session_id: Option<&str>| self.follower.is_none() && session_id == Some(&self.session_id);
        let event = match event {
            ClientEvent::Runtime(event) => event,
            ClientEvent::Gap { session_id, from, to } if is_shown(Some(&session_id)) => {
                return Ok(self.tell_gap(from, to)?);
            }
            ClientEvent::Closed { reason } => bail!("the connection to the runtime ended: {reason}"),
            _ => return Ok(()),
        };
        let answer = match event {
            RuntimeEvent::AcpNotification { agent_id, method, params, .. } if agent_id == self.agent_id => {
                if method == "session/update" && is_shown(params["sessionId"].as_str()) {
                    self.transcript.update(&params["update"])?;
                }
                self.requests.on_notification(&method, &params)
            }
            RuntimeEvent::AcpAgentRequest { agent_id, id, method, params, position, .. }
                if agent_id == self.agent_id =>
            {
                self.receive(PendingAgentRequest { id, method, params, position }).await?
            }
            RuntimeEvent::RequestSettled { agent_id, id, .. } if agent_id == self.agent_id => {
                self.requests.settled(&id);
                None
            }
            // Without a label there is one prompt, whose error tells of the exit.
            RuntimeEvent::Exit { agent_id, stderr, reason, .. }
                if agent_id == self.agent_id && self.label.is_some() =>
            {
                return Err(calls::agent_ended(reason.as_deref(), &stderr));
            }
            _ => None,
        };
        self.respond(answer).await
    }
}
