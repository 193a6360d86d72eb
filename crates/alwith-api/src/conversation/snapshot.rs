//! Everything there is to draw of a conversation.

use std::collections::HashMap;

use serde_json::Value;

use super::history::History;
use super::records::{Prompt, Records};
use crate::session::{Engine, Session, SessionStore, Turn};
use crate::{ConversationInfo, Direction, TurnInfo, TurnState};

/// A conversation as a [`Follower`](super::Follower) has seen it so far.
#[derive(Debug, Clone, Default)]
pub struct ConversationSnapshot {
    /// Its state, its settings, and its open `questions`.
    pub info: ConversationInfo,
    /// The turns that have not gone to the agent, first in the queue first.
    pub waiting: Vec<TurnInfo>,
    /// The subagents, and the newest turns of the conversation's own sessions.
    store: SessionStore<Engine>,
    /// The policy of each session in the store that has been read.
    engines: HashMap<String, Engine>,
    /// The conversation's own sessions in the store, oldest first.
    own: Vec<String>,
    /// The prompts of each session in the store, in their order.
    prompts: HashMap<String, Vec<Prompt>>,
    /// The turns that were loaded later, oldest first. Each page is folded by itself, so none is read twice.
    earlier: Vec<(Session, Engine, Vec<Prompt>)>,
    pub(super) records: Records,
    /// When the first frame that it shows was stored.
    pub(super) since: u64,
    pub(super) cursor: Option<String>,
    removed: bool,
}

impl ConversationSnapshot {
    /// The turns that have been read, oldest first, across all its sessions. Each one's `info` has its changed files.
    pub fn turns(&self) -> Vec<Turn<'_>> {
        let earlier = self.earlier.iter().flat_map(|(session, engine, prompts)| self.joined(session, engine, prompts));
        earlier.chain(self.own.iter().filter_map(|id| self.turns_of(id)).flatten()).collect()
    }

    /// The current session, which has the options, commands and usage; `None` until an agent has made one.
    pub fn session(&self) -> Option<&Session> {
        self.session_of(self.info.session_id.as_ref()?)
    }

    /// A session by its id, such as that of a subagent at any depth.
    pub fn session_of(&self, session_id: &str) -> Option<&Session> {
        self.store.sessions.get(session_id)
    }

    /// The turns of that session.
    pub fn turns_of(&self, session_id: &str) -> Option<Vec<Turn<'_>>> {
        let prompts = self.prompts.get(session_id).map_or(&[][..], Vec::as_slice);
        Some(self.joined(self.session_of(session_id)?, self.engines.get(session_id)?, prompts))
    }

    fn joined<'a>(&'a self, session: &'a Session, engine: &Engine, prompts: &[Prompt]) -> Vec<Turn<'a>> {
        let mut turns = session.turns(engine);
        self.records.join(session, prompts, &mut turns);
        turns
    }

    /// Whether [`load_earlier`](super::Follower::load_earlier) would add turns.
    pub fn has_earlier(&self) -> bool {
        self.cursor.is_some()
    }

    /// Whether retention has removed the conversation's first turns, so that no `load_earlier` reaches them.
    pub fn earlier_removed(&self) -> bool {
        self.removed
    }

    pub(super) fn new(info: ConversationInfo, waiting: Vec<TurnInfo>, history: &History) -> Self {
        let mut snapshot =
            Self { info, waiting, cursor: history.cursor.clone(), removed: history.removed, ..Self::default() };
        snapshot.since = history.since();
        for part in &history.parts {
            if snapshot.add_own(&part.session_id, &part.engine) {
                snapshot.store.accept_history(&part.session_id, &part.settings);
            }
        }
        for part in &history.subagents {
            snapshot.engines.insert(part.session_id.clone(), Engine::named(&part.engine));
        }
        let entries = history.entries();
        let runs = entries.chunk_by(|(one, _), (other, entry)| {
            one.session_id == other.session_id && entry.direction == Direction::In
        });
        for run in runs {
            let (part, first) = run[0];
            if first.direction != Direction::In {
                snapshot.note_prompt(&part.session_id, Some(part.epoch), first.sequence);
            }
            snapshot.store.policy = Engine::named(&part.engine);
            snapshot.store.accept_history(&part.session_id, run.iter().map(|(_, entry)| *entry));
        }
        snapshot
    }

    pub(super) fn prepend(&mut self, history: &History) {
        let mut page = Self::new(self.info.clone(), Vec::new(), history);
        let own = page.own.iter().filter_map(|id| {
            let prompts = page.prompts.remove(id).unwrap_or_default();
            Some((page.store.sessions.remove(id)?, page.engines.remove(id)?, prompts))
        });
        self.earlier.splice(0..0, own);
        for (id, subagent) in page.store.sessions {
            self.store.sessions.entry(id).or_insert(subagent);
        }
        self.engines.extend(page.engines);
        self.since = page.since;
        self.cursor = page.cursor;
        self.removed = page.removed;
    }

    /// Adds one of the conversation's own sessions, and tells whether it is new.
    pub(super) fn add_own(&mut self, session_id: &str, engine: &str) -> bool {
        let is_new = self.engines.insert(session_id.to_owned(), Engine::named(engine)).is_none();
        if is_new {
            self.own.push(session_id.to_owned());
            self.store.sessions.insert(session_id.to_owned(), Session::new(session_id, &self.info.cwd));
        }
        is_new
    }

    pub(super) fn accept(&mut self, session_id: &str, update: &Value) {
        self.store.policy = self.engines.get(session_id).copied().unwrap_or_default();
        self.store.accept(session_id, update);
    }

    /// A prompt has gone to the agent, after all that is folded.
    pub(super) fn note_prompt(&mut self, session_id: &str, epoch: Option<u64>, sequence: u64) {
        let turn = self.session_of(session_id).map_or(0, Session::next_turn);
        self.prompts.entry(session_id.to_owned()).or_default().push(Prompt { epoch, sequence, turn });
    }

    pub(super) fn add_subagent(&mut self, session_id: &str, parent_id: &str) {
        self.engines.insert(session_id.to_owned(), self.engines.get(parent_id).copied().unwrap_or_default());
    }

    /// Keeps the queue of waiting turns in step with a change of one. Gives it whole, unless the change is old news.
    pub(super) fn accept_turn(&mut self, mut turn: TurnInfo) -> Option<TurnInfo> {
        self.records.accept(turn.clone());
        if let Some(at) = self.waiting.iter().position(|held| held.turn_id == turn.turn_id) {
            if self.waiting[at].version > turn.version {
                return None;
            }
            let held = self.waiting.remove(at);
            if turn.state == TurnState::Waiting && turn.prompt.is_none() {
                turn.prompt = held.prompt;
            }
        }
        if turn.state == TurnState::Waiting {
            let at = self.waiting.partition_point(|held| held.place <= turn.place);
            self.waiting.insert(at, turn.clone());
        }
        Some(turn)
    }
}
