//! One page of an agent's own sessions, while it is being gathered from the agent's pages.

use alwith_api::{EngineSession, EngineSessionPage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Caller, MAX_ID_BYTES, Millis};

const MAX_TITLE_CHARS: usize = 1024;
const MAX_PATH_BYTES: usize = 4096;

/// An agent's cursors may end with its process, and its pages have any size. So ours count sessions from the first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub caller: Caller,
    pub cwd: Option<String>,
    /// How many sessions come before the page.
    pub offset: usize,
    pub limit: usize,
    pub deadline: Millis,
    /// How many sessions the agent has named so far.
    pub seen: usize,
    pub items: Vec<EngineSession>,
    /// The page is whole, or this is the error as JSON text. The caller is told once the agent is gone.
    pub end: Option<Result<(), String>>,
}

impl Listing {
    /// Takes the result of `session/list`, and gives the agent's cursor if more is needed.
    pub fn take<'a>(&mut self, result: &'a Value) -> Option<&'a str> {
        for session in result["sessions"].as_array().into_iter().flatten().filter_map(read_session) {
            if self.seen >= self.offset && self.items.len() < self.limit {
                self.items.push(session);
            }
            self.seen += 1;
        }
        result["nextCursor"].as_str().filter(|cursor| !cursor.is_empty() && !self.has_more())
    }

    fn has_more(&self) -> bool {
        self.seen > self.offset.saturating_add(self.limit)
    }

    pub fn into_page(self) -> EngineSessionPage {
        let cursor = self.has_more().then(|| (self.offset + self.limit).to_string());
        EngineSessionPage { items: self.items, cursor }
    }
}

/// `None` for an entry that could not be imported.
fn read_session(info: &Value) -> Option<EngineSession> {
    Some(EngineSession {
        session_id: info["sessionId"].as_str().filter(|id| (1..=MAX_ID_BYTES).contains(&id.len()))?.into(),
        cwd: info["cwd"].as_str().filter(|cwd| cwd.len() <= MAX_PATH_BYTES)?.into(),
        title: info["title"].as_str().unwrap_or_default().chars().take(MAX_TITLE_CHARS).collect(),
        updated_at: info["updatedAt"].as_str().map(|time| format!("{time:.64}")),
        conversation_id: None,
    })
}
