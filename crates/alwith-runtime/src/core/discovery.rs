//! Sessions that an agent speaks of before it holds them. An update may well precede the response that names its
//! session, but a stray one must not disturb a stored history.

use super::Core;
use super::state::{AgentKey, Guess, Purpose, Session};

impl Core {
    /// The directory of a session that the agent has been asked to create, and has yet to name.
    fn creating(&self, key: AgentKey) -> Option<String> {
        self.state.calls.of(key).find_map(|(_, call)| match &call.purpose {
            Purpose::Create { cwd, .. } => Some(cwd.clone()),
            _ => None,
        })
    }

    /// An agent speaks of a session that it does not hold; tells whether it now does.
    pub(super) fn discover(&mut self, key: AgentKey, id: &str) -> bool {
        if self.holder(id).is_some() {
            return false;
        }
        let creating = self.creating(key);
        let guess = match self.session(id) {
            Some(_) if creating.is_none() => return false,
            Some(Session { exists: true, epoch, sequence, engine, cwd, title, updated_at, .. }) => {
                Some(Guess::Stored {
                    epoch: *epoch,
                    sequence: *sequence,
                    engine: engine.clone(),
                    cwd: cwd.clone(),
                    title: title.clone(),
                    updated_at: *updated_at,
                })
            }
            Some(_) => Some(Guess::Deleted),
            None => creating.is_some().then_some(Guess::New),
        };
        let session = self.claim(key, id, true);
        (session.provisional, session.guess, session.cwd) = (true, guess, creating.unwrap_or_default());
        true
    }

    /// A request to create a session has ended. If it was the last, no response will name the sessions that were taken
    /// for new ones, so stored ones go back to what they were. Unknown ones stay, unless the request `failed`.
    pub(super) fn creation_ended(&mut self, key: AgentKey, failed: bool) {
        if self.creating(key).is_none() {
            self.undo_guesses(key, failed);
        }
    }

    pub(super) fn undo_guesses(&mut self, key: AgentKey, new_ones_too: bool) {
        let guessed = self.state.sessions.iter().filter(|(_, it)| it.agent == Some(key) && it.guess.is_some());
        for id in Vec::from_iter(guessed.map(|(id, _)| id.clone())) {
            let Some(session) = self.session(&id) else { continue };
            let unused = session.provisional && !session.busy() && session.opening.is_none();
            match session.guess.take().filter(|_| unused) {
                Some(Guess::Stored { epoch, sequence, engine, cwd, title, updated_at }) => {
                    (session.epoch, session.sequence, session.updated_at) = (epoch, sequence, updated_at);
                    (session.engine, session.cwd, session.title) = (engine, cwd, title);
                    self.announce_epoch(key, &id);
                }
                Some(Guess::New) if !new_ones_too => continue,
                Some(Guess::New | Guess::Deleted) => *session = Session::blank(session.epochs),
                None => continue,
            }
            self.release(&id);
        }
    }
}
