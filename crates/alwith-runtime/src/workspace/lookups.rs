//! The requests about folders that change nothing, and so are never stored.

use super::{Lookup, Workspaces, folders};
use crate::core::{Outcome, to_json};
use crate::journal::Reader;

impl Workspaces {
    pub fn look_up(&self, reader: &Reader, lookup: Lookup) -> Outcome {
        match lookup {
            Lookup::Changes(key, params) => {
                let recorded = reader.recorded_steps(key, &params.conversation_id, params.turn_id.as_deref())?;
                let mut changes = self.checkpoints.changes(&recorded.folder, &recorded.steps)?;
                let notes = Vec::from_iter(changes.note.into_iter().chain(recorded.notes));
                changes.note = (!notes.is_empty()).then(|| notes.join(" "));
                Ok(to_json(&changes))
            }
            Lookup::Diff(key, params) => {
                let recorded = reader.recorded_steps(key, &params.conversation_id, params.turn_id.as_deref())?;
                Ok(to_json(&self.checkpoints.diff(&recorded.folder, &recorded.steps, &params.path)?))
            }
            Lookup::FilesOf(key, params) => {
                let folder = reader.folder(key, &params.conversation_id)?;
                Ok(to_json(&self.finder.find(&folder.cwd, &params.query, params.limit)?))
            }
            Lookup::Files(params) => Ok(to_json(&self.finder.find(&params.cwd, &params.query, params.limit)?)),
            Lookup::Folders(path) => Ok(to_json(&folders::list(&path)?)),
        }
    }
}
