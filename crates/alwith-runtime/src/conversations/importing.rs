//! Making a conversation of a session that only its agent holds. That is an ordinary first wake, in which the agent
//! replays the session, but one that fails leaves no conversation behind.

use alwith_api::{ConversationOpenParams, Reason, ResponseError};

use super::driver::Driver;
use super::rows::{Import, Json, Until};
use super::{Machines, Response};
use crate::core::invalid;
use crate::core::state::{Caller, ConversationKey};

impl Machines {
    /// The conversation that has the session, or a new one that is to get it.
    pub(super) fn find_or_import(&mut self, params: &ConversationOpenParams) -> Result<ConversationKey, ResponseError> {
        let has_directory = params.launch.as_ref().is_some_and(|launch| launch.cwd.is_some());
        if params.session_id.is_none() || !has_directory {
            return Err(invalid(
                "bad params for conversationImport: give a sessionId, and a launch with the cwd of that session",
            ));
        }
        self.find_or_make("conversationImport", params)
    }
}

impl Driver<'_> {
    pub fn import(&mut self, caller: Caller, params: ConversationOpenParams) {
        let id = params.session_id.as_deref().unwrap_or_default();
        let is_stored = self.core.state.sessions.fetch(id).is_some_and(|it| it.exists && it.opening.is_none());
        if !is_stored && !self.it.is_used {
            self.it.import = Some(Import::Loading);
        }
        self.open(caller, params);
        if is_stored && self.it.import.is_none() {
            self.layer.responses.push((self.key, caller, Response::Conversation));
        } else {
            self.ask_to_wake(Some((caller, Until::Imported)));
        }
    }

    /// The agent holds the session, and has replayed it.
    pub fn import_succeeded(&mut self) {
        self.it.import = None;
        for waiter in self.it.waiters.extract_if(.., |waiter| waiter.until == Until::Imported) {
            self.layer.responses.push((self.key, waiter.caller, Response::Conversation));
        }
    }

    /// A conversation that was there before, or that has been sent a turn meanwhile, stays.
    pub fn import_failed(&mut self, error: &ResponseError) {
        if self.it.import == Some(Import::Loading) && self.first_waiting().is_none() {
            self.it.import = Some(Import::Failed(Json::of(error)));
        } else if !matches!(self.it.import, Some(Import::Failed(_))) {
            self.it.import = None;
            self.answer_waiters(Until::Imported, &Err(error.clone()));
        }
    }

    /// Begins to delete the conversation of an import that has failed, and tells whether it did. The caller hears of
    /// the failure when that is done.
    pub fn discard_failed_import(&mut self) -> bool {
        let has_failed = matches!(self.it.import, Some(Import::Failed(_)));
        if has_failed {
            self.discard();
        }
        has_failed
    }

    /// The error for an agent's refusal to load the session.
    pub fn not_imported(&self, cause: ResponseError) -> ResponseError {
        let launch = &self.it.settings.launch;
        let id = self.it.session().map_or("", |session| &session.id);
        let cwd = launch.cwd.as_deref().unwrap_or_default();
        let message = format!("{} cannot open a session {id:.100} in {cwd}: {cause}", launch.engine);
        let mut error = ResponseError::refused(cause.reason().unwrap_or(Reason::NoSession), message);
        if let Some(data) = &mut error.data {
            data["cause"] = serde_json::json!(cause);
        }
        error
    }
}
