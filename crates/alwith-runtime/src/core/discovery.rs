//! Sessions that an agent speaks of before it holds them. An update may well precede the response that names its
//! session, but a stray one must not disturb a stored history, and an agent cannot bring up sessions without end.

use serde_json::Value;

use super::Core;
use super::state::{AgentKey, MAX_ID_BYTES, Purpose, Undo};
use crate::framing::frame::MethodCall;

/// A subagent's directory is its parent's if the agent gives a longer one.
const MAX_PATH_BYTES: usize = 4096;

impl Core {
    /// The session that a frame belongs to: one that its agent holds, or that it `may_discover`.
    pub(super) fn session_of_frame<'a>(
        &mut self,
        key: AgentKey,
        call: &'a MethodCall,
        may_discover: bool,
    ) -> Option<&'a str> {
        let id = call.session.as_deref()?;
        match self.state.sessions.holder(id) {
            Some(holder) => (holder == key).then_some(id),
            None => (may_discover && self.discover(key, id)).then_some(id),
        }
    }

    /// The directory of a session that the agent has been asked to create, and has yet to name.
    fn creating(&self, key: AgentKey) -> Option<String> {
        self.state.calls.of(key).find_map(|(_, call)| match &call.purpose {
            Purpose::Create { cwd, .. } => Some(cwd.clone()),
            _ => None,
        })
    }

    fn may_announce(&self, key: AgentKey, id: &str) -> bool {
        id.len() <= MAX_ID_BYTES && self.agent(key).announced_sessions < self.config.limits.max_announced_sessions
    }

    /// An agent speaks of a session that nobody holds; tells whether it now does.
    fn discover(&mut self, key: AgentKey, id: &str) -> bool {
        if !self.may_announce(key, id) {
            return false;
        }
        let creating = self.creating(key);
        let undo = match self.state.sessions.fetch(id) {
            Some(_) if creating.is_none() => return false,
            Some(session) if session.exists => Some(Undo::Stored {
                epoch: session.epoch,
                sequence: session.sequence,
                engine: session.engine.clone(),
                cwd: session.cwd.clone(),
                title: session.title.clone(),
                updated_at: session.updated_at,
            }),
            Some(_) => Some(Undo::Deleted),
            None => creating.is_some().then_some(Undo::New),
        };
        self.edit_agent(key).announced_sessions += 1;
        let session = self.claim(key, id, true);
        session.provisional = true;
        session.cwd = creating.unwrap_or_default();
        if let Some(undo) = undo {
            self.state.sessions.note_discovery(key, id, undo);
        }
        true
    }

    pub(super) fn child_announced(&mut self, key: AgentKey, parent_id: &str, update: &Value) {
        let Some(id) = update["sessionId"].as_str().filter(|id| *id != parent_id) else { return };
        let parent = &self.state.sessions[parent_id];
        let conversation = parent.conversation;
        if self.state.sessions.holder(id).is_none() && self.may_announce(key, id) {
            let cwd =
                update["cwd"].as_str().filter(|cwd| cwd.len() <= MAX_PATH_BYTES).unwrap_or(&parent.cwd).to_owned();
            let is_replay = parent.opening.as_ref().is_some_and(|opening| opening.replay);
            self.edit_agent(key).announced_sessions += 1;
            self.claim(key, id, is_replay).cwd = cwd;
        }
        if self.state.sessions.holder(id) != Some(key) {
            return;
        }
        self.move_session(id, conversation);
        let child = self.state.sessions.edit_held(id);
        child.parent = Some(parent_id.to_owned());
        child.provisional = false;
        if let Some(title) = update["title"].as_str() {
            child.take_agents_title(title);
            self.state.sessions.edit_held(parent_id).tools.remember_title(id, title);
        }
    }

    /// A request to create a session has ended. If it was the last, no response will name the sessions that were taken
    /// for new ones, so stored ones go back to what they were. Unknown ones stay, unless the request `failed`.
    pub(super) fn creation_ended(&mut self, key: AgentKey, failed: bool) {
        if self.creating(key).is_none() {
            self.undo_discoveries(key, failed);
        }
    }

    pub(super) fn undo_discoveries(&mut self, key: AgentKey, new_ones_too: bool) {
        for id in self.state.sessions.take_discovered(key) {
            let session = self.state.sessions.edit_held(&id);
            let is_unused = session.provisional && !session.turn.is_running() && session.opening.is_none();
            match session.undo.take().filter(|_| is_unused) {
                Some(Undo::Stored { epoch, sequence, engine, cwd, title, updated_at }) => {
                    session.epoch = epoch;
                    session.sequence = sequence;
                    session.updated_at = updated_at;
                    session.engine = engine;
                    session.cwd = cwd;
                    session.title = title;
                    self.announce_epoch(key, &id);
                    self.state.sessions.release(&id);
                }
                Some(Undo::New) if !new_ones_too => {}
                Some(Undo::New | Undo::Deleted) => self.state.sessions.wipe(&id),
                None => {}
            }
        }
    }
}
