//! Going back to before a turn, and undoing that. The files' part is planned first and stored, and only then carried
//! out, so that the next runtime can finish it.

use alwith_api::{
    ConversationRewindParams, ConversationUndoRewindParams, FileChange, Reason, ResponseError, RewindInfo, RewindResult,
};

use super::checkpoints::result_of;
use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::rows::{Carry, Chore, ChoreKind, Rewind, Turn};
use super::switching::DEFAULT_BUDGET;
use crate::core::state::Caller;
use crate::core::{Outcome, invalid, refuse, to_json};
use crate::workspace::{Step, Task};

/// This many rewinds in a row can be undone.
const MAX_REWINDS: usize = 16;

impl Rewind {
    /// Whether it takes back this turn's files, and its messages.
    fn takes_back(&self, turn: &Turn) -> (bool, bool) {
        let is_among_them = turn.has_run() && turn.place >= self.place;
        (
            is_among_them && self.info.files && turn.files_undone.is_none(),
            is_among_them && self.info.messages && turn.messages_undone.is_none(),
        )
    }
}

impl Driver<'_> {
    /// Refuses `what` while anything else is at work on its files.
    pub fn check_folder_is_free(&self, what: &str) -> Result<(), ResponseError> {
        let has_turn = self.it.running.is_some() || self.it.closing.is_some() || self.it.opening.is_some();
        let obstacle = match &self.it.chore {
            Some(Chore { kind: ChoreKind::Commit, .. }) => "a commit is under way",
            Some(_) => "a rewind is under way",
            None if has_turn => "a turn is running; wait for its end, or cancel it",
            None if self.it.awaits_worktree() => "its worktree is being made",
            None => return Ok(()),
        };
        refuse(Reason::TurnRunning, format!("cannot {what}: {obstacle}"))
    }

    pub fn rewind(&mut self, caller: Caller, params: ConversationRewindParams) -> Handled {
        let (files, messages) = (params.files != Some(false), params.messages != Some(false));
        if !files && !messages {
            return Err(invalid("bad params for conversationRewind: files and messages are both false"));
        }
        self.check_folder_is_free("rewind")?;
        let place = self.look_at(&params.turn_id, |turn| turn.place);
        let place = place.ok_or_else(|| super::no_turn(&self.it.id, &params.turn_id))?;
        let number = self.next_number();
        let info = RewindInfo {
            rewind_id: format!("rewind-{number}"),
            turn_id: params.turn_id,
            files,
            messages,
            at: self.now(),
        };
        let rewind = Rewind { number, info, place, folder: self.it.folder(), step: None, former_session: None };
        let turns = self.tables.turns_from(self.key, place);
        if turns.iter().all(|(_, turn)| rewind.takes_back(turn) == (false, false)) {
            let id = &rewind.info.turn_id;
            return refuse(Reason::NoTurn, format!("nothing is left to undo from the turn {id:?} on"));
        }
        let mut steps = Vec::new();
        for (id, turn) in turns.iter().filter(|(_, turn)| rewind.takes_back(turn).0) {
            steps.push(turn.step_in(&rewind.folder).ok_or_else(|| turn.no_checkpoint(id))?.clone());
        }
        Ok(self.plan(caller, ChoreKind::Rewind(Box::new(rewind)), steps, params.force))
    }

    pub fn undo_rewind(&mut self, caller: Caller, params: ConversationUndoRewindParams) -> Handled {
        self.check_folder_is_free("undo the rewind")?;
        let Some(rewind) = self.it.rewinds.last() else {
            return refuse(Reason::NoRewind, "the conversation has no rewind to undo");
        };
        if let Some(id) = params.rewind_id.filter(|id| *id != rewind.info.rewind_id) {
            return refuse(Reason::NoRewind, format!("{id:.100} is not the conversation's last rewind any more"));
        }
        if rewind.step.is_some() && rewind.folder != self.it.folder() {
            return refuse(Reason::NoCheckpoint, format!("the rewind was in another folder, {}", rewind.folder.cwd));
        }
        let steps = Vec::from_iter(rewind.step.clone());
        Ok(self.plan(caller, ChoreKind::Undo, steps, params.force))
    }

    fn plan(&mut self, caller: Caller, kind: ChoreKind, steps: Vec<Step>, force: Option<bool>) -> Reply {
        if steps.is_empty() {
            return Reply::With(self.conclude_rewind(kind, None, Vec::new()));
        }
        let request = self.ask_of_folder(Task::PlanRewind { steps, force: force == Some(true) });
        self.it.chore = Some(Chore { caller, request, kind, planned: None });
        Reply::Later
    }

    /// The work that a rewind, its undoing or a commit waits for has ended.
    pub fn chore_advanced(&mut self, outcome: Outcome) {
        let Some(Chore { caller, kind, planned, .. }) = self.it.chore.take() else { return };
        let outcome = match (kind, planned) {
            (ChoreKind::Commit, _) => outcome,
            (kind, Some(step)) => result_of(outcome).map(|files| self.conclude_rewind(kind, Some(step), files)),
            (kind, None) => match result_of::<Step>(outcome) {
                Ok(step) => {
                    self.note_overlaps(None);
                    let request = self.ask_of_folder(Task::Restore(step.clone()));
                    self.it.chore = Some(Chore { caller, request, kind, planned: Some(step) });
                    return;
                }
                Err(error) => Err(error),
            },
        };
        self.respond(caller, outcome);
    }

    /// The files are as they should be. Marks the turns, sees to the agent's memory, and gives the result.
    fn conclude_rewind(&mut self, kind: ChoreKind, step: Option<Step>, files: Vec<FileChange>) -> String {
        let (rewind_id, turn_ids) = match kind {
            ChoreKind::Rewind(rewind) => (rewind.info.rewind_id.clone(), self.take_back(Rewind { step, ..*rewind })),
            _ => match self.it.rewinds.pop() {
                Some(rewind) => (rewind.info.rewind_id.clone(), self.bring_back(rewind)),
                None => Default::default(),
            },
        };
        self.stamp();
        to_json(&RewindResult { rewind_id, turn_ids, files })
    }

    fn take_back(&mut self, mut rewind: Rewind) -> Vec<String> {
        let mut has_messages = false;
        let ids = self.mark_turns(rewind.place, |turn| {
            let (files, messages) = rewind.takes_back(turn);
            turn.files_undone = turn.files_undone.or(files.then_some(rewind.number));
            turn.messages_undone = turn.messages_undone.or(messages.then_some(rewind.number));
            has_messages |= messages;
            files || messages
        });
        rewind.info.messages = has_messages;
        rewind.info.files = rewind.step.is_some();
        if has_messages {
            let knows_it_all = self.it.carry == Carry::Nothing;
            rewind.former_session = self.it.session().filter(|_| knows_it_all).map(|session| session.id.clone());
            self.leave_session();
            self.it.failed = false;
            self.it.error = None;
        }
        self.it.rewinds.push(rewind);
        self.it.rewinds.drain(..self.it.rewinds.len().saturating_sub(MAX_REWINDS));
        ids
    }

    fn bring_back(&mut self, rewind: Rewind) -> Vec<String> {
        let ids = self.mark_turns(rewind.place, |turn| {
            let files = turn.files_undone.take_if(|number| *number == rewind.number);
            let messages = turn.messages_undone.take_if(|number| *number == rewind.number);
            files.or(messages).is_some()
        });
        if rewind.info.messages {
            let has_no_later_session = self.it.needs_new_session
                && self.it.sessions.last().is_some_and(|last| {
                    Some(&last.id) == rewind.former_session.as_ref() && last.engine == self.it.settings.launch.engine
                });
            self.leave_session();
            // The agent's own memory is better than a transcript.
            if has_no_later_session {
                self.it.needs_new_session = false;
                self.it.carry = Carry::Nothing;
            }
        }
        ids
    }

    /// Lets `mark` change each turn from `place` on, and gives the ids of those that it says it has.
    fn mark_turns(&mut self, place: u64, mut mark: impl FnMut(&mut Turn) -> bool) -> Vec<String> {
        let mut ids = Vec::new();
        for (id, mut turn) in self.tables.turns_from(self.key, place) {
            if mark(&mut turn) {
                self.tables.turns.insert((self.key, id.clone()), turn);
                self.edit_turn(&id, false);
                ids.push(id);
            }
        }
        ids
    }

    /// ACP cannot rewind a session, so the next agent gets a new one and a transcript.
    fn leave_session(&mut self) {
        let message = format!("conversation {} was rewound, which ends its agent", self.it.id);
        self.let_agents_go(&ResponseError::refused(Reason::AgentExited, message));
        self.it.needs_new_session = true;
        self.it.carry = Carry::Due(DEFAULT_BUDGET);
    }
}
