//! A connection's place in the journal. It holds no queue of events, so a slow reader, a reconnect and a late joiner
//! are one case, and none of them can slow an agent or another client.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::{Reason, ResponseError, ResumeResult};
use tokio::sync::{mpsc, watch};

use super::Server;
use super::awaited_turns::AwaitedTurns;
use super::render::{render, render_in_pieces};
use super::subscription::Subscription;
use crate::config::limits::too_many;
use crate::core::entry::{Kind, POSITIONS_PER_ENTRY, Run, Slot};
use crate::core::state::{ClientKey, ConversationKey};
use crate::core::{Job, Outcome, Query, Refusal, Resumption, response, to_json};
use crate::hub::{Feed, Mailbox, QueuedJob, StoredResponse};
use crate::install::Report;
use crate::login::Logins;

/// About how much of the journal is rendered for one write.
const WRITE_BYTES: usize = 96 * 1024;

/// A run of this size is rendered a write at a time.
const LARGE: usize = 256 * 1024;

/// A read of the journal that fails is tried this often, and this far apart, before its entries count as lost.
const READ_TRIES: usize = 3;
const READ_PAUSE: Duration = Duration::from_millis(100);

/// How many reports of the installer, and results of lookups, may wait for a connection.
const REPORTS: usize = 64;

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
    mailbox: Mailbox,
    /// The first of its stored responses that it has not passed, once that is out of the mailbox.
    next_response: Option<StoredResponse>,
    client: ClientKey,
    /// Everything up to here has been rendered.
    position: u64,
    subscription: Subscription,
    /// The edition of the run states that the connection has.
    run_states: u64,
    /// Those run states, if it watches one conversation and is not to hear when those of others change.
    own_run_states: Option<Arc<str>>,
    /// The highest request id that the client may repeat, and those up to it that were answered on this connection.
    repeatable: Option<u64>,
    answered: HashSet<u64>,
    awaited_turns: AwaitedTurns,
    /// What other threads have to say of this connection's requests, and the means to say it.
    reports: mpsc::Receiver<Report>,
    reporter: mpsc::Sender<Report>,
    logins: Logins,
    out: Vec<u8>,
}

impl<'a, O: Outlet> Cursor<'a, O> {
    /// A cursor that begins at entry `head`.
    pub fn new(
        server: &'a Server,
        outlet: O,
        feed: watch::Receiver<Feed>,
        mailbox: Mailbox,
        client: ClientKey,
        only: Option<ConversationKey>,
        head: u64,
    ) -> Self {
        let run_states = feed.borrow().run_states.edition;
        let own_run_states = only.map(|_| feed.borrow().run_states.json(only));
        let (reporter, reports) = mpsc::channel(REPORTS);
        Self {
            server,
            outlet,
            feed,
            mailbox,
            next_response: None,
            client,
            position: Slot::Main.of(head - 1),
            subscription: Subscription::new(only, None, None),
            run_states,
            own_run_states,
            repeatable: None,
            answered: HashSet::new(),
            awaited_turns: AwaitedTurns::default(),
            reports,
            reporter,
            logins: Logins::new(server.hub.clone(), server.limits.handshake_timeout),
            out: Vec::new(),
        }
    }

    /// The index of the first entry that has an event left to render.
    fn next(&self) -> u64 {
        (self.position + POSITIONS_PER_ENTRY - Slot::Main as u64) / POSITIONS_PER_ENTRY
    }

    /// Delivers events and does its jobs, until the runtime ends or the outlet fails. If it `resumes`, it begins only
    /// when it knows where.
    pub async fn run(mut self, resumes: bool) -> io::Result<()> {
        let mut job = if resumes { self.mailbox.jobs.recv().await } else { None };
        let mut subscribed = None;
        loop {
            job = job.or_else(|| self.awaited_turns.next_due().map(|job| QueuedJob { after: 0, job, _share: None }));
            job = job.or_else(|| self.mailbox.jobs.try_recv().ok());
            if let Some((id, outcome)) = self.logins.ready_reply() {
                self.reply(id, &outcome);
            }
            subscribed = subscribed.or_else(|| self.mailbox.subscriptions.try_recv().ok());
            let (head, closing, run_states_at) = {
                let feed = self.feed.borrow_and_update();
                (feed.head, feed.closing, feed.run_states.head)
            };
            if run_states_at <= self.next() {
                self.show_run_states();
            }
            if let Ok(report) = self.reports.try_recv() {
                self.show_report(report);
            }
            if let Some(due) = job.take_if(|job| matches!(job.job, Job::Resume(..))) {
                job = self.perform(due).await?;
            } else if let Some((_, wanted)) = subscribed.take_if(|(from, _)| *from <= self.next()) {
                self.subscription.change(wanted);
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
                    next = self.mailbox.jobs.recv() => job = next,
                    Some(report) = self.reports.recv() => self.show_report(report),
                    Some((id, outcome)) = self.logins.next_reply() => self.reply(id, &outcome),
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
            None => self.read(next, until).await,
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

    async fn read(&mut self, from: u64, until: u64) -> Vec<Arc<Run>> {
        for _ in 0..READ_TRIES {
            if let Ok(runs) = self.server.read(move |reader| reader.runs(from, until)).await {
                return runs.into_iter().map(Arc::new).collect();
            }
            tokio::time::sleep(READ_PAUSE).await;
        }
        Vec::new()
    }

    /// Entries that are missing from the journal are never passed over in silence.
    fn skip_to(&mut self, index: u64) {
        if index > self.next() {
            self.line(&format!(r#"{{"type":"lagged","dropped":{}}}"#, index - self.next()));
            self.position = Slot::Main.of(index - 1);
            self.awaited_turns.missed();
            while let Some(lost) = self.take_response_before(index) {
                let message = "this request has ended, but its response is damaged or was erased";
                self.note_answered(lost.id);
                self.reply(lost.id, &Err(ResponseError::refused(Reason::OutcomeUnknown, message)));
            }
        }
    }

    /// A repeat of this request, if the client may send one, needs no second response.
    fn note_answered(&mut self, id: u64) {
        if self.repeatable.is_some_and(|highest| id <= highest) {
            self.answered.insert(id);
        }
    }

    fn take_response_before(&mut self, index: u64) -> Option<StoredResponse> {
        self.next_response = self.next_response.or_else(|| self.mailbox.responses.try_recv().ok());
        self.next_response.take_if(|response| response.index < index)
    }

    async fn show(&mut self, run: &Run) -> io::Result<()> {
        self.awaited_turns.passed(run);
        let is_response = run.label.kind == Kind::Response;
        if is_response && run.label.client == self.client {
            self.show_run_states();
            self.take_response_before(run.end());
            if let Some(id) = run.response_id() {
                self.note_answered(id);
            }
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
        let edition = self.feed.borrow().run_states.edition;
        if std::mem::replace(&mut self.run_states, edition) != edition && self.subscription.wants("runStates") {
            let sessions = self.feed.borrow().run_states.json(self.subscription.only);
            if self.subscription.only.is_some()
                && self.own_run_states.replace(sessions.clone()) == Some(sessions.clone())
            {
                return;
            }
            self.line(&format!(r#"{{"type":"runStates","sessions":{sessions}}}"#));
        }
    }

    fn show_report(&mut self, report: Report) {
        match report {
            Report::Progress(event) if self.subscription.wants("engineProgress") => self.line(&to_json(&event)),
            Report::Progress(_) => {}
            Report::Done(id, outcome) => self.reply(id, &outcome),
        }
    }

    fn reply(&mut self, id: u64, outcome: &Outcome) {
        self.show_run_states();
        self.line(&response(id, outcome));
    }

    /// The outcome of a query; `None` if it now waits for a turn's end.
    async fn read_for(&mut self, id: u64, query: Query) -> Option<Outcome> {
        let turn =
            if let Query::Turn(conversation, params) = &query { Some((*conversation, params.clone())) } else { None };
        let outcome = self.server.answer(query).await.transpose();
        if let (None, Some((conversation, params))) = (&outcome, turn) {
            let limit = self.server.limits.max_requests;
            if self.awaited_turns.count() >= limit {
                return Some(Err(too_many("requests that wait for a turn", limit, "max-requests")));
            }
            self.awaited_turns.add(id, conversation, params);
        }
        outcome
    }

    /// Does a job, and gives the one that follows from it.
    async fn perform(&mut self, QueuedJob { job, _share, .. }: QueuedJob) -> io::Result<Option<QueuedJob>> {
        match job {
            Job::Reply(id, outcome) => {
                self.note_answered(id);
                self.reply(id, &outcome);
            }
            Job::Read(id, query) => {
                if !self.out.is_empty() {
                    self.flush().await?;
                }
                let Some(outcome) = self.read_for(id, query).await else { return Ok(None) };
                if let Some(refusal) = outcome.as_ref().err().and_then(Refusal::of) {
                    crate::logging::refused_request(None, None, &refusal);
                }
                // The result may show entries that were committed meanwhile, so their events go first.
                let job = Job::Reply(id, outcome);
                return Ok(Some(QueuedJob { after: self.feed.borrow().head, job, _share: None }));
            }
            Job::Engines(id, task) => {
                if let Err(refusal) = self.server.installer.begin(id, task, self.reporter.clone()) {
                    self.reply(id, &Err(refusal));
                }
            }
            Job::LookUp(id, lookup) => {
                if let Err(refusal) = self.server.lookups.begin(id, lookup, self.reporter.clone()) {
                    self.reply(id, &Err(refusal));
                }
            }
            Job::Login(id, job) => {
                if let Some(outcome) = self.logins.request(id, *job) {
                    self.reply(id, &outcome);
                }
            }
            Job::RunStates(id) => {
                let sessions = self.feed.borrow().run_states.json(self.subscription.only);
                self.reply(id, &Ok(sessions.to_string()));
            }
            Job::Resume(id, Resumption { client, journal, position, highest, returning, events, interest }) => {
                self.client = client;
                self.repeatable = highest;
                self.subscription = Subscription::new(self.subscription.only, events, interest);
                self.position = position.unwrap_or(self.position);
                self.line(&response(
                    id,
                    &Ok(to_json(&ResumeResult { journal, position: self.position, resumed: position.is_some() })),
                ));
                if returning {
                    self.run_states = 0;
                    self.own_run_states = None;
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
