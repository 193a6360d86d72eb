//! A conversation's queue of waiting turns.

use alwith_api::{ConversationEditParams, ConversationSendParams, Reason, ResponseError, SendResult, TurnState};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::rows::{Json, Turn};
use super::settings::check_name;
use crate::config::limits::{too_large, too_many};
use crate::core::{invalid, refuse, to_json};

/// Equal for equal prompts, whatever the order of their keys.
fn digest(prompt: &[Value]) -> String {
    let mut prompt = Value::from(prompt);
    prompt.sort_all_objects();
    format!("{:.32x}", Sha256::digest(prompt.to_string()))
}

impl Driver<'_> {
    /// Its waiting turns, in no order.
    pub fn waiting(&self) -> impl Iterator<Item = (&String, &Turn)> {
        self.tables.turns.of(self.key).filter(|(_, turn)| turn.state == TurnState::Waiting)
    }

    pub fn first_waiting(&self) -> Option<&String> {
        self.waiting().min_by_key(|(_, turn)| turn.place).map(|(id, _)| id)
    }

    /// The ids of its waiting turns, in their order.
    fn queue(&self) -> Vec<String> {
        let mut queue = Vec::from_iter(self.waiting());
        queue.sort_by_key(|(_, turn)| turn.place);
        queue.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// A turn that has not ended, about to change. `with_prompt` tells whether clients are to be sent its prompt.
    pub fn edit_turn(&mut self, id: &str, with_prompt: bool) -> Option<&mut Turn> {
        let turn = self.tables.turns.edit(&(self.key, id.to_owned()))?;
        // Events of one turn that follow each other come to one.
        match self.layer.changed_turns.iter_mut().rev().take(4).find(|(key, known, _)| *key == self.key && known == id)
        {
            Some((.., had_prompt)) => *had_prompt |= with_prompt,
            None => self.layer.changed_turns.push((self.key, id.to_owned(), with_prompt)),
        }
        Some(turn)
    }

    /// Adds a turn behind all others, and gives its id.
    pub fn add_turn(&mut self, id: Option<String>, turn: Turn) -> String {
        let place = self.next_number();
        // No client is likely to choose such an id, and none has seen this one.
        let id = id.unwrap_or_else(|| format!("turn-{place}-{:.6}", self.core.config().store));
        self.tables.turns.insert((self.key, id.clone()), Turn { place, created_at: self.now(), ..turn });
        self.edit_turn(&id, true);
        self.it.is_used = true;
        self.stamp();
        id
    }

    /// What `read` says of the turn `id`, be it live or stored.
    pub fn look_at<T>(&self, id: &str, read: impl FnOnce(&Turn) -> T) -> Option<T> {
        match self.tables.turns.get(&(self.key, id.to_owned())) {
            Some(turn) => Some(read(turn)),
            None => self.tables.archive.turn(self.key, id).as_ref().map(read),
        }
    }

    fn is_waiting(&self, id: &str) -> Result<bool, ResponseError> {
        self.look_at(id, |turn| turn.state == TurnState::Waiting).ok_or_else(|| super::no_turn(&self.it.id, id))
    }

    /// Refuses a prompt that is empty, or that does not fit into the queue once the prompt of the turn `replaces` is gone.
    fn check_prompt(&self, method: &str, prompt: &[Value], replaces: Option<&String>) -> Result<Json, ResponseError> {
        if prompt.is_empty() {
            return Err(invalid(format!("bad params for {method}: prompt: it is empty")));
        }
        let prompt = Json::of(&prompt);
        let others = self.waiting().filter(|(id, _)| Some(*id) != replaces);
        let queued: usize = others.filter_map(|(_, turn)| turn.prompt.as_ref()).map(|it| it.0.len()).sum();
        let limit = self.core.config().limits.max_input;
        if queued + prompt.0.len() > limit {
            return Err(too_large("the size of one conversation's waiting prompts", limit, "max-input"));
        }
        Ok(prompt)
    }

    pub fn send(&mut self, params: ConversationSendParams) -> Handled {
        let digest = digest(&params.prompt);
        if let Some(id) = &params.id {
            check_name("conversationSend: id", id)?;
            match self.look_at(id, |turn| turn.digest == digest) {
                Some(true) => return Ok(Reply::With(to_json(&SendResult { turn_id: id.clone() }))),
                Some(false) => return refuse(Reason::IdInUse, format!("the turn {id:?} was sent with another prompt")),
                None => {}
            }
        }
        if params.timeout_ms == Some(0) {
            return Err(invalid(
                "bad params for conversationSend: timeoutMs: expected 1 or more; omit it for no limit",
            ));
        }
        let limit = self.core.config().limits.max_requests;
        if self.waiting().count() >= limit {
            return Err(too_many("waiting turns in one conversation", limit, "max-requests"));
        }
        let turn = Turn {
            prompt: Some(self.check_prompt("conversationSend", &params.prompt, None)?),
            prompt_meta: params.meta.as_ref().map(Json::of),
            digest,
            timeout_ms: params.timeout_ms,
            ..Turn::default()
        };
        let turn_id = self.add_turn(params.id, turn);
        self.try_again();
        Ok(Reply::With(to_json(&SendResult { turn_id })))
    }

    /// Tells whether the turn was still waiting.
    pub fn withdraw(&mut self, id: &str) -> Result<bool, ResponseError> {
        let is_waiting = self.is_waiting(id)?;
        if is_waiting {
            self.end_unrun(id, TurnState::Withdrawn, None);
        }
        Ok(is_waiting)
    }

    /// Gives every waiting turn back, in their order.
    pub fn withdraw_all(&mut self) {
        for id in self.queue() {
            self.end_unrun(&id, TurnState::Withdrawn, None);
        }
    }

    pub fn fail_waiting(&mut self, error: &ResponseError) {
        for id in self.queue() {
            self.end_unrun(&id, TurnState::Failed, Some(error));
        }
    }

    pub fn edit(&mut self, params: ConversationEditParams) -> Handled {
        if !self.is_waiting(&params.turn_id)? {
            return refuse(Reason::TurnRunning, format!("the turn {:?} is not waiting any more", params.turn_id));
        }
        let prompt = self.check_prompt("conversationEdit", &params.prompt, Some(&params.turn_id))?;
        if let Some(turn) = self.edit_turn(&params.turn_id, true) {
            turn.prompt = Some(prompt);
        }
        Ok(Reply::Null)
    }

    pub fn reorder(&mut self, first: &[String]) -> Handled {
        let queue = self.queue();
        let place_of = |id: &String| self.tables.turns[&(self.key, id.clone())].place;
        let mut ranks = std::collections::BTreeMap::new();
        for (rank, id) in first.iter().enumerate() {
            self.is_waiting(id)?;
            ranks.entry(id).or_insert(rank);
        }
        let mut reordered = queue.clone();
        reordered.sort_by_key(|id| ranks.get(id).copied().unwrap_or(usize::MAX));
        // The same places are dealt out again.
        let moves = reordered.into_iter().zip(&queue).filter(|(id, former)| id != *former);
        for (id, place) in Vec::from_iter(moves.map(|(id, former)| (id, place_of(former)))) {
            if let Some(turn) = self.edit_turn(&id, false) {
                turn.place = place;
                turn.deadline = None;
            }
        }
        Ok(Reply::Null)
    }
}
