//! Holds the sessions of an application, a subagent's among them.

use std::collections::HashMap;

use serde_json::Value;

use super::fold::Fold;
use super::{Plain, Policy, Session, Turn};
use crate::protocol::HistoryEntry;

/// Sessions by id, folded under one policy.
#[derive(Debug, Clone, Default)]
pub struct SessionStore<P = Plain> {
    /// All that the store knows. Insert a session to give it a `cwd`, and remove one to forget it.
    pub sessions: HashMap<String, Session>,
    /// What the methods of a [`Session`] take, for those that the store does not repeat.
    pub policy: P,
    prompts: u64,
}

impl<P: Policy> SessionStore<P> {
    /// A store with no sessions.
    pub fn new(policy: P) -> Self {
        Self { sessions: HashMap::new(), policy, prompts: 0 }
    }

    /// Folds the `update` of a `session/update` frame, and returns the session. An unknown id is created.
    pub fn accept(&mut self, id: &str, update: &Value) -> &Session {
        self.edit(id, |fold, others| {
            if fold.update(update) == Some("subagent_update") {
                fold_child(others, fold, update);
            }
        })
    }

    /// As [`Session::apply_history`]. An unknown id is created.
    pub fn accept_history<'e>(&mut self, id: &str, entries: impl IntoIterator<Item = &'e HistoryEntry>) -> &Session {
        self.edit(id, |fold, others| fold.history(entries, |fold, update| fold_child(others, fold, update)))
    }

    /// Shows the user's message at once, and returns its local id; none for an unknown session.
    pub fn add_prompt(&mut self, id: &str, content: Vec<Value>) -> Option<String> {
        let session = self.sessions.get_mut(id)?;
        loop {
            self.prompts += 1;
            let local_id = format!("local:{}", self.prompts);
            if session.find_added(&local_id).is_none() {
                session.add_prompt(content, &local_id, &self.policy);
                return Some(local_id);
            }
        }
    }

    /// The turns of a session, under the store's policy.
    pub fn turns(&self, id: &str) -> Option<Vec<Turn<'_>>> {
        Some(self.sessions.get(id)?.turns(&self.policy))
    }

    /// Takes the session out while it changes, so that its children can change too.
    fn edit(&mut self, id: &str, change: impl FnOnce(&mut Fold, &mut HashMap<String, Session>)) -> &Session {
        let (id, mut session) = self.sessions.remove_entry(id).unwrap_or_else(|| (id.into(), Session::new(id, "")));
        change(&mut Fold::new(&mut session, &self.policy), &mut self.sessions);
        self.sessions.entry(id).insert_entry(session).into_mut()
    }
}

/// Gives a subagent a session of its own, with what its parent says of it.
fn fold_child(sessions: &mut HashMap<String, Session>, parent: &Fold, update: &Value) {
    let Some(id) = update["sessionId"].as_str().filter(|id| *id != parent.session.id) else { return };
    let child = sessions.entry(id.into()).or_insert_with(|| Session { read_only: true, ..Session::new(id, "") });
    if let Some(title) = update.get("title") {
        child.title = title.as_str().map(Into::into);
    }
    if update.get("cwd").is_some() || child.cwd.is_empty() {
        child.cwd = update["cwd"].as_str().unwrap_or(&parent.session.cwd).into();
    }
    if let Value::Object(mut state) = update["state"].clone() {
        state.insert("sessionUpdate".into(), "state_update".into());
        Fold { session: child, policy: parent.policy, now: parent.now, partial: false }.update(&state.into());
    }
}
