//! A session's work that outlives its turn.

use alwith_api::Task;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Millis;
use super::session::MAX_ID_BYTES;
use super::tools::{RecentTools, ToolUpdate};

/// How many tasks are listed at most.
const MAX_TASKS: usize = 256;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Background {
    /// Tool calls that declared themselves background work.
    declared: Vec<Task>,
    /// A v2 agent's latest `background` list.
    reported: Vec<Task>,
}

impl Background {
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        let is_declared = |task: &Task| self.declared.iter().any(|other| other.id == task.id);
        self.declared.iter().chain(self.reported.iter().filter(move |task| !is_declared(task))).take(MAX_TASKS)
    }

    /// Whether [`Self::tool_updated`] would change anything. A tool in a replay was background work once, if ever.
    pub fn is_changed_by(&self, tool: &ToolUpdate, tools: &RecentTools, replaying: bool) -> bool {
        match self.declared.iter().find(|task| task.id == tool.id) {
            Some(task) => tool.is_finished() || self.task(&tool.id, tools, task.since) != *task,
            None => {
                let has_room = self.declared.len() < MAX_TASKS && tool.id.len() <= MAX_ID_BYTES;
                has_room && tool.declares_background() && !tool.is_finished() && !replaying
            }
        }
    }

    pub fn tool_updated(&mut self, tool: &ToolUpdate, tools: &RecentTools, now: Millis) {
        let task = self.task(&tool.id, tools, now);
        match self.declared.iter().position(|task| task.id == tool.id) {
            Some(at) if tool.is_finished() => drop(self.declared.remove(at)),
            Some(at) => self.declared[at] = task,
            None => self.declared.push(task),
        }
    }

    /// Takes the `background` of a `state_update`.
    pub fn report(&mut self, list: &Value, tools: &RecentTools, now: Millis) {
        let Some(list) = list.as_array() else { return };
        let ids = list.iter().map(|work| {
            let id = ["toolCallId", "terminalId", "sessionId", "type"].iter().find_map(|field| work[field].as_str());
            id.unwrap_or_default()
        });
        self.reported =
            ids.filter(|id| id.len() <= MAX_ID_BYTES).take(MAX_TASKS).map(|id| self.task(id, tools, now)).collect();
    }

    fn task(&self, id: &str, tools: &RecentTools, now: Millis) -> Task {
        let known = self.declared.iter().chain(&self.reported).find(|task| task.id == id);
        let title = tools.get(id).and_then(|tool| tool.title.as_ref());
        let title = title.or(known.map(|task| &task.title)).cloned().unwrap_or_default();
        Task { id: id.to_owned(), title, background: true, since: known.map_or(now, |task| task.since) }
    }
}
