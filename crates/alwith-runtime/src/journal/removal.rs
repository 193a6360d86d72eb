//! One step's worth of what retention removes.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::{Connection, Row};

use super::blocks::Block;
use super::history::END;
use super::{rows, search, transaction};
use crate::core::state::{ClientKey, Millis, REMEMBERED, State};

/// A step removes about this much: more than a commit adds, so that a flood cannot outrun it.
pub const STEP_BYTES: u64 = 2 * 1024 * 1024;
pub const STEP_ROWS: usize = 256;

/// A row that may be removed.
pub struct Candidate {
    pub first: u64,
    at: u64,
    client: u64,
    pub session: Option<String>,
    pub epoch: u64,
    pub sequence: u64,
    /// The sequence after its last.
    pub end: u64,
    /// As stored.
    pub size: u64,
    /// For a block: its size unpacked.
    pub unpacked: Option<u64>,
}

/// The columns of a [`Candidate`], from `log` and `blocks`.
pub const CANDIDATE: &str =
    "first, at, client, log.session, log.epoch, log.sequence, log.sequence + count * log.numbered, size, bytes";

pub fn candidate(row: &Row) -> rusqlite::Result<Candidate> {
    let (first, at, client, session, epoch, sequence, end, size, unpacked) = row.try_into()?;
    Ok(Candidate { first, at, client, session, epoch, sequence, end, size, unpacked })
}

/// What is kept however old it is: open requests, and the responses that a client got in the hour before it left.
pub struct Spared<'a> {
    state: &'a State,
    open: HashSet<u64>,
    now: Millis,
}

impl<'a> Spared<'a> {
    pub fn new(state: &'a State, now: Millis) -> Self {
        Self { state, open: open_requests(state), now }
    }

    /// A block is never spared whole. [`Removal`] takes the responses that are owed out of it.
    pub fn has(&self, row: &Candidate) -> bool {
        row.unpacked.is_none() && (self.open.contains(&row.first) || self.owes(ClientKey(row.client), row.at))
    }

    fn owes(&self, client: ClientKey, at: Millis) -> bool {
        self.state.clients.table.get(&client).is_some_and(|it| at + REMEMBERED > it.left_at.unwrap_or(self.now))
    }
}

/// The rows of the requests that have no answer yet.
pub fn open_requests(state: &State) -> HashSet<u64> {
    state.questions.values().map(|question| question.index).collect()
}

/// The rows that one step removes.
pub struct Removal {
    rows: Vec<Candidate>,
    /// Entries from this sequence on stay.
    floor: u64,
    wanted: u64,
    size: u64,
    work: u64,
}

impl Removal {
    /// Of whole rows, up to about `wanted` bytes.
    pub fn of(wanted: u64) -> Self {
        Self { rows: Vec::new(), floor: END, wanted, size: 0, work: 0 }
    }

    /// Of what lies below a session's floor.
    pub fn below(floor: u64) -> Self {
        Self { floor, ..Self::of(u64::MAX) }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= STEP_ROWS || self.work >= STEP_BYTES || self.size >= self.wanted
    }

    pub fn add(&mut self, row: Candidate) {
        self.size += row.size;
        self.work += row.unpacked.unwrap_or(row.size);
        self.rows.push(row);
    }

    pub fn remove(self, db: &Connection, spared: &Spared) -> Result<()> {
        transaction(db, |db| {
            for session in HashSet::<&String>::from_iter(self.rows.iter().filter_map(|row| row.session.as_ref())) {
                search::backlog::add_session(db, session)?;
            }
            self.rows.iter().try_for_each(|row| self.remove_row(db, row, spared))
        })
    }

    fn remove_row(&self, db: &Connection, row: &Candidate, spared: &Spared) -> Result<()> {
        let may_have_more = row.unpacked.is_some() && (row.client != 0 || row.end > self.floor);
        // Nothing can be kept of a damaged block.
        let runs = if may_have_more { rows::runs_at(db, row.first).unwrap_or_default() } else { Vec::new() };
        rows::remove_marks(db, row.first, self.floor)?;
        rows::remove_row(db, row.first)?;
        let (kept, removed): (Vec<_>, Vec<_>) = runs.into_iter().partition(|it| it.run.sequence >= self.floor);
        for run in removed.iter().map(|it| &it.run).filter(|run| spared.owes(run.label.client, run.at)) {
            rows::insert_run(db, run)?;
            rows::index_row(db, run.first)?;
        }
        if !kept.is_empty() {
            Block::of(&kept)?.insert(db)?;
        }
        Ok(())
    }
}
