//! Reads which checkpoints belong to a conversation's turns.

use alwith_api::{Reason, ResponseError};

use super::conversation_reads::existing;
use super::{Reader, conversation_rows};
use crate::conversations::no_turn;
use crate::conversations::recorded::{self, RecordedSteps};
use crate::core::state::ConversationKey;
use crate::workspace::Folder;

impl Reader {
    pub fn folder(&self, key: ConversationKey, id: &str) -> Result<Folder, ResponseError> {
        self.read(|db| Ok(existing(db, key, id)?.folder()))
    }

    /// The step of one turn, or those of all turns whose changes stand.
    pub fn recorded_steps(
        &self,
        key: ConversationKey,
        id: &str,
        turn_id: Option<&str>,
    ) -> Result<RecordedSteps, ResponseError> {
        self.read(|db| {
            let folder = existing(db, key, id)?.folder();
            let Some(turn_id) = turn_id else {
                let turns = conversation_rows::turns_from(db, key, 0)?;
                return Ok(recorded::standing(folder, turns.iter().map(|(_, turn)| turn)));
            };
            let turn = conversation_rows::turn(db, key, turn_id)?.ok_or_else(|| no_turn(id, turn_id))?;
            if !turn.state.has_ended() {
                let message = format!("the turn {turn_id:?} has not ended, so its changes are not known yet");
                return Err(ResponseError::refused(Reason::TurnRunning, message).into());
            }
            Ok(recorded::of_turn(folder, turn_id, &turn)?)
        })
    }
}
