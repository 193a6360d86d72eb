//! Reads the checkpoints in turns' rows: the steps that they come to, and what those leave out.

use alwith_api::{Reason, ResponseError};

use super::rows::{Files, Turn};
use crate::workspace::{Folder, Step};

const OVERLAP: &str = "Another conversation worked in this folder at the same time, and its changes cannot be told \
    from these. Give each conversation a worktree to keep them apart.";

impl Turn {
    pub fn has_run(&self) -> bool {
        self.started_at.is_some() && self.state.has_ended()
    }

    /// Its step, if that was recorded in `folder`.
    pub fn step_in(&self, folder: &Folder) -> Option<&Step> {
        match &self.files {
            Files::Recorded { cwd, step, .. } if *cwd == folder.cwd => Some(step),
            _ => None,
        }
    }

    pub fn files_note(&self) -> Option<String> {
        match &self.files {
            Files::Unrecorded | Files::Begun { .. } => None,
            Files::Failed(why) => Some(format!("This turn has no checkpoints: {why}")),
            Files::Recorded { note: Some(note), .. } if self.overlapped => Some(format!("{note} {OVERLAP}")),
            Files::Recorded { note, .. } => note.clone().or_else(|| self.overlapped.then(|| OVERLAP.into())),
        }
    }

    /// The error for a turn that has no step in its conversation's folder.
    pub fn no_checkpoint(&self, id: &str) -> ResponseError {
        let why = match &self.files {
            Files::Failed(why) => why.clone(),
            Files::Recorded { cwd, .. } => format!("it ran in another folder, {cwd}"),
            Files::Unrecorded | Files::Begun { .. } => "they were not asked for".into(),
        };
        ResponseError::refused(Reason::NoCheckpoint, format!("the turn {id:?} has no checkpoints: {why}"))
    }
}

/// Some steps in one folder, oldest first.
pub struct RecordedSteps {
    pub folder: Folder,
    pub steps: Vec<Step>,
    /// What they leave out or cannot tell, as sentences.
    pub notes: Vec<String>,
}

/// The step of a turn that has ended. One that never ran has changed nothing.
pub fn of_turn(folder: Folder, id: &str, turn: &Turn) -> Result<RecordedSteps, ResponseError> {
    let notes = Vec::from_iter(turn.overlapped.then(|| OVERLAP.into()));
    match &turn.files {
        Files::Recorded { cwd, step, .. } => {
            Ok(RecordedSteps { folder: Folder { cwd: cwd.clone(), ..folder }, steps: vec![step.clone()], notes })
        }
        _ if turn.has_run() => Err(turn.no_checkpoint(id)),
        _ => Ok(RecordedSteps { folder, steps: Vec::new(), notes }),
    }
}

/// The steps of those `turns` that have run and whose files no rewind has taken back.
pub fn standing<'a>(folder: Folder, turns: impl Iterator<Item = &'a Turn>) -> RecordedSteps {
    let turns = Vec::from_iter(turns.filter(|turn| turn.has_run() && turn.files_undone.is_none()));
    let steps = Vec::from_iter(turns.iter().filter_map(|turn| turn.step_in(&folder).cloned()));
    let mut notes = Vec::new();
    match turns.len() - steps.len() {
        0 => {}
        1 => notes.push("One turn has no checkpoints, so its changes are left out.".into()),
        count => notes.push(format!("{count} turns have no checkpoints, so their changes are left out.")),
    }
    if !steps.is_empty() && turns.iter().any(|turn| turn.overlapped) {
        notes.push(OVERLAP.into());
    }
    RecordedSteps { folder, steps, notes }
}
