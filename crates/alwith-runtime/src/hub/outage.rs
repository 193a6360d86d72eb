//! What the hub does while the journal cannot be written: agents wait, requests that must be stored are refused, `stop`
//! and `cancel` still act, and work goes on when there is room.

use alwith_api::{Reason, Request, ResponseError};
use anyhow::Result;

use super::{Hub, now};
use crate::core::state::{AgentKey, ConnectionKey};
use crate::core::{Effect, Input, Job, Message, Output};

/// A time in which nothing can be stored.
#[derive(Default)]
pub(super) struct Outage {
    cause: String,
    /// The size of the commit that failed.
    bytes: usize,
    stops: Vec<(ConnectionKey, u64, AgentKey)>,
    cancels: Vec<(AgentKey, String)>,
}

/// A request whose effects the next commit holds. A `stop` or `cancel` is kept whole, to act even if that fails.
pub(super) struct Uncommitted {
    connection: ConnectionKey,
    id: u64,
    urgent: Option<Request>,
}

impl Uncommitted {
    pub(super) fn of(connection: ConnectionKey, message: &Message) -> Option<Self> {
        let (id, request) = match message {
            Message::Request(id, request) => (*id, Some(&**request)),
            Message::ModuleCall { id, .. } => (*id, None),
            _ => return None,
        };
        let urgent = request
            .filter(|request| matches!(request, Request::Stop(_) | Request::StopSession(_) | Request::Cancel(_)));
        Some(Self { connection, id, urgent: urgent.cloned() })
    }
}

impl Hub {
    /// Undoes what the failed commit held. Fails only if the store cannot even be read.
    pub(super) fn begin_outage(&mut self, error: &anyhow::Error, output: Output) -> Result<()> {
        if self.outage.is_none() {
            tracing::error!("cannot write the journal: {error:#}; agents wait until it can be written");
        }
        let (state, head) = self.journal.load()?;
        self.core.roll_back(state, head);
        self.keepers.roll_back();
        let outage = self.outage.get_or_insert_default();
        (outage.cause, outage.bytes) = (error.to_string(), output.batch.bytes);
        for effect in output.effects {
            let needs_no_entry = match &effect {
                Effect::Job(_, job) => !matches!(job, Job::Relay(..)),
                effect => matches!(effect, Effect::Subscribe(..) | Effect::Close(_) | Effect::Shutdown),
            };
            if needs_no_entry {
                self.carry_out(effect);
            }
        }
        std::mem::take(&mut self.uncommitted).into_iter().for_each(|request| self.answer_unstored(request));
        Ok(())
    }

    pub(super) fn answer_unstored(&mut self, Uncommitted { connection, id, urgent }: Uncommitted) {
        let Some(outage) = &mut self.outage else { return };
        let outcome = match urgent.as_ref().map(|request| self.core.unstored_effect(connection, request)) {
            None => Err(ResponseError::refused(Reason::Storage, format!("cannot write the journal: {}", outage.cause))),
            Some(Err(error)) => Err(error),
            Some(Ok(None)) => Ok("null".into()),
            Some(Ok(Some(effect))) => {
                if let Effect::Stop(agent) = effect {
                    outage.stops.push((connection, id, agent));
                    return self.carry_out(effect);
                }
                if let (Effect::Write(agent, ..), Some(Request::Cancel(params))) = (&effect, urgent) {
                    let cancel = (*agent, params.session_id);
                    outage.cancels.retain(|known| *known != cancel);
                    outage.cancels.push(cancel);
                }
                self.carry_out(effect);
                Ok("null".into())
            }
        };
        self.carry_out(Effect::Job(connection, Job::Reply(id, outcome)));
    }

    /// Answers the stops that have acted, and ends the outage if there is room again.
    pub(super) fn check_outage(&mut self) {
        let Some(mut outage) = self.outage.take() else { return };
        let stopped = Vec::from_iter(outage.stops.extract_if(.., |(.., agent)| self.keepers.has_ended(*agent)));
        stopped
            .into_iter()
            .for_each(|(connection, id, _)| self.carry_out(Effect::Job(connection, Job::Reply(id, Ok("null".into())))));
        if !outage.stops.is_empty() || !self.journal.has_room(outage.bytes) {
            self.outage = Some(outage);
            return;
        }
        tracing::info!("the journal can be written again");
        let cancels = outage.cancels.into_iter().map(|(agent, session)| Input::Cancelled(agent, session));
        for input in self.keepers.rewind().into_iter().chain(cancels) {
            self.core.handle(now(), input);
        }
    }
}
