//! A connection's `conversationTurn` requests that wait for a turn's end. The cursor passes every entry, wanted or not,
//! so it sees each end without anything being stored for these requests.

use std::collections::{BTreeMap, VecDeque};

use alwith_api::{ConversationTurnParams, TurnState};
use serde::Deserialize;

use crate::core::entry::{Kind, Run};
use crate::core::state::ConversationKey;
use crate::core::{Job, Query};

#[derive(Deserialize)]
struct TurnChanged {
    turn: Turn,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Turn {
    turn_id: String,
    state: TurnState,
}

#[derive(Default)]
pub struct AwaitedTurns {
    /// The requests by conversation, each with its id.
    waiting: BTreeMap<ConversationKey, Vec<(u64, ConversationTurnParams)>>,
    count: usize,
    /// Those that are to be read again.
    due: VecDeque<Job>,
}

impl AwaitedTurns {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, id: u64, conversation: ConversationKey, params: ConversationTurnParams) {
        self.waiting.entry(conversation).or_default().push((id, params));
        self.count += 1;
    }

    pub fn next_due(&mut self) -> Option<Job> {
        self.due.pop_front()
    }

    /// The cursor has passed `run`.
    pub fn passed(&mut self, run: &Run) {
        let conversation = run.label.conversation;
        if run.label.kind != Kind::Event || !self.waiting.contains_key(&conversation) {
            return;
        }
        match run.label.name.as_str() {
            "conversationDeleted" => self.release(conversation, |_| true),
            "turnChanged" => {
                let turns = run.entries().filter_map(|entry| serde_json::from_slice::<TurnChanged>(entry.text).ok());
                for TurnChanged { turn } in turns.filter(|event| event.turn.state.has_ended()) {
                    self.release(conversation, |id| id == turn.turn_id);
                }
            }
            _ => {}
        }
    }

    /// The cursor has missed entries, among which may be any end.
    pub fn missed(&mut self) {
        for conversation in Vec::from_iter(self.waiting.keys().copied()) {
            self.release(conversation, |_| true);
        }
    }

    fn release(&mut self, conversation: ConversationKey, has_ended: impl Fn(&str) -> bool) {
        let Some(requests) = self.waiting.get_mut(&conversation) else { return };
        for (id, params) in requests.extract_if(.., |(_, params)| has_ended(&params.turn_id)) {
            self.count -= 1;
            self.due.push_back(Job::Read(id, Query::Turn(conversation, params)));
        }
        if requests.is_empty() {
            self.waiting.remove(&conversation);
        }
    }
}
