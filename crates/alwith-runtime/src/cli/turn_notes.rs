//! What `logs` says at the end of a turn: its id, its changed files, and whether it is undone.

use std::collections::HashMap;

use alwith_api::{ConversationTurnsParams, RuntimeClient};
use anyhow::Result;

use super::{files, lookup, sanitize};

/// While it follows, only the newest few turns are new.
const NEWEST: u64 = 20;

/// Where a turn's prompt is stored: its session, epoch and sequence.
pub type Place = (String, Option<u64>, Option<u64>);

pub struct TurnNotes {
    conversation_id: String,
    /// Of the turns that have ended.
    notes: HashMap<Place, Option<String>>,
}

impl TurnNotes {
    pub fn new(conversation_id: &str) -> Self {
        Self { conversation_id: conversation_id.into(), notes: HashMap::new() }
    }

    /// Reads the turns that have ended since the last call, and tells whether there are any.
    pub async fn refresh(&mut self, client: &RuntimeClient) -> Result<bool> {
        let known = self.notes.len();
        let conversation_id = self.conversation_id.clone();
        let mut params = ConversationTurnsParams { conversation_id, limit: Some(NEWEST), ..Default::default() };
        loop {
            let page = client.conversation_turns(params.clone()).await?;
            let mut has_caught_up = false;
            for turn in page.items.iter().filter(|turn| turn.state.has_ended()) {
                let Some(session_id) = turn.session_id.clone() else { continue };
                let id = sanitize::line(&turn.turn_id);
                let note = match (files::undone(turn), files::summary(turn)) {
                    (Some(undone), Some(summary)) => Some(format!("Turn {id} ({undone}): {summary}")),
                    (Some(undone), None) => Some(format!("Turn {id} ({undone})")),
                    (None, summary) => summary.map(|summary| format!("Turn {id}: {summary}")),
                };
                let place = (session_id, turn.epoch, turn.sequence);
                has_caught_up |= self.notes.contains_key(&place);
                self.notes.entry(place).or_insert(note);
            }
            if has_caught_up || page.cursor.is_none() {
                return Ok(self.notes.len() > known);
            }
            params.cursor = page.cursor;
            params.limit = Some(lookup::LARGEST_PAGE as u64);
        }
    }

    /// Gives a turn's note once, after the turn has ended.
    pub fn take(&mut self, prompt: &Place) -> Option<String> {
        self.notes.get_mut(prompt)?.take()
    }
}
