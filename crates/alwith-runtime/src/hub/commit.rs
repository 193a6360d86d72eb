//! Stores what the machines have produced, and only then publishes it and carries out its effects.

use anyhow::Result;

use super::{Hub, StoredResponse, TRIM, now};
use crate::core::entry::{Batch, Kind};
use crate::core::state::Work;
use crate::core::{Effect, Input, Job, Message};
use crate::keeper::protocol::Order;
use crate::link::Origin;
use crate::logging;
use crate::system::fault_injection;

impl Hub {
    pub(super) fn commit(&mut self) -> Result<()> {
        let output = self.machines.core.take_output();
        let asks_for_work = output.effects.iter().any(|effect| matches!(effect, Effect::Work(..)));
        let has_entries = !output.batch.runs.is_empty();
        if (self.outage.is_none() || has_entries || asks_for_work)
            && let Err(error) = self.journal.commit(&output, &mut self.machines)
        {
            return self.begin_outage(logging::cause(&error), output);
        }
        fault_injection::pass("committed");
        self.uncommitted.clear();
        self.keepers.committed(false);
        for fact in output.facts {
            self.report(fact);
        }
        if has_entries || !output.run_states.is_empty() {
            self.note_responses(&output.batch);
            self.trim.get_or_insert_with(|| (now() + TRIM, output.batch.head));
            self.feed.send_modify(|feed| feed.publish(output.batch, output.run_states));
        }
        for effect in output.effects {
            self.carry_out(effect);
        }
        self.workers.scans.begin(&self.keepers);
        // A module that takes no more is refused through the core.
        if self.machines.core.output_bytes() > 0 { self.commit() } else { Ok(()) }
    }

    fn note_responses(&self, batch: &Batch) {
        for run in batch.runs.iter().filter(|run| run.label.kind == Kind::Response) {
            if let Some(connection) = self.machines.core.state.clients.connection_of(run.label.client)
                && let Some(id) = run.response_id()
            {
                self.connections.note_response(connection, StoredResponse { index: run.first, id });
            }
        }
    }

    pub(super) fn carry_out(&mut self, effect: Effect) {
        let head = self.feed.borrow().head;
        match effect {
            Effect::Spawn(agent, launch) => self.keepers.link(agent, Origin::Launch(launch)),
            Effect::Write(agent, number, line) => self.keepers.write(agent, number, &line),
            Effect::Grace(agent, grace) => self.keepers.order(agent, Order::Grace(grace)),
            Effect::Stop(agent) => self.keepers.order(agent, Order::Stop),
            Effect::Release(agent) => self.keepers.release(agent),
            Effect::Pace(pace) => self.keepers.set_pace(pace),
            Effect::Work(key, work) => {
                if matches!(work, Work::Erase(_)) {
                    self.indexer.drop_plan();
                }
                self.workers.begin(key, work);
            }
            Effect::Job(connection, job) => {
                let relay = if let Job::Relay(key, _) = job { Some(key) } else { None };
                if let (Err(error), Some(key)) = (self.connections.assign(connection, job, head), relay) {
                    self.machines.handle(now(), Input::Message(connection, Message::ModuleAnswer(key, Err(error))));
                }
            }
            // Entries that were rolled back will not come.
            Effect::Subscribe(connection, from, wanted) => {
                self.connections.subscribe(connection, (from.min(head), wanted))
            }
            Effect::Close(connection) => self.connections.close(connection),
            Effect::Shutdown => self.ending = true,
        }
    }
}
