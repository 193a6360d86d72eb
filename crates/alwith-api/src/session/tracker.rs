//! Which `idle` ends the turn of an ACP v2 prompt. The response to `session/prompt` is only a receipt, and an agent may
//! repeat an `idle` at any time. The rule is in SESSION.md, and its vectors in `conformance/turn-ends.json`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Activity;

/// More user messages than this before a receipt cannot all be echoes of prompts.
const MAX_ECHOES: usize = 64;

/// A longer message id is not remembered.
const MAX_ID_BYTES: usize = 1024;

/// The prompts of one session whose turns have not ended, each with a `P` of the caller's.
///
/// The runtime stores this type, so a change to its fields needs a migration of the journal.
#[derive(Debug, Serialize, Deserialize)]
pub struct PromptTracker<P> {
    /// What the session last said that it is doing.
    pub reported: Activity,
    prompts: Vec<Tracked<P>>,
    /// The user messages seen while a prompt was open, each with the `idle` that ended its turn, as JSON text.
    echoes: Vec<(String, Option<String>)>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Tracked<P> {
    #[serde(flatten)]
    prompt: P,
    /// Whether its receipt has come.
    inserted: bool,
    /// Whether the agent has spoken since.
    worked: bool,
}

impl<P> Default for PromptTracker<P> {
    fn default() -> Self {
        Self { reported: Activity::Idle, prompts: Vec::new(), echoes: Vec::new() }
    }
}

impl<P> PromptTracker<P> {
    /// The open prompts, oldest first.
    pub fn prompts(&self) -> impl Iterator<Item = &P> {
        self.prompts.iter().map(|tracked| &tracked.prompt)
    }

    /// The open prompts, oldest first.
    pub fn prompts_mut(&mut self) -> impl Iterator<Item = &mut P> {
        self.prompts.iter_mut().map(|tracked| &mut tracked.prompt)
    }

    /// A prompt has gone to the agent.
    pub fn sent(&mut self, prompt: P) {
        self.prompts.push(Tracked { prompt, inserted: false, worked: false });
    }

    /// The prompt that `is_it` picks among those that have no receipt.
    pub fn unanswered(&mut self, is_it: impl Fn(&P) -> bool) -> Option<&mut P> {
        let at = self.position(is_it)?;
        Some(&mut self.prompts[at].prompt)
    }

    /// Takes a receipt. A quick turn is over before its receipt: then this gives the prompt and its `idle`.
    pub fn received(&mut self, is_it: impl Fn(&P) -> bool, message_id: &str) -> Option<(P, Value)> {
        let at = self.position(is_it)?;
        self.prompts[at].inserted = true;
        let (_, end) = self.echoes.iter_mut().find(|(id, _)| id == message_id)?;
        let end = serde_json::from_str(&end.take()?).unwrap_or_default();
        Some((self.remove(at), end))
    }

    /// Removes a prompt that got an error, or a v1 response, in place of a receipt.
    pub fn settled(&mut self, is_it: impl Fn(&P) -> bool) -> Option<P> {
        let at = self.position(is_it)?;
        Some(self.remove(at))
    }

    /// Removes every prompt.
    pub fn clear(&mut self) -> Vec<P> {
        std::mem::take(self).prompts.into_iter().map(|tracked| tracked.prompt).collect()
    }

    /// Whether [`Self::echoed`] would change anything.
    pub fn awaits_echo(&self, message_id: &str) -> bool {
        !self.prompts.is_empty()
            && self.echoes.len() < MAX_ECHOES
            && message_id.len() <= MAX_ID_BYTES
            && self.echoes.iter().all(|(id, _)| id != message_id)
    }

    /// The agent has sent a user message, or a chunk of one.
    pub fn echoed(&mut self, message_id: &str) {
        if self.awaits_echo(message_id) {
            self.echoes.push((message_id.to_owned(), None));
        }
    }

    /// Whether [`Self::spoke`] would change anything.
    pub fn awaits_speech(&self) -> bool {
        self.reported == Activity::Idle && self.prompts.iter().any(|prompt| prompt.inserted && !prompt.worked)
    }

    /// The agent has sent a message or a thought. Updates of tools prove nothing, since they may be background work.
    pub fn spoke(&mut self) {
        for prompt in &mut self.prompts {
            prompt.worked = prompt.inserted;
        }
    }

    /// Takes an `idle`, and gives the prompts that it ends; `None` if it only repeats the state. `cancelled` tells
    /// whether the turn has been cancelled.
    pub fn idle(&mut self, update: &Value, cancelled: bool) -> Option<Vec<P>> {
        let stop_reason = update["stopReason"].as_str();
        let confirms_cancel = cancelled && stop_reason == Some("cancelled");
        let worked = self.prompts.iter().any(|prompt| prompt.inserted && (prompt.worked || confirms_cancel));
        let follows_echo = stop_reason.is_some() && self.echoes.iter().any(|(_, end)| end.is_none());
        if self.reported == Activity::Idle && !worked && !follows_echo {
            return None;
        }
        self.reported = Activity::Idle;
        for (_, end) in &mut self.echoes {
            end.get_or_insert_with(|| update.to_string());
        }
        let ended = self.prompts.extract_if(.., |prompt| prompt.inserted).map(|tracked| tracked.prompt).collect();
        self.forget_echoes();
        Some(ended)
    }

    /// Takes the `update` of any `session/update` of the session, and gives the prompts that it ends.
    pub fn accept(&mut self, update: &Value, cancelled: bool) -> Vec<P> {
        match (update["sessionUpdate"].as_str().unwrap_or_default(), update["state"].as_str()) {
            ("user_message" | "user_message_chunk", _) => {
                if let Some(message_id) = update["messageId"].as_str() {
                    self.echoed(message_id);
                }
            }
            ("agent_message" | "agent_message_chunk" | "agent_thought" | "agent_thought_chunk", _) => self.spoke(),
            ("state_update", Some("running")) => self.reported = Activity::Running,
            ("state_update", Some("requires_action")) => self.reported = Activity::RequiresAction,
            ("state_update", Some("idle")) => return self.idle(update, cancelled).unwrap_or_default(),
            _ => {}
        }
        Vec::new()
    }

    fn position(&self, is_it: impl Fn(&P) -> bool) -> Option<usize> {
        self.prompts.iter().position(|tracked| !tracked.inserted && is_it(&tracked.prompt))
    }

    fn remove(&mut self, at: usize) -> P {
        let tracked = self.prompts.remove(at);
        self.forget_echoes();
        tracked.prompt
    }

    fn forget_echoes(&mut self) {
        if self.prompts.is_empty() {
            self.echoes.clear();
        }
    }
}
