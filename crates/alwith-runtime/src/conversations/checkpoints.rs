//! The checkpoints on both sides of a turn. A turn goes to the agent after the first, and ends after the second.

use std::path::Path;

use alwith_api::{ResponseError, TurnState};
use serde::de::DeserializeOwned;

use super::driver::Driver;
use super::rows::{Closing, Conversation, Files, Json, Opening, read};
use crate::core::state::Work;
use crate::core::{Directive, Outcome};
use crate::framing::frame;
use crate::workspace::{Folder, Task, TurnChanges};

/// The result of a task, as the type that the task gives.
pub(super) fn result_of<T: DeserializeOwned>(outcome: Outcome) -> Result<T, ResponseError> {
    frame::read(&outcome?).ok_or_else(|| ResponseError::new(-32603, "the work on the folder gave no result"))
}

/// Whether either one's agent can be expected to change the other's files.
fn share_files(one: &Conversation, other: &Conversation) -> bool {
    let (Some(cwd), Some(other_cwd)) = (&one.settings.launch.cwd, &other.settings.launch.cwd) else { return false };
    let is_nested = Path::new(cwd).starts_with(other_cwd) || Path::new(other_cwd).starts_with(cwd);
    // Worktrees lie in the state directory, which checkpoints leave out.
    is_nested && one.worktree().is_some() == other.worktree().is_some()
}

impl Driver<'_> {
    /// Asks for work on its folder, and gives the request's id.
    pub fn ask_of_folder(&mut self, task: Task) -> u64 {
        self.ask_of(self.it.folder(), task)
    }

    fn ask_of(&mut self, folder: Folder, task: Task) -> u64 {
        let id = self.next_number();
        self.it.has_folder_data = true;
        self.direct(Directive::Work { id, work: Work::Folder(folder, Box::new(task)) });
        id
    }

    /// The first checkpoint of a folder reads all of it, which the start of an agent leaves time for. It is no turn's,
    /// since a login may come between, and some agents write files as they start.
    pub fn warm_up_checkpoints(&mut self) {
        if self.it.settings.checkpoints && self.it.import.is_none() {
            self.ask_of_folder(Task::WarmUp);
        }
    }

    /// How the files of a turn that starts now begin; `None` until its checkpoint is there, which is then asked for.
    pub fn files_before_turn(&mut self) -> Option<Files> {
        let cwd = self.it.folder().cwd;
        match self.it.opening.take() {
            _ if !self.it.settings.checkpoints => return Some(Files::Unrecorded),
            Some(Opening::Taken(before)) => return Some(Files::Begun { cwd, before }),
            Some(Opening::Failed(why)) => return Some(Files::Failed(why)),
            Some(asked @ Opening::Asked { .. }) => self.it.opening = Some(asked),
            None => self.it.opening = Some(Opening::Asked { request: self.ask_of_folder(Task::BeginTurn), cwd }),
        }
        None
    }

    pub fn opening_checkpoint_taken(&mut self, outcome: Outcome) {
        let is_of_its_folder =
            matches!(&self.it.opening, Some(Opening::Asked { cwd, .. }) if *cwd == self.it.folder().cwd);
        let opening = result_of(outcome).map_or_else(|error| Opening::Failed(error.message), Opening::Taken);
        self.it.opening = is_of_its_folder.then_some(opening);
    }

    /// A checkpoint that no turn has used at once would count what happens meanwhile as that turn's work.
    pub fn discard_unused_checkpoint(&mut self) {
        let is_wanted = self.first_waiting().is_some() && self.holder().is_some();
        self.it.opening.take_if(|opening| !is_wanted || !matches!(opening, Opening::Asked { .. }));
    }

    /// It begins to change files, in the turn `id` or else in a rewind. Marks that turn, and those that other
    /// conversations are running in the same folder.
    pub fn note_overlaps(&mut self, id: Option<&str>) {
        let mut marked = Vec::new();
        for (key, other) in self.tables.conversations.iter().filter(|(key, _)| **key != self.key) {
            let Some(turn) = other.current_turn() else { continue };
            if share_files(&self.it, other) {
                marked.push((*key, turn.clone()));
                marked.extend(id.filter(|_| other.running.is_some()).map(|id| (self.key, id.to_owned())));
            }
        }
        for key in marked {
            if self.tables.turns.get(&key).is_some_and(|turn| !turn.overlapped)
                && let Some(turn) = self.tables.turns.edit(&key)
            {
                turn.overlapped = true;
            }
        }
    }

    /// The agent is done with a turn. If that began with a checkpoint, it ends once the second is taken.
    pub fn close_turn(&mut self, id: &str, state: TurnState, error: Option<&ResponseError>) {
        let files = self.tables.turns.get(&(self.key, id.to_owned())).map(|turn| &turn.files);
        let Some(Files::Begun { cwd, before }) = files.filter(|_| self.it.deleter.is_none()) else {
            return self.end_turn(id, state, error);
        };
        let request = self.ask_of(Folder { cwd: cwd.clone(), ..self.it.folder() }, Task::EndTurn(before.clone()));
        self.it.closing = Some(Closing { turn: id.to_owned(), request, state, error: error.map(Json::of) });
    }

    pub fn closing_checkpoint_taken(&mut self, outcome: Outcome) {
        let Some(Closing { turn: id, state, error, .. }) = self.it.closing.take() else { return };
        if let Some(turn) = self.edit_turn(&id, false)
            && let Files::Begun { cwd, .. } = std::mem::take(&mut turn.files)
        {
            turn.files = match result_of(outcome) {
                Ok(TurnChanges { step, changes, more_files }) => {
                    Files::Recorded { cwd, step, first: changes.files, more: more_files, note: changes.note }
                }
                Err(error) => Files::Failed(error.message),
            };
        }
        self.end_turn(&id, state, read(&error).as_ref());
    }

    /// Ends a turn that waits for its second checkpoint without it, because of `why`.
    pub fn give_up_closing_checkpoint(&mut self, why: &str) {
        self.closing_checkpoint_taken(Err(ResponseError::new(-32603, why)));
    }
}
