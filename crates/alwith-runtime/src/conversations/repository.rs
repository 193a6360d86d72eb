//! A conversation's dealings with the user's repository: its worktree, from making to removing, and commits.

use alwith_api::{ConversationCommitParams, ConversationOpenParams, ResponseError, Worktree};

use super::checkpoints::result_of;
use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::rows::{Chore, ChoreKind, Conversation, Forgetting, Json, Until, Waiter, WorktreeState};
use super::settings::{check_name, check_size};
use super::{Response, recorded};
use crate::core::state::Caller;
use crate::core::{Outcome, invalid};
use crate::workspace::{Committed, Task};

/// Refuses a `worktree` for anything but a new conversation, or one that was made with it.
pub(super) fn check_worktree(
    method: &str,
    params: &ConversationOpenParams,
    existing: Option<&Conversation>,
) -> Result<(), ResponseError> {
    let Some(worktree) = &params.worktree else { return Ok(()) };
    if existing.map_or(params.session_id.is_some(), |it| it.checkout == WorktreeState::Shared) {
        let why = "only a new conversation can get one, and this one was made without";
        return Err(invalid(format!("bad params for {method}: worktree: {why}")));
    }
    worktree.base.iter().try_for_each(|base| check_name("conversationOpen: worktree.base", base))
}

impl Driver<'_> {
    /// Answers `conversationOpen`, at once unless a worktree has yet to be made.
    pub fn answer_open(&mut self, caller: Caller, worktree: Option<alwith_api::WorktreeParams>) {
        if let (Some(worktree), WorktreeState::Shared) = (worktree, &self.it.checkout) {
            self.it.checkout = WorktreeState::Making(self.ask_of_folder(Task::AddWorktree { base: worktree.base }));
        }
        if self.it.awaits_worktree() {
            self.wait(caller, Until::Opened);
        } else {
            self.layer.responses.push((self.key, caller, Response::Conversation));
        }
    }

    /// If it could not be made, the conversation is deleted, and the callers hear why when that is done.
    pub fn worktree_made(&mut self, outcome: Outcome) {
        let (worktree, cwd): (Worktree, String) = match result_of(outcome) {
            Ok(made) => made,
            Err(error) => {
                self.it.checkout = WorktreeState::Failed(Json::of(&error));
                return self.discard();
            }
        };
        self.it.checkout = WorktreeState::Made(worktree);
        self.it.settings.launch.cwd = Some(cwd.clone());
        self.edit_secrets(|secrets| {
            if let Some(launch) = &mut secrets.launch {
                launch.cwd = Some(cwd);
            }
        });
        for waiter in self.it.waiters.extract_if(.., |waiter| waiter.until == Until::Opened) {
            self.layer.responses.push((self.key, waiter.caller, Response::Conversation));
        }
    }

    /// Deletes it, unless that would lose work in its worktree.
    pub fn delete_if_committed(&mut self, caller: Caller, force: bool) -> Reply {
        match self.it.worktree().filter(|_| !force).cloned() {
            Some(worktree) => {
                let request = self.ask_of_folder(Task::CheckWorktree(worktree));
                self.wait(caller, Until::Committed(request));
            }
            None => {
                self.it.forgetting = if force { Forgetting::DueByForce } else { Forgetting::Due };
                self.delete(caller);
            }
        }
        Reply::Later
    }

    pub fn worktree_checked(&mut self, request: u64, outcome: Outcome) {
        let is_for_it = |waiter: &Waiter| waiter.until == Until::Committed(request);
        // If another has deleted it meanwhile, this caller hears that with the other waiters.
        let Some(at) = self.it.waiters.iter().position(is_for_it).filter(|_| self.it.deleter.is_none()) else { return };
        let caller = self.it.waiters.remove(at).caller;
        match outcome {
            Ok(_) => self.delete(caller),
            Err(error) => self.respond(caller, Err(error)),
        }
    }

    /// Whether its checkpoints and its worktree are gone. If not, that is asked for once nothing is at work on them.
    pub fn has_forgotten_folder(&mut self) -> bool {
        if self.it.chore.is_some() || matches!(self.it.checkout, WorktreeState::Making(_)) {
            return false;
        }
        if self.it.has_folder_data && matches!(self.it.forgetting, Forgetting::Due | Forgetting::DueByForce) {
            let force = self.it.forgetting == Forgetting::DueByForce;
            let task = Task::Forget { worktree: self.it.worktree().cloned(), force };
            self.it.forgetting = Forgetting::Asked(self.ask_of_folder(task));
        }
        !matches!(self.it.forgetting, Forgetting::Asked(_))
    }

    pub fn commit(&mut self, caller: Caller, params: ConversationCommitParams) -> Handled {
        const METHOD: &str = "conversationCommit";
        if params.message.trim().is_empty() {
            return Err(invalid(format!("bad params for {METHOD}: message: it is empty")));
        }
        check_size(METHOD, "message", &params.message)?;
        self.check_folder_is_free("commit")?;
        let files = match params.paths {
            Some(paths) => Committed::Paths(paths),
            None if self.it.worktree().is_some() => Committed::All,
            None => {
                let turns = self.tables.turns_from(self.key, 0);
                Committed::ChangedBy(recorded::standing(self.it.folder(), turns.iter().map(|(_, turn)| turn)).steps)
            }
        };
        let request = self.ask_of_folder(Task::Commit { message: params.message, files });
        self.it.chore = Some(Chore { caller, request, kind: ChoreKind::Commit, planned: None });
        Ok(Reply::Later)
    }
}
