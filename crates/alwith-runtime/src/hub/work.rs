//! Does the slow work that the core asks for. SQLite has one writer, so what writes to the journal is done on the hub's
//! thread, a short step between two commits. All that waits is done on another thread.

use std::collections::{BTreeSet, VecDeque};

use std::sync::Arc;

use tokio::sync::mpsc::Sender;

use super::folders::FolderWork;
use super::scans::Scans;
use super::{Event, judging};
use crate::core::state::{Erasure, Work, WorkKey};
use crate::core::{Input, to_json};
use crate::journal::{Journal, PackingJob, Reader};
use crate::logging;

/// After this many steps an erasure waits for the disk to catch up. Whatever it left unwritten would hold up a commit
/// later, when SQLite syncs its log.
const STEPS_IN_A_ROW: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    /// This many steps have been done since the last pause.
    Going(usize),
    AwaitingDisk,
    /// The last step failed, and the next has to wait for [`Workers::retry`].
    Stuck,
}

pub(super) struct Workers {
    hub: Sender<Event>,
    reader: Arc<Reader>,
    /// What has been begun, and is not known to the core as done.
    under_way: BTreeSet<WorkKey>,
    erasures: VecDeque<(WorkKey, Erasure)>,
    pace: Pace,
    pub scans: Scans,
    folders: FolderWork,
    /// Whether the last step of an erasure failed.
    is_failing: bool,
}

impl Workers {
    pub fn new(hub: Sender<Event>, reader: Arc<Reader>, folders: FolderWork) -> Self {
        Self {
            folders,
            scans: Scans::new(hub.clone()),
            hub,
            reader,
            under_way: BTreeSet::new(),
            erasures: VecDeque::new(),
            pace: Pace::Going(0),
            is_failing: false,
        }
    }

    pub fn begin(&mut self, key: WorkKey, work: Work) {
        if !self.under_way.insert(key) {
            return;
        }
        match work {
            Work::Erase(erasure) => self.erasures.push_back((key, erasure)),
            Work::Judge(case) => {
                let hub = self.hub.clone();
                tokio::task::spawn_blocking(move || {
                    let index = to_json(&judging::judge(*case));
                    hub.blocking_send(Event::Core(Input::WorkDone(key, Ok(index)))).is_ok()
                });
            }
            Work::Scan(agent) => self.scans.add(key, agent),
            Work::Folder(folder, task) => self.folders.begin(key, folder, *task),
            Work::Transcript { conversation, sessions, budget } => {
                let reader = self.reader.clone();
                let hub = self.hub.clone();
                tokio::task::spawn_blocking(move || {
                    let transcript = reader.transcript(conversation, &sessions, budget);
                    hub.blocking_send(Event::Core(Input::WorkDone(key, transcript))).is_ok()
                });
            }
        }
    }

    /// Has another thread compress some history.
    pub fn pack(&self, job: PackingJob) {
        let reader = self.reader.clone();
        let hub = self.hub.clone();
        tokio::task::spawn_blocking(move || hub.blocking_send(Event::Packed(reader.pack(&job))).is_ok());
    }

    pub fn is_erasing(&self) -> bool {
        !self.erasures.is_empty()
    }

    /// The core is about to hear that it is done. If that cannot be stored, it will ask again.
    pub fn done(&mut self, key: WorkKey) {
        self.under_way.remove(&key);
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty() || self.is_stuck()
    }

    pub fn has_step(&self) -> bool {
        !self.erasures.is_empty() && matches!(self.pace, Pace::Going(_))
    }

    pub fn is_stuck(&self) -> bool {
        self.pace == Pace::Stuck
    }

    pub fn retry(&mut self) {
        if self.is_stuck() {
            self.go_on();
        }
    }

    pub fn go_on(&mut self) {
        self.pace = Pace::Going(0);
    }

    /// Does one step. If that has erased the last of something, gives the index before which it did.
    pub fn step(&mut self, journal: &mut Journal) -> Option<u64> {
        let (Some((_, erasure)), Pace::Going(steps)) = (self.erasures.front(), self.pace) else { return None };
        let outcome = journal.erase(erasure);
        match (&outcome, std::mem::replace(&mut self.is_failing, outcome.is_err())) {
            (Err(error), false) => {
                tracing::error!(cause = logging::cause(error), "cannot erase what was deleted")
            }
            (Ok(_), true) => tracing::warn!("erasing works again"),
            _ => {}
        }
        match outcome {
            Ok(true) if steps + 1 < STEPS_IN_A_ROW => self.pace = Pace::Going(steps + 1),
            Ok(true) => {
                self.pace = Pace::AwaitingDisk;
                journal.catch_up(self.tell(Event::DiskCaughtUp));
            }
            Ok(false) => {
                let (key, erasure) = self.erasures.pop_front()?;
                journal.scrub(self.tell(Event::Core(Input::WorkDone(key, Ok("null".into())))));
                return Some(erasure.before);
            }
            Err(_) => self.pace = Pace::Stuck,
        }
        None
    }

    /// A function with which another thread gives the hub `event`.
    fn tell(&self, event: Event) -> impl FnOnce() + Send + use<> {
        let hub = self.hub.clone();
        move || drop(hub.blocking_send(event))
    }
}
