//! When turns begin and end, and which turn an item belongs to.

use super::fields::{flagged, list, object, patch, str_at, tagged, text};
use super::fold::{Fold, Update};
use super::model::{Opener, TurnRecord};
use super::{Body, Item, Kind, Meta, Session, State, ToolStatus, TurnError};

impl Session {
    pub(super) fn current_turn(&self) -> Option<usize> {
        self.turn_records.len().checked_sub(1)
    }

    /// The current turn's record, unless it has ended.
    pub(super) fn open_turn(&self) -> Option<&TurnRecord> {
        self.turn_records.last().filter(|record| record.ended_at.is_none())
    }

    pub(super) fn current_prompt(&self) -> Option<usize> {
        self.items.prompt_of(self.current_turn()?)
    }

    /// The lowest number that the turn of a prompt can get which goes to the agent now. It may join work without one.
    #[cfg(feature = "client")]
    pub(crate) fn next_turn(&self) -> usize {
        let joins = self.open_turn().is_some_and(|it| it.opener == Opener::State) && self.current_prompt().is_none();
        self.turn_records.len() - usize::from(joins)
    }

    /// The current turn's prompt if the runtime made it, which it does only for a v1 agent.
    pub(super) fn synthetic_prompt(&self) -> Option<usize> {
        self.current_prompt().filter(|&prompt| flagged(self.items[prompt].meta.as_ref(), "synthetic"))
    }

    /// The newest item of the current turn. Prompts that wait in the queue do not count.
    pub(super) fn last_of_turn(&self) -> Option<usize> {
        let last = self.items.iter().rposition(|item| item.turn.is_some())?;
        if self.items[last].turn == self.current_turn() { Some(last) } else { self.current_prompt() }
    }

    pub(super) fn has_output(&self) -> bool {
        self.last_of_turn().is_some_and(|last| self.items[last].kind() != Kind::User)
    }

    /// Whether the open turn is one that no `idle` will end: a greeting, or the last turn of a replay.
    fn is_loose(&self) -> bool {
        self.state == State::Idle
            && self.open_turn().is_some_and(|record| matches!(record.opener, Opener::Output | Opener::Replay))
    }

    /// The current turn's prompt, if the agent has not reacted to it.
    pub(super) fn unanswered_prompt(&self) -> Option<usize> {
        self.current_prompt().filter(|&prompt| self.items[prompt].is_pending() && !self.has_output())
    }

    /// Whether the current turn is only a prompt that the agent has not reacted to.
    pub(super) fn is_unstarted(&self) -> bool {
        self.state == State::Idle && self.unanswered_prompt().is_some()
    }

    /// Whether a turn is open that is more than a prompt.
    fn is_under_way(&self) -> bool {
        self.open_turn().is_some() && !self.is_unstarted()
    }

    fn next_in_queue(&self) -> Option<usize> {
        self.items.pending().find(|&prompt| !self.restoring && self.items[prompt].turn.is_none())
    }

    fn begin(&mut self, opener: Opener) -> usize {
        self.error = None;
        let notices = std::mem::take(&mut self.notices);
        self.turn_records.push(TurnRecord { opener, notices, ..TurnRecord::default() });
        self.turn_records.len() - 1
    }

    fn assign(&mut self, prompt: usize, turn: Option<usize>) {
        self.items.replace(vec![(prompt, Item { turn, ..self.items[prompt].clone() })]);
    }

    fn begin_with(&mut self, prompt: usize) {
        let turn = self.begin(Opener::Prompt);
        self.assign(prompt, Some(turn));
    }
}

impl Fold<'_> {
    /// Now, or just after the last item if that is later.
    pub fn next_time(&self) -> u64 {
        self.session.items.last().map_or(self.now, |last| self.now.max(last.at.saturating_add(1)))
    }

    /// Adds an item from the agent.
    pub fn push(&mut self, id: String, turn: usize, body: Body) -> usize {
        let (at, replayed) = (self.next_time(), self.session.restoring);
        self.session.items.push(Item {
            id,
            at,
            replayed,
            meta: None,
            turn: Some(turn),
            former_id: None,
            updated_in: None,
            body,
        })
    }

    fn end(&mut self) {
        let time = self.next_time();
        if let Some(record) = self.session.turn_records.last_mut() {
            record.ended_at = Some(time);
        }
    }

    /// Ends the open turn where no `idle` does.
    fn end_quietly(&mut self) {
        self.close_tools(&ToolStatus::Completed);
        self.end();
    }

    /// Gives the first prompt in the queue its turn, unless another is under way.
    pub fn advance_queue(&mut self) {
        let Some(prompt) = self.session.next_in_queue() else { return };
        if self.session.is_loose() {
            self.end_quietly();
        }
        if self.session.open_turn().is_none() && self.session.state == State::Idle {
            self.session.begin_with(prompt);
        }
    }

    /// The turn for something new from the agent. With no turn open or due, that is the one that ended last.
    pub fn turn_for_output(&mut self) -> usize {
        self.advance_queue();
        let opener = match (self.session.restoring, self.partial) {
            (true, _) => Opener::Replay,
            (false, true) => Opener::Earlier,
            (false, false) => Opener::Output,
        };
        self.session.current_turn().unwrap_or_else(|| self.session.begin(opener))
    }

    /// The turn for a user message that the agent reports.
    pub fn turn_for_prompt(&mut self) -> usize {
        let session = &mut *self.session;
        if let Some((record, turn)) = session.open_turn().zip(session.current_turn()) {
            if session.current_prompt().is_none() && (record.opener == Opener::State || !session.has_output()) {
                return turn;
            }
            if let Some(prompt) = session.unanswered_prompt() {
                // The agent took another message first, so ours goes back in the queue.
                session.assign(prompt, None);
                return turn;
            }
            // A message that steers running work leaves its tools running.
            if session.state == State::Idle || session.restoring {
                self.end_quietly();
            } else {
                session.turn_records[turn].steered = true;
                self.end();
            }
        }
        self.session.begin(if self.session.restoring { Opener::Replay } else { Opener::Prompt })
    }

    pub fn state_update(&mut self, Update { fields, meta }: Update) -> Option<()> {
        let state = str_at(fields, "state")?;
        let stop_reason = patch(fields, "stopReason", text)?.value();
        let usage = patch(fields, "usage", object)?.value();
        let error = patch(fields, "error", object)?.value();
        if let Some(background) = patch(fields, "background", list(tagged))?.value() {
            self.session.background = background;
        }
        match state {
            "running" => self.work(State::Running),
            "requires_action" => self.work(State::RequiresAction),
            "idle" => {
                let failure = stop_reason.clone().filter(|reason| reason == "error" || reason == "_error");
                let error = failure.map(|stop_reason| TurnError { stop_reason, error, meta: meta.value().cloned() });
                self.finish(usage, stop_reason, error);
                if flagged(meta.value(), "cancelled") {
                    self.cancel_guessed_tools();
                }
            }
            "unknown" => {}
            _ => return Some(()),
        }
        self.session.state_unknown = state == "unknown";
        Some(())
    }

    fn work(&mut self, state: State) {
        if self.session.is_loose() && self.session.has_output() {
            self.end_quietly();
        }
        if self.session.open_turn().is_none() {
            match self.session.next_in_queue() {
                Some(prompt) => self.session.begin_with(prompt),
                None => _ = self.session.begin(Opener::State),
            }
        }
        self.session.state = state;
    }

    fn finish(&mut self, usage: Option<Meta>, stop_reason: Option<String>, error: Option<TurnError>) {
        if self.session.open_turn().is_none() {
            if self.session.state == State::Idle {
                return;
            }
            self.session.begin(Opener::State);
        }
        // An agent says a bare `idle` after resuming, which may cross with a prompt.
        if stop_reason.is_none() && !self.session.is_under_way() {
            return;
        }
        self.close_tools(&match stop_reason.as_deref() {
            _ if error.is_some() => ToolStatus::Interrupted,
            Some("cancelled") => ToolStatus::Cancelled,
            _ => ToolStatus::Completed,
        });
        self.end();
        let session = &mut *self.session;
        if let Some((prompt, usage)) = session.current_prompt().zip(usage.clone()) {
            session.turn_usage.insert(session.items[prompt].id.clone(), usage);
        }
        if let Some(record) = session.turn_records.last_mut() {
            record.usage = usage.clone();
            record.stop_reason = stop_reason.clone();
            record.error = error.clone();
        }
        session.last_turn_usage = usage;
        session.last_stop_reason = stop_reason;
        session.error = error;
        session.state = State::Idle;
    }

    pub fn end_replay(&mut self) {
        self.session.restoring = false;
        if self.session.state == State::Idle && self.session.is_under_way() {
            self.end_quietly();
        }
    }

    pub fn interrupt(&mut self) {
        self.guess(self.session.items.open_tools().collect(), &ToolStatus::Interrupted);
        if self.session.is_under_way() {
            self.end();
        }
        self.session.state = State::Idle;
        self.session.state_unknown = false;
        self.session.background.clear();
    }
}
