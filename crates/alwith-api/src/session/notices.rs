//! Folds notices. They stand beside a turn's items, so that one never splits a message or begins a turn.

use serde::{Deserialize, Serialize};

use super::fields::{patch, str_at, text};
use super::fold::{Fold, Update};

/// A turn keeps its last so many.
const MAX_NOTICES: usize = 32;

/// Something that the agent tells the user outside the conversation, such as that a hook has blocked the prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Notice {
    /// `info`, `warning`, `error` or an agent's own.
    pub severity: String,
    /// Plain text that can stand alone.
    pub title: String,
    /// More about it, as plain text.
    pub description: Option<String>,
    /// When it arrived, in epoch milliseconds.
    pub at: u64,
}

impl Fold<'_> {
    pub fn notice(&mut self, Update { fields, .. }: Update) -> Option<()> {
        let notice = Notice {
            severity: patch(fields, "severity", text)?.value().unwrap_or_else(|| "info".into()),
            title: str_at(fields, "title")?.into(),
            description: patch(fields, "description", text)?.value(),
            at: self.now,
        };
        let notices = match self.session.turn_records.last_mut() {
            Some(record) if record.ended_at.is_none() => &mut record.notices,
            _ => &mut self.session.notices,
        };
        if notices.len() >= MAX_NOTICES {
            notices.remove(0);
        }
        notices.push(notice);
        Some(())
    }
}
