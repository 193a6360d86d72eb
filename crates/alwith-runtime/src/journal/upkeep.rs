//! What keeps the journal small, in the order in which it is done: compress what is new, remove what is past a limit
//! even so, and give the space back. A round begins a few seconds after something was stored, or at once when a limit
//! is passed.

use anyhow::Result;
use rusqlite::Connection;

use super::packing::{Packed, PackingJob};
use super::removal::{STEP_BYTES, Spared, open_requests};
use super::retention::{Context, Retention, Unpacked};
use super::snapshot::Growth;
use super::{Journal, pragma, transaction, vacuum_step};
use crate::config::limits::Limits;
use crate::core::state::{Millis, State};
use crate::system::fault_injection;
use crate::workspace::checkpoints::DiskUse;

/// Rows are this old when they are compressed, so that clients which keep up have read them.
const DELAY: Millis = 3000;

/// If this much has come while one round compresses, compression is outrun. The round then skips to retention, so that
/// the disk does not fill.
const MOST_UNPACKED: u64 = 1024 * 1024 * 1024;

/// About what the swap of rows for a block writes besides the block and the rows.
const PACKING_BYTES: usize = 64 * 1024;

/// Free pages up to this many are left for the next commits to use.
const SPARE_PAGES: u64 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Resting,
    /// A round begins at this time.
    Due(Millis),
    Packing,
    /// Another thread has a job.
    AwaitingBlocks,
    Removing,
}

pub struct Upkeep {
    phase: Phase,
    delay: Millis,
    /// Compression has dealt with the rows before this.
    packed: u64,
    /// This round is for the rows before this, which hold this much that is new.
    until: u64,
    round_bytes: u64,
    /// What has come since.
    unpacked: Unpacked,
    /// Whether there may be space to give back.
    has_freed: bool,
    /// Whether to look at the limits before the round is due.
    has_grown: bool,
    retention: Retention,
}

impl Upkeep {
    pub fn new(db: &Connection, limits: &Limits) -> Result<Self> {
        Ok(Self {
            phase: Phase::Resting,
            delay: if fault_injection::compresses_at_once() { 5 } else { DELAY },
            packed: db.query_row("SELECT packed FROM meta", [], |row| row.get(0))?,
            until: 0,
            round_bytes: 0,
            unpacked: Unpacked::default(),
            has_freed: true,
            has_grown: true,
            retention: Retention::new(limits),
        })
    }

    /// Notes a snapshot.
    pub fn grew(&mut self, sessions: Vec<Growth>, bytes: usize) {
        self.has_grown = true;
        self.unpacked.total += bytes as u64;
        for Growth { session, added, size } in sessions {
            self.retention.grew(size);
            *self.unpacked.sessions.entry(session).or_default() += added;
        }
    }

    /// Notes that something else may have left free pages.
    pub fn freed(&mut self) {
        self.has_freed = true;
    }

    /// Makes all rows before `head` this round's.
    fn take_on(&mut self, head: u64) {
        self.until = head;
        let unpacked = std::mem::take(&mut self.unpacked);
        self.round_bytes += unpacked.total;
        self.retention.suspect(unpacked.sessions.into_keys());
    }
}

impl Journal {
    /// Has the checkpoints of folders count towards the limit of all history.
    pub fn share_limit_with(&mut self, checkpoints: DiskUse) {
        self.upkeep.retention.checkpoints = checkpoints;
    }

    /// When [`Self::keep_up`] next has work, if not at once.
    pub fn upkeep_alarm(&self) -> Option<Millis> {
        if let Phase::Due(at) = self.upkeep.phase { Some(at) } else { None }
    }

    /// Whether [`Self::keep_up`] has work.
    pub fn needs_upkeep(&self, now: Millis) -> bool {
        let it = &self.upkeep;
        match it.phase {
            Phase::Resting => it.has_grown || it.has_freed,
            Phase::Due(at) => it.has_grown || it.has_freed || at <= now,
            Phase::Packing | Phase::Removing => true,
            Phase::AwaitingBlocks => false,
        }
    }

    /// Does one short step. If it gives a job, [`super::Reader::pack`] is to do that for [`Self::store_blocks`].
    /// After an error it rests until more is stored.
    pub fn keep_up(&mut self, state: &State, now: Millis) -> Result<Option<PackingJob>> {
        match std::mem::replace(&mut self.upkeep.phase, Phase::Resting) {
            Phase::Resting if self.upkeep.has_grown => {
                self.upkeep.retention.survey(&self.db)?;
                let is_pressed = self.upkeep.retention.is_pressed(&self.db);
                self.upkeep.take_on(self.snapshot_head);
                self.await_round(if is_pressed { now } else { now + self.upkeep.delay }, now)?;
            }
            Phase::Resting => self.give_back()?,
            Phase::Due(at) => self.await_round(at, now)?,
            Phase::Packing => return self.next_job(state),
            Phase::AwaitingBlocks => self.upkeep.phase = Phase::AwaitingBlocks,
            Phase::Removing => self.remove(state, now)?,
        }
        Ok(None)
    }

    fn await_round(&mut self, at: Millis, now: Millis) -> Result<()> {
        let it = &mut self.upkeep;
        let has_grown = std::mem::take(&mut it.has_grown);
        if has_grown && it.retention.is_pressed(&self.db) {
            it.take_on(self.snapshot_head);
            it.phase = Phase::Packing;
        } else if at <= now {
            it.phase = Phase::Packing;
        } else {
            // A clock that was set back must not put the round off.
            it.phase = Phase::Due(at.min(now + it.delay));
            self.give_back()?;
        }
        Ok(())
    }

    fn next_job(&mut self, state: &State) -> Result<Option<PackingJob>> {
        let it = &mut self.upkeep;
        if it.unpacked.total > MOST_UNPACKED {
            tracing::warn!("history comes faster than it can be compressed; some of it is kept as it is");
            it.take_on(self.snapshot_head);
            it.packed = it.until;
        }
        if it.packed >= it.until {
            it.round_bytes = 0;
            it.phase = Phase::Removing;
            return Ok(None);
        }
        it.phase = Phase::AwaitingBlocks;
        Ok(Some(PackingJob { from: it.packed, until: it.until, open: open_requests(state) }))
    }

    /// Takes what became of a job.
    pub fn store_blocks(&mut self, packed: Result<Packed>) -> Result<()> {
        let it = &mut self.upkeep;
        // Retention goes on without compression, since it may be what makes room on a full disk.
        it.phase = Phase::Removing;
        let packed = packed?;
        if transaction(&self.db, |db| packed.store(db))? {
            it.packed = packed.next;
            for (block, members) in &packed.blocks {
                let overwritten: usize = members.iter().map(|member| member.stored_bytes).sum();
                self.wal.wrote(block.stored_bytes() + overwritten + PACKING_BYTES);
                if block.is_stderr {
                    it.retention.note_stderr();
                }
            }
        }
        it.phase = Phase::Packing;
        Ok(())
    }

    fn remove(&mut self, state: &State, now: Millis) -> Result<()> {
        let it = &mut self.upkeep;
        let spared = Spared::new(state, now);
        let checkpoint_bytes = it.retention.checkpoints.bytes();
        let context =
            Context { db: &self.db, state, spared, packed: it.until, unpacked: &it.unpacked, checkpoint_bytes };
        it.has_freed = true;
        if it.retention.step(&context)? {
            it.phase = Phase::Removing;
            self.backlog.note_growth();
            self.wal.wrote(STEP_BYTES as usize / 2);
        } else {
            it.has_grown = self.snapshot_head > it.until;
            self.wal.shrink();
        }
        Ok(())
    }

    /// Gives some free pages back to the disk, unless they are being used again as fast.
    fn give_back(&mut self) -> Result<()> {
        let it = &mut self.upkeep;
        if !std::mem::take(&mut it.has_freed) {
            return Ok(());
        }
        let in_demand = 2 * (it.round_bytes + it.unpacked.total) / pragma(&self.db, "page_size")?;
        if pragma(&self.db, "freelist_count")? > SPARE_PAGES + in_demand {
            vacuum_step(&self.db)?;
            it.has_freed = true;
            self.wal.wrote(STEP_BYTES as usize / 4);
            self.wal.shrink();
        }
        Ok(())
    }
}
