//! What the hub does while the journal cannot be written: agents wait, requests that must be stored are refused, `stop`
//! and `cancel` still act, and work goes on when there is room.

use std::collections::BTreeSet;

use alwith_api::description::FullDisk;
use alwith_api::{Reason, Request, ResponseError};
use anyhow::Result;

use super::{Hub, now};
use crate::core::state::{AgentKey, ConnectionKey};
use crate::core::{Effect, Input, Job, Message, Outcome, Output, Refusal, Urgent, cancel_frame};

/// A time in which nothing can be stored.
#[derive(Default)]
pub(super) struct Outage {
    pub cause: String,
    /// The size of the commit that failed.
    bytes: usize,
    /// What was done all the same, for the core to hear of afterwards.
    done: BTreeSet<Urgent>,
    /// The requests that wait for an agent's end.
    stops: Vec<(ConnectionKey, u64, AgentKey)>,
}

/// A request whose effects the next commit holds.
pub(super) struct Uncommitted {
    connection: ConnectionKey,
    id: u64,
    /// The request itself, if it is to act even if that commit fails.
    urgent: Option<Request>,
}

impl Hub {
    /// Hands a message to the core, unless it needs a journal that cannot be written.
    pub(super) fn message(&mut self, connection: ConnectionKey, message: Message) {
        if let Some((id, full_disk)) = self.machines.core.on_full_disk(connection, &message) {
            let urgent = match (&message, full_disk) {
                (Message::Request(_, request), FullDisk::Stops | FullDisk::Cancels) => Some((**request).clone()),
                _ => None,
            };
            let request = Uncommitted { connection, id, urgent };
            if self.outage.is_some() && full_disk != FullDisk::MakesRoom {
                return self.answer_unstored(request);
            }
            self.uncommitted.push(request);
        }
        self.machines.handle(now(), Input::Message(connection, message));
    }

    /// Undoes what `output` holds, which will not be committed. Fails only if the store cannot even be read.
    pub(super) fn begin_outage(&mut self, cause: String, output: Output) -> Result<()> {
        if self.outage.is_none() {
            tracing::error!(cause, "cannot write the journal");
        }
        self.machines.roll_back(self.journal.load()?);
        self.keepers.roll_back();
        let outage = self.outage.get_or_insert_default();
        outage.cause = cause;
        outage.bytes = output.batch.bytes;
        for effect in output.effects.into_iter().filter(|effect| !effect.needs_commit()) {
            self.carry_out(effect);
        }
        for request in std::mem::take(&mut self.uncommitted) {
            self.answer_unstored(request);
        }
        Ok(())
    }

    fn answer_unstored(&mut self, Uncommitted { connection, id, urgent }: Uncommitted) {
        let Some(outage) = &mut self.outage else { return };
        let Some(request) = urgent else {
            let error = ResponseError::refused(Reason::Storage, format!("cannot write the journal: {}", outage.cause));
            return self.reply(connection, id, Err(error));
        };
        let urgent = match self.machines.core.urgent_part(connection, &request) {
            Ok(Some(urgent)) => urgent,
            nothing => return self.reply(connection, id, nothing.map(|_| "null".into())),
        };
        outage.done.insert(urgent.clone());
        match urgent {
            Urgent::Stop(agent) => {
                outage.stops.push((connection, id, agent));
                self.carry_out(Effect::Stop(agent));
            }
            Urgent::Cancel(agent, session) => {
                // A keeper takes the number 0 every time.
                self.carry_out(Effect::Write(agent, 0, cancel_frame(&session).to_string().into()));
                self.reply(connection, id, Ok("null".into()));
            }
        }
    }

    fn reply(&mut self, connection: ConnectionKey, id: u64, outcome: Outcome) {
        if let Some(refusal) = outcome.as_ref().err().and_then(Refusal::of) {
            crate::logging::refused_request(None, None, &refusal);
        }
        self.carry_out(Effect::Job(connection, Job::Reply(id, outcome)));
    }

    /// Answers the stops that have acted, and ends the outage if there is room again.
    pub(super) fn check_outage(&mut self) {
        let Some(mut outage) = self.outage.take() else { return };
        for (connection, id, _) in
            Vec::from_iter(outage.stops.extract_if(.., |(.., agent)| self.keepers.has_ended(*agent)))
        {
            self.reply(connection, id, Ok("null".into()));
        }
        if !outage.stops.is_empty() || !self.journal.has_room(outage.bytes) {
            self.outage = Some(outage);
            return;
        }
        tracing::warn!("the journal can be written again");
        let done = outage.done.into_iter().map(Input::Unstored);
        for input in done.chain(self.keepers.rewind()).chain([Input::Recovered]) {
            self.machines.handle(now(), input);
        }
    }
}
