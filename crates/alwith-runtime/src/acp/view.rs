//! What the editor is shown of one session.

use alwith_api::{Conversation, Follower, PendingAgentRequest};
use serde_json::Value;

use super::v1::{self, Downgrade};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// Being opened, or read through in silence: nothing is passed on.
    #[default]
    Hidden,
    /// Its history is being passed on, the user's side too.
    Replaying,
    Live,
}

#[derive(Default)]
pub struct View {
    pub agent_id: String,
    /// Whether that agent was started for this editor's load.
    pub woken: bool,
    /// Present if the editor loaded or resumed the session. Its updates then come from the follower.
    pub conversation: Option<(Conversation, Follower)>,
    pub phase: Phase,
    /// Present if the agent speaks v2.
    pub downgrade: Option<Downgrade>,
    /// Questions that wait until the editor knows the session.
    pub deferred: Vec<PendingAgentRequest>,
    /// The latest options, in v1's shape.
    pub options: Option<Value>,
    /// The latest list of commands, if it came before the editor knew the session.
    pub commands: Option<Value>,
    /// The runtime has announced this turn's prompt, so a v1 agent's own echo would double it.
    prompt_announced: bool,
}

impl View {
    pub fn live(agent_id: String) -> Self {
        Self { agent_id, phase: Phase::Live, ..Self::default() }
    }

    /// The session that the agent has, if the editor's was loaded: a switch or a restart may have begun another.
    pub fn current_session(&self) -> Option<&str> {
        self.conversation.as_ref()?.1.snapshot().info.session_id.as_deref()
    }

    /// The updates to send for one from the session's history.
    pub fn show(&mut self, update: Value) -> Vec<Value> {
        let synthetic = update["_meta"]["alwith"]["synthetic"] == true;
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let from_user = kind.starts_with("user_message");
        let echo = from_user && !synthetic && self.prompt_announced;
        match kind {
            "config_option_update" => self.options = Some(v1::options(update["configOptions"].clone())),
            "available_commands_update" if self.phase != Phase::Live => {
                self.commands = Some(update);
                return Vec::new();
            }
            // The runtime's own has the commands of a response, where v1 has no place for them.
            "available_commands_update" => return vec![update],
            "user_message" => self.prompt_announced = synthetic,
            "state_update" if update["state"] == "idle" => self.prompt_announced = false,
            _ => {}
        }
        let hidden = match self.phase {
            Phase::Hidden => true,
            Phase::Replaying => echo || synthetic && !from_user,
            Phase::Live => synthetic || from_user,
        };
        match &mut self.downgrade {
            _ if hidden => Vec::new(),
            Some(downgrade) => downgrade.update(update),
            None if synthetic => Downgrade::default().update(update),
            None => vec![update],
        }
    }
}
