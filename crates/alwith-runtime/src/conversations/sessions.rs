//! A conversation's list of sessions. Sessions that the lower levels make are conversations too, and are followed here.

use alwith_api::{Launch, SetSessionTitleParams};

use super::Machines;
use super::driver::Driver;
use super::rows::{Carry, Conversation};
use super::switching::DEFAULT_BUDGET;
use crate::core::state::{ConversationKey, Session, SessionRef};
use crate::core::{Directive, Input};

/// Whether a session is there to stay, and is no subagent's.
fn is_settled(session: &Session) -> bool {
    let may_vanish = session.undo.is_some() || session.opening.as_ref().is_some_and(|it| it.former.is_none());
    session.exists && session.parent.is_none() && !may_vanish
}

impl Machines {
    /// Makes the conversation of a session that has none yet.
    pub(super) fn adopt_session(&mut self, key: ConversationKey, id: &str) {
        let Some(session) = self.core.state.sessions.get(id).filter(|it| it.conversation == key && is_settled(it))
        else {
            return;
        };
        if self.tables.fetch(key).is_some() {
            return;
        }
        let mut conversation = Conversation { updated_at: session.updated_at, ..Conversation::default() };
        conversation.settings.launch = Launch::new(&session.engine).cwd(&session.cwd);
        conversation.sessions.push(SessionRef { id: id.into(), epoch: session.epoch, engine: session.engine.clone() });
        self.make(key, conversation);
    }

    /// The conversation in which the session `id` of the conversation `key` can go on: that one, unless it has left the
    /// session behind. The session then moves to a new one, and the former still shows it in its history.
    pub(super) fn branch(&mut self, key: ConversationKey, id: &str) -> ConversationKey {
        let Some(former) = self.tables.fetch(key) else { return key };
        let mut by_origin = former.sessions.chunk_by(|_, next| former.renamed.contains(&next.id)).rev();
        let Some(sessions) = by_origin.find(|sessions| sessions.iter().any(|it| it.id == id)) else { return key };
        if sessions.last() == former.session() {
            return key;
        }
        let mut conversation = Conversation {
            sessions: sessions.to_vec(),
            renamed: sessions[1..].iter().map(|it| it.id.clone()).collect(),
            labels: former.labels.clone(),
            rules: former.rules.clone(),
            is_used: true,
            ..Conversation::default()
        };
        conversation.settings.sleep_after = former.settings.sleep_after;
        let last = &conversation.sessions[conversation.sessions.len() - 1];
        let Some(session) = self.core.state.sessions.fetch(&last.id).filter(|it| it.conversation == key) else {
            return key;
        };
        conversation.settings.launch = Launch::new(&session.engine).cwd(&session.cwd);
        conversation.title.clone_from(&session.title);
        conversation.keeps_title = session.keeps_title;
        conversation.updated_at = self.core.state.counters.next_stamp(self.core.now());
        let branch = self.core.state.counters.next_key();
        for session in &conversation.sessions {
            self.core.handle(self.core.now(), Input::Directive(branch, Directive::Adopt(session.id.clone())));
        }
        self.make(branch, conversation);
        branch
    }
}

impl Driver<'_> {
    pub fn session_changed(&mut self, id: &str) {
        let Some(session) = self.core.state.sessions.get(id).filter(|it| it.conversation == self.key && it.exists)
        else {
            return;
        };
        // The layer adds the sessions that it has asked for itself, when it knows what to do with them.
        let is_own = session.agent.is_some() && self.it.waking.as_ref().is_some_and(|it| it.agent == session.agent);
        let is_by_other_means = session.agent.is_some_and(|agent| !self.core.state.agents[&agent].managed);
        let Some(at) = self.it.sessions.iter().rposition(|known| known.id == id) else {
            if is_settled(session) && !session.provisional && session.continues.is_some() && !is_own {
                self.add_session(id);
                self.session_changed(id);
            }
            return;
        };
        let is_being_made =
            is_own && self.it.waking.as_ref().is_some_and(|it| it.switch.is_some() || self.it.needs_new_session);
        if session.undo.is_some() || is_being_made {
            return;
        }
        self.it.sessions[at].epoch = session.epoch;
        self.it.updated_at = self.it.updated_at.max(session.updated_at);
        if self.it.session().is_none_or(|current| current.id != id) {
            return;
        }
        // `setSessionTitle` with `keep` is the user's choice too.
        if !session.title.is_empty() && (session.keeps_title || !self.it.keeps_title) {
            self.it.title.clone_from(&session.title);
        }
        self.it.status.unread = session.unread;
        if is_by_other_means && !self.it.settings.launch_has_secrets && session.opening.is_none() {
            self.it.settings.launch.engine.clone_from(&session.engine);
            self.it.settings.launch.cwd = Some(session.cwd.clone());
        }
    }

    /// Makes a held session the current one.
    pub fn add_session(&mut self, id: &str) {
        if let Some(former) = self.it.sessions.last().filter(|former| former.id != id) {
            // Its run state would stay for ever, since clients mark only the current session as read.
            self.direct(Directive::MarkRead(former.id.clone()));
        }
        let session = &self.core.state.sessions[id];
        if session.engine != self.it.settings.launch.engine {
            // It was switched by the lower levels, and the former engine's settings mean nothing to this one.
            self.it.settings.launch = Launch::new(&session.engine).cwd(&session.cwd);
            self.it.settings.launch_has_secrets = false;
            self.it.options.clear();
        }
        self.it.sessions.push(SessionRef { id: id.into(), epoch: session.epoch, engine: session.engine.clone() });
        self.it.needs_new_session = false;
    }

    pub fn give_title_to_session(&mut self, keep: bool) {
        if let Some(session) = self.it.session() {
            let title = self.it.title.clone();
            let params = SetSessionTitleParams { session_id: session.id.clone(), title, keep: Some(keep) };
            self.direct(Directive::SetTitle(params));
        }
    }

    /// The session has turned out to be a subagent's, or an agent has used its id again for another conversation.
    pub fn session_moved(&mut self, id: &str) {
        self.end_turn_of_moved_session(id);
        if self.it.deleter.is_some() || self.it.session().is_none_or(|current| current.id != id) {
            return;
        }
        if self.it.is_used {
            self.it.needs_new_session = true;
            self.it.carry = Carry::Due(DEFAULT_BUDGET);
        } else {
            self.remove();
        }
    }

    /// `sessionDelete` has erased it.
    pub fn session_deleted(&mut self, id: &str) {
        if self.it.deleter.is_some() || self.it.sessions.iter().all(|session| session.id != id) {
            return;
        }
        let was_current = self.it.session().is_some_and(|current| current.id == id);
        self.it.sessions.retain(|session| session.id != id);
        self.it.renamed.retain(|session| session != id);
        self.it.error = None;
        if self.it.sessions.is_empty() {
            self.let_agents_go(&super::ending::deleted(&self.it));
            return self.remove();
        }
        if was_current {
            self.it.needs_new_session = true;
            self.it.status.unread = false;
        }
        // A transcript that is waiting has that session's words.
        if was_current || self.it.carry != Carry::Nothing {
            self.it.carry = Carry::Due(DEFAULT_BUDGET);
        }
    }
}
