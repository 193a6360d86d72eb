//! The runtime's records of the turns that a snapshot shows. A record says where its prompt lies among its session's
//! frames, which is how it finds its turn in the fold.

use std::collections::HashMap;

use super::Conversation;
use crate::session::{Session, Turn};
use crate::{ConversationTurnsParams, ResponseError, TurnInfo};

/// The first page is small, since most followers show few turns.
const FIRST_PAGE: u64 = 20;
const LARGEST_PAGE: u64 = 1_000;

/// A prompt that went to the agent.
#[derive(Debug, Clone, Copy)]
pub(super) struct Prompt {
    pub epoch: Option<u64>,
    pub sequence: u64,
    /// The lowest number that the fold can give its turn.
    pub turn: usize,
}

/// A stretch of the runtime's list of turns, which begins with the newest.
pub(super) struct RecordPages {
    turns: Vec<TurnInfo>,
    cursor: Option<String>,
}

impl RecordPages {
    /// Reads on from `cursor`, up to a turn that began before the time `since`.
    pub async fn read(conversation: &Conversation, cursor: Option<String>, since: u64) -> Result<Self, ResponseError> {
        let client = &conversation.client;
        let conversation_id = conversation.id().to_owned();
        let mut params = ConversationTurnsParams { conversation_id, state: None, cursor, limit: Some(FIRST_PAGE) };
        let mut turns = Vec::new();
        loop {
            let page = client.repeat(|| client.conversation_turns(params.clone())).await?;
            let is_enough = page.items.iter().any(|turn| turn.started_at.is_some_and(|at| at < since));
            turns.extend(page.items);
            if is_enough || page.cursor.is_none() {
                return Ok(Self { turns, cursor: page.cursor });
            }
            params.cursor = page.cursor;
            params.limit = params.limit.map(|limit| (limit * 4).min(LARGEST_PAGE));
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Records {
    /// For each session, by the sequence of their prompts.
    sessions: HashMap<String, HashMap<u64, TurnInfo>>,
    /// Leads to those that have not been read.
    pub cursor: Option<String>,
}

impl Records {
    pub fn accept_pages(&mut self, pages: RecordPages) {
        for turn in pages.turns {
            self.accept(turn);
        }
        self.cursor = pages.cursor;
    }

    pub fn accept(&mut self, turn: TurnInfo) {
        let (Some(session_id), Some(sequence)) = (&turn.session_id, turn.sequence) else { return };
        let records = self.sessions.entry(session_id.clone()).or_default();
        if records.get(&sequence).is_none_or(|held| (held.epoch, held.version) < (turn.epoch, turn.version)) {
            records.insert(sequence, TurnInfo { prompt: None, ..turn });
        }
    }

    /// Gives each prompt's record to the first turn from there to the next prompt that shows one, or else to the first.
    pub fn join<'a>(&'a self, session: &Session, prompts: &[Prompt], turns: &mut [Turn<'a>]) {
        let Some(records) = self.sessions.get(&session.id) else { return };
        let mut numbered = turns.iter_mut().filter_map(|turn| Some((session.number_of(turn)?, turn))).peekable();
        for (at, prompt) in prompts.iter().enumerate() {
            let end = prompts.get(at + 1).map_or(usize::MAX, |next| next.turn);
            let before_next = std::iter::from_fn(|| numbered.next_if(|(number, _)| *number < end));
            let own = before_next.filter(|(number, _)| *number >= prompt.turn).map(|(_, turn)| turn);
            if let Some(turn) = own.min_by_key(|turn| turn.prompt.is_none()) {
                turn.info =
                    records.get(&prompt.sequence).filter(|it| prompt.epoch.is_none() || it.epoch == prompt.epoch);
            }
        }
    }
}
