//! What clients ask of a conversation.

use alwith_api::ResponseError;

use super::driver::Driver;
use super::rows::Until;
use crate::core::state::{Caller, Owner};
use crate::core::{Command, to_json};

/// What a handler has done about its caller.
pub(super) enum Reply {
    Null,
    /// This is the result, as JSON text.
    With(String),
    /// It has kept the caller for later.
    Later,
}

pub(super) type Handled = Result<Reply, ResponseError>;

impl Driver<'_> {
    pub fn command(&mut self, caller: Caller, command: Command) {
        let handled = match command {
            Command::Open(params) => {
                let worktree = params.worktree.clone();
                self.open(caller, *params);
                return self.answer_open(caller, worktree);
            }
            Command::Import(params) => return self.import(caller, *params),
            Command::Update(params) => self.update(params),
            Command::SetOption(params) => self.set_option(caller, params),
            Command::Send(params) => self.send(params),
            Command::Withdraw(id) => self.withdraw(&id).map(|was_waiting| Reply::With(to_json(&was_waiting))),
            Command::Edit(params) => self.edit(params),
            Command::Reorder(params) => self.reorder(&params.turn_ids),
            Command::Answer(params) => self.answer(caller, params),
            Command::Wake { wait: false } => Ok(self.ask_to_wake(None)),
            Command::Wake { wait: true } => Ok(self.ask_to_wake(Some((caller, Until::Awake)))),
            Command::Claim(params) => {
                let reply = self.ask_to_wake(Some((caller, Until::Claimed)));
                self.it.claim = Some(Owner { client: caller.client, label: params.owner });
                self.it.claim_has_questionnaires = params.questionnaires == Some(true);
                Ok(reply)
            }
            Command::Login(params) => self.log_in(caller, params),
            Command::Switch(params) => self.switch(caller, params),
            Command::Cancel => Ok(self.cancel()),
            Command::Stop => Ok(self.stop(caller)),
            Command::Delete { force } => Ok(self.delete_if_committed(caller, force)),
            Command::Rewind(params) => self.rewind(caller, params),
            Command::UndoRewind(params) => self.undo_rewind(caller, params),
            Command::Commit(params) => self.commit(caller, params),
        };
        match handled {
            Ok(Reply::Null) => self.respond(caller, Ok("null".into())),
            Ok(Reply::With(result)) => self.respond(caller, Ok(result)),
            Ok(Reply::Later) => {}
            Err(error) => self.respond(caller, Err(error)),
        }
    }
}
