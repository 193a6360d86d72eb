//! Conversations and turns as the journal stores them. A new field needs a default, and any other change a migration.

mod conversation;
mod folder;
mod progress;
mod turn;

pub use conversation::{Conversation, Status};
pub use folder::{Chore, ChoreKind, Closing, Forgetting, Opening, Rewind, WorktreeState};
pub use progress::{
    Carry, Configuring, Idle, Import, Judging, Leftovers, LoggingIn, OwnProcesses, Running, Switch, Until, Waiter,
    WakeStep, Waking,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use turn::{Files, Span, Turn};

use crate::core::to_json;
use crate::framing::frame;

/// JSON from outside, kept as text so that no depth of it can make a row unreadable.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub String);

impl Json {
    pub fn of(value: &impl Serialize) -> Self {
        Self(to_json(value))
    }

    /// `None` for null.
    pub fn unless_null(value: &Value) -> Option<Self> {
        (!value.is_null()).then(|| Self::of(value))
    }
}

/// The value of what may be there.
pub fn read<T: DeserializeOwned>(json: &Option<Json>) -> Option<T> {
    frame::read(&json.as_ref()?.0)
}
