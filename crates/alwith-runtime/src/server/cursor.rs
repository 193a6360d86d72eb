//! A connection's place in the journal. It holds no queue of events, so a slow reader, a reconnect and a late joiner
//! are one case, and none of them can slow an agent or another client.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use alwith_api::{Reason, ResponseError, ResumeResult};
use tokio::sync::{mpsc, watch};

use super::Server;
use super::render::{Subscription, render, render_in_pieces};
use crate::core::entry::{Kind, POSITIONS_PER_ENTRY, Run, Slot};
use crate::core::state::ClientKey;
use crate::core::{Job, Outcome, Resumption, response, to_json};
use crate::hub::{Assigned, Feed, Subscribed};

/// About how much of the journal is rendered for one write.
const WRITE_BYTES: usize = 96 * 1024;

/// A run of this size is rendered a write at a time.
const LARGE: usize = 256 * 1024;

/// Where a connection's frames go.
pub trait Outlet {
    /// Sends frames, each of which ends in a newline. The rest of an unfinished one comes with the next call.
    fn send(&mut self, frames: Vec<u8>) -> impl Future<Output = io::Result<()>>;
}

/// A place in the journal, and what to show of it.
pub struct Cursor<'a, O> {
    server: &'a Server,
    outlet: O,
    feed: watch::Receiver<Feed>,
    client: ClientKey,
    /// Everything up to here has been rendered.
    position: u64,
    subscription: Subscription,
    /// The edition of the run states that the connection has.
    run_states: u64,
    /// The highest request id that the client may repeat, and those up to it that were answered on this connection.
    repeatable: Option<u64>,
    answered: HashSet<u64>,
    out: Vec<u8>,
}

impl<'a, O: Outlet> Cursor<'a, O> {
    /// A cursor that begins at entry `head`.
    pub fn new(server: &'a Server, outlet: O, feed: watch::Receiver<Feed>, client: ClientKey, head: u64) -> Self {
        let (run_states, position) = (feed.borrow().run_states.edition, Slot::Main.of(head - 1));
        let (subscription, answered) = (Subscription::default(), HashSet::new());
        Self {
            server,
            outlet,
            feed,
            client,
            position,
            subscription,
            run_states,
            repeatable: None,
            answered,
            out: Vec::new(),
        }
    }

    /// The index of the first entry that has an event left to render.
    fn next(&self) -> u64 {
        (self.position + POSITIONS_PER_ENTRY - Slot::Main as u64) / POSITIONS_PER_ENTRY
    }

    /// Delivers events and does `jobs`, beginning with `job`, until the runtime ends or the outlet fails.
    pub async fn run(
        mut self,
        mut jobs: mpsc::Receiver<Assigned>,
        mut job: Option<Assigned>,
        mut subscriptions: mpsc::UnboundedReceiver<Subscribed>,
    ) -> io::Result<()> {
        let mut subscribed = None;
        loop {
            job = job.or_else(|| jobs.try_recv().ok());
            subscribed = subscribed.or_else(|| subscriptions.try_recv().ok());
            let (head, closing, run_states_at) = {
                let feed = self.feed.borrow_and_update();
                (feed.head, feed.closing, feed.run_states.head)
            };
            if run_states_at <= self.next() {
                self.show_run_states();
            }
            if let Some(due) = job.take_if(|job| matches!(job.job, Job::Resume(..))) {
                job = self.perform(due).await?;
            } else if let Some((_, events)) = subscribed.take_if(|(from, _)| *from <= self.next()) {
                self.subscription = Subscription::new(events);
            } else if let Some(due) = job.take_if(|job| job.after <= self.next()) {
                job = self.perform(due).await?;
            } else if self.next() < head {
                let stops = job.iter().map(|job| job.after).chain(subscribed.iter().map(|(from, _)| *from));
                self.advance(stops.fold(head, u64::min)).await?;
            } else if !self.out.is_empty() {
                self.flush().await?;
            } else if closing {
                return Ok(());
            } else {
                tokio::select! {
                    biased;
                    changed = self.feed.changed() => changed.map_err(io::Error::other)?,
                    assigned = jobs.recv() => job = assigned,
                }
            }
            if self.out.len() >= WRITE_BYTES {
                self.flush().await?;
            }
        }
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.outlet.send(std::mem::take(&mut self.out)).await?;
        crate::system::fault_injection::pass("delivered");
        Ok(())
    }

    fn line(&mut self, line: &str) {
        self.out.extend_from_slice(line.as_bytes());
        self.out.push(b'\n');
    }

    /// Renders some of the entries before `until`: from memory, or from the disk if it is behind.
    async fn advance(&mut self, until: u64) -> io::Result<()> {
        let next = self.next();
        let recent = self.feed.borrow().runs(next, WRITE_BYTES);
        let runs = match recent {
            Some(runs) => runs,
            None => {
                let stored = self.server.read(move |reader| reader.runs(next, until)).await;
                stored
                    .inspect_err(|error| tracing::error!("{error}"))
                    .unwrap_or_default()
                    .into_iter()
                    .map(Arc::new)
                    .collect()
            }
        };
        if runs.is_empty() {
            self.skip_to(until);
        }
        for run in runs.iter().take_while(|run| run.first < until) {
            self.skip_to(run.first);
            self.show(run).await?;
            if self.out.len() >= WRITE_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    /// Entries that are missing from the journal are never passed over in silence.
    fn skip_to(&mut self, index: u64) {
        if index > self.next() {
            self.line(&format!(r#"{{"type":"lagged","dropped":{}}}"#, index - self.next()));
            self.position = Slot::Main.of(index - 1);
        }
    }

    async fn show(&mut self, run: &Run) -> io::Result<()> {
        let is_response = run.label.kind == Kind::Response;
        if is_response && run.label.client == self.client {
            self.show_run_states();
            let id = run.label.request.as_ref().and_then(|id| id.parse().ok());
            self.answered.extend(id.filter(|id| Some(*id) <= self.repeatable));
        }
        let position = std::mem::replace(&mut self.position, Slot::Main.of(run.end() - 1));
        if is_response && run.label.client != self.client {
            return Ok(());
        }
        if run.body.len() < LARGE {
            render(run, position, &self.subscription, &mut self.out);
            return Ok(());
        }
        for piece in render_in_pieces(run, position, &self.subscription, WRITE_BYTES) {
            self.out.extend_from_slice(&piece);
            if self.out.len() >= WRITE_BYTES {
                self.flush().await?;
            }
        }
        Ok(())
    }

    fn show_run_states(&mut self) {
        let newest = Some(&self.feed.borrow().run_states).filter(|newest| newest.edition != self.run_states).cloned();
        if let Some(newest) = newest {
            self.run_states = newest.edition;
            if self.subscription.wants("runStates") {
                self.line(&format!(r#"{{"type":"runStates","sessions":{}}}"#, newest.sessions));
            }
        }
    }

    fn reply(&mut self, id: u64, outcome: &Outcome) {
        self.show_run_states();
        self.line(&response(id, outcome));
    }

    /// Does a job, and gives the one that follows from it.
    async fn perform(&mut self, Assigned { after, job, _share }: Assigned) -> io::Result<Option<Assigned>> {
        match job {
            Job::Reply(id, outcome) => self.reply(id, &outcome),
            Job::Read(id, query) => {
                if !self.out.is_empty() {
                    self.flush().await?;
                }
                // The result may show entries that were committed meanwhile, so their events go first.
                let job = Job::Reply(id, self.server.answer(query).await);
                return Ok(Some(Assigned { after: self.feed.borrow().head, job, _share: None }));
            }
            Job::RunStates(id, sessions) => {
                let newest = self.feed.borrow().run_states.clone();
                self.reply(id, &Ok(if newest.head >= after { newest.sessions.to_string() } else { sessions }));
            }
            Job::Resume(id, Resumption { client, journal, position, highest, returning, events }) => {
                (self.client, self.repeatable, self.subscription) = (client, highest, Subscription::new(events));
                self.position = position.unwrap_or(self.position);
                self.line(&response(
                    id,
                    &Ok(to_json(&ResumeResult { journal, position: self.position, resumed: position.is_some() })),
                ));
                if returning {
                    self.run_states = 0;
                }
            }
            Job::Repeat(id) if self.answered.contains(&id) => {}
            Job::Repeat(id) => {
                let message = format!(
                    "request {id} was sent before, and its response is not among those that this client missed"
                );
                self.reply(id, &Err(ResponseError::refused(Reason::OutcomeUnknown, message)));
            }
            Job::Relay(_, line) => self.line(&line),
        }
        Ok(None)
    }
}
