//! Run states: derived from a session whenever it or its agent changes.

use alwith_api::{Activity, MarkReadParams, RunState, Task};
use serde::Deserialize;
use serde_json::Value;

use super::requests::{Handled, null};
use super::state::AgentKey;
use super::{Core, to_json};

/// How many titles a session remembers for background work that may be listed later.
const TITLES: usize = 64;

/// What run states need of a tool call's or a terminal's update.
#[derive(Deserialize)]
pub(super) struct ToolUpdate {
    #[serde(rename = "toolCallId", alias = "terminalId")]
    id: String,
    #[serde(alias = "command")]
    title: Option<String>,
    status: Option<String>,
    #[serde(rename = "_meta")]
    meta: Option<ToolMeta>,
}

#[derive(Deserialize)]
struct ToolMeta {
    #[serde(default)]
    alwith: Value,
}

impl Core {
    /// The run states, as JSON.
    pub fn run_states(&self) -> String {
        let current = |(id, shown): (&String, &RunState)| {
            let last_activity_at = self.state.sessions.get(id).map_or(0, |session| session.last_activity_at);
            RunState { last_activity_at, ..shown.clone() }
        };
        to_json(&Vec::from_iter(self.shown.iter().map(current)))
    }

    pub(super) fn agent_changed(&mut self, key: AgentKey) {
        self.stale.extend(self.sessions_of(key));
    }

    pub(super) fn refresh_run_states(&mut self) {
        while let Some(id) = self.stale.pop_first() {
            let state = self.derive(&id);
            if self.shown.get(&id) != state.as_ref() {
                self.out.run_states_changed = true;
                match state {
                    Some(state) => self.shown.insert(id, state),
                    None => self.shown.remove(&id),
                };
            }
        }
    }

    /// The session's run state less its activity time, with `since` and `version` brought up to date.
    fn derive(&mut self, id: &str) -> Option<RunState> {
        let key = self.state.sessions.get(id)?.agent;
        key.inspect(|key| self.report_for_v1(*key, id));
        let session = &self.state.sessions[id];
        let state = if session.interruption.is_some() {
            Activity::RequiresAction
        } else if session.busy() {
            let reported = session.reported == Activity::RequiresAction && session.cancel.is_none();
            if reported || key.is_some_and(|key| self.waits_on_user(key, id)) {
                Activity::RequiresAction
            } else {
                Activity::Running
            }
        } else if session.unread {
            Activity::Done
        } else {
            Activity::Idle
        };
        if state != session.state || session.interruption != session.versioned_interruption {
            let session = self.state.sessions.edit(id)?;
            session.since = if state == session.state { session.since } else { self.now };
            (session.state, session.versioned_interruption) = (state, session.interruption.clone());
            session.version += 1;
            self.out.state_changed = true;
        }
        let session = Some(&self.state.sessions[id]).filter(|session| session.shown())?;
        let (execution_id, execution_role) = session.execution.clone().unzip();
        Some(RunState {
            session_id: id.to_owned(),
            state,
            reusable_draft: session.draft,
            owner: key.map(|key| self.owner_name(key)).unwrap_or_default(),
            cwd: session.cwd.clone(),
            title: session.title.clone(),
            since: session.since,
            tasks: session.tasks().cloned().collect(),
            listening_ports: key.map(|key| self.state.agents[&key].ports.clone()).unwrap_or_default(),
            execution_id,
            execution_role: execution_role.flatten(),
            last_activity_at: 0,
            version: session.version,
            interruption: session.interruption.clone(),
        })
    }

    pub(super) fn mark_read(&mut self, params: &MarkReadParams) -> Handled {
        if let Some(session) =
            self.session(&params.session_id).filter(|session| params.version.is_none_or(|seen| seen >= session.version))
        {
            (session.unread, session.interruption) = (false, None);
        }
        null()
    }

    pub(super) fn release_execution(&mut self, execution: &str) -> bool {
        let holders = self
            .state
            .sessions
            .iter()
            .filter(|(_, session)| session.execution.as_ref().is_some_and(|(id, _)| id == execution));
        let holders = Vec::from_iter(holders.map(|(id, _)| id.clone()));
        holders.iter().for_each(|id| self.session(id).into_iter().for_each(|session| session.execution = None));
        !holders.is_empty()
    }

    pub(super) fn remember_title(&mut self, id: &str, subject: &str, title: &str) {
        let Some(session) = self.state.sessions.edit(id) else { return };
        session.titles.retain(|(known, _)| known != subject);
        session.titles.truncate(TITLES - 1);
        session.titles.push_front((subject.to_owned(), title[..title.floor_char_boundary(1024)].to_owned()));
    }

    fn task(&self, id: &str, subject: &str) -> Task {
        let session = &self.state.sessions[id];
        let known = session.tasks().find(|task| task.id == subject);
        let title = session.titles.iter().find(|(known, _)| known == subject).map(|(_, title)| title);
        let title = title.or(known.map(|task| &task.title)).cloned().unwrap_or_default();
        Task { id: subject.to_owned(), title, background: true, since: known.map_or(self.now, |task| task.since) }
    }

    pub(super) fn tool_updated(&mut self, id: &str, tool: ToolUpdate) {
        tool.title.as_ref().inspect(|title| self.remember_title(id, &tool.id, title));
        let session = &self.state.sessions[id];
        let listed = session.declared_tasks.iter().position(|task| task.id == tool.id);
        let declares = tool.meta.is_some_and(|meta| meta.alwith["runInBackground"] == true);
        let finished = matches!(tool.status.as_deref(), Some("completed" | "failed" | "cancelled"));
        // A tool call in a replay was background work once, if ever.
        if listed.is_none() && (finished || !declares || session.opening.is_some()) {
            return;
        }
        let task = self.task(id, &tool.id);
        if !finished && listed.is_some_and(|at| session.declared_tasks[at] == task) {
            return;
        }
        let Some(session) = self.session(id) else { return };
        match listed {
            Some(at) if finished => _ = session.declared_tasks.remove(at),
            Some(at) => session.declared_tasks[at] = task,
            None => session.declared_tasks.push(task),
        }
    }

    pub(super) fn background_reported(&mut self, id: &str, snapshot: &Value) {
        let Some(snapshot) = snapshot.as_array() else { return };
        let subject = |work: &Value| {
            let subject =
                ["toolCallId", "terminalId", "sessionId", "type"].iter().find_map(|field| work[field].as_str());
            self.task(id, subject.unwrap_or_default())
        };
        let tasks: Vec<Task> = snapshot.iter().map(subject).collect();
        if let Some(session) = self.session(id) {
            session.reported_tasks = tasks;
        }
    }
}
