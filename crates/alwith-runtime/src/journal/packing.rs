//! Turns the log's plain rows into blocks. Another thread reads and compresses a few rows, and the writer then swaps
//! them for their blocks in one short transaction.

use std::collections::HashSet;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Reader;
use super::blocks::{self, Block, MOST_BYTES};
use super::rows::{self, StoredRun};
use crate::system::fault_injection;

/// A job takes no further block once it has this much, and never more rows than this. That keeps the swap short.
const JOB_BYTES: usize = 1024 * 1024;
const JOB_ROWS: usize = 256;

/// How many rows before new ones are looked at for a block that is not full.
const LOOK_BACK: usize = 32;

/// A piece of compression.
#[derive(Debug)]
pub struct PackingJob {
    /// The rows before this have been dealt with.
    pub(super) from: u64,
    pub(super) until: u64,
    /// The rows of open requests, whose answers have yet to be noted there.
    pub(super) open: HashSet<u64>,
}

/// What a [`PackingJob`] has made.
#[derive(Debug)]
pub struct Packed {
    /// Each with the rows that it replaces.
    pub(super) blocks: Vec<(Block, Vec<Member>)>,
    /// Where the next job begins.
    pub(super) next: u64,
}

/// A row of the log, without its body.
#[derive(Debug)]
pub(super) struct Member {
    first: u64,
    checksum: u32,
    is_block: bool,
    is_exit: bool,
    is_stderr: bool,
    /// Uncompressed.
    bytes: usize,
    pub stored_bytes: usize,
    entries: u64,
    session: Option<String>,
    epoch: u64,
    sequence: u64,
    subject: u64,
}

const MEMBER: &str = "first, checksum, bytes IS NOT NULL, kind = 0 AND name = 'exit',
    stderr_size IS NOT NULL OR (kind = 0 AND name = 'stderr'), coalesce(bytes, size), size, coalesce(entries, count),
    log.session, log.epoch, log.sequence, iif(keeper, keeper, conversation)";

fn member(row: &Row) -> rusqlite::Result<Member> {
    let (
        first,
        checksum,
        is_block,
        is_exit,
        is_stderr,
        bytes,
        stored_bytes,
        entries,
        session,
        epoch,
        sequence,
        subject,
    ) = row.try_into()?;
    Ok(Member {
        first,
        checksum,
        is_block,
        is_exit,
        is_stderr,
        bytes,
        stored_bytes,
        entries,
        session,
        epoch,
        sequence,
        subject,
    })
}

impl PackingJob {
    /// Whether a row is one to compress. An `exit` stays as it is, since an erasure keeps a part of it.
    fn takes(&self, row: &Member) -> bool {
        let is_indexed = row.session.is_some() || row.subject != 0;
        is_indexed && !row.is_block && !row.is_exit && row.bytes <= MOST_BYTES && !self.open.contains(&row.first)
    }

    fn run(&self, db: &Connection) -> Result<Packed> {
        let mut packed = Packed { blocks: Vec::new(), next: self.until };
        let mut taken = HashSet::new();
        let mut bytes = 0;
        let mut select = db.prepare_cached(&format!(
            "SELECT {MEMBER} FROM log LEFT JOIN blocks USING (first) WHERE first >= ? AND first < ? ORDER BY first"
        ))?;
        for row in select.query_map([self.from, self.until], member)? {
            let row = row?;
            if !self.takes(&row) || taken.contains(&row.first) {
                continue;
            }
            if bytes >= JOB_BYTES || taken.len() >= JOB_ROWS {
                packed.next = row.first;
                break;
            }
            // A damaged row stays where it is, so that every reader goes on being told of it.
            let Ok(runs) = rows::runs_at(db, row.first) else { continue };
            let (members, runs) = self.gather(db, row, runs, &taken)?;
            taken.extend(members.iter().map(|member| member.first));
            bytes += members.iter().map(|member| member.bytes).sum::<usize>();
            packed.blocks.push((Block::of(&runs)?, members));
        }
        Ok(packed)
    }

    /// Adds to `start` and its runs the rows that follow it, and those before it that are no full block yet.
    fn gather(
        &self,
        db: &Connection,
        start: Member,
        mut runs: Vec<StoredRun>,
        taken: &HashSet<u64>,
    ) -> Result<(Vec<Member>, Vec<StoredRun>)> {
        let mut bytes = start.bytes;
        let mut entries = start.entries;
        let later = neighbours(db, &start, ">", "ASC", JOB_ROWS.saturating_sub(taken.len()))?;
        let earlier = neighbours(db, &start, "<", "DESC", LOOK_BACK)?;
        let mut members = vec![start];
        let fits = |row: &Member, bytes: usize| {
            bytes + row.bytes <= MOST_BYTES && row.first < self.until && !taken.contains(&row.first)
        };
        for row in later {
            if blocks::is_full(bytes, entries) || !self.takes(&row) || !fits(&row, bytes) {
                break;
            }
            let Ok(more) = rows::runs_at(db, row.first) else { break };
            runs.extend(more);
            bytes += row.bytes;
            entries += row.entries;
            members.push(row);
        }
        for row in earlier {
            let is_block = row.is_block;
            let is_wanted =
                if is_block { blocks::takes_more(row.bytes, row.entries, row.stored_bytes) } else { self.takes(&row) };
            if !is_wanted || !fits(&row, bytes) {
                break;
            }
            let Ok(more) = rows::runs_at(db, row.first) else { break };
            runs.splice(0..0, more);
            bytes += row.bytes;
            members.push(row);
            if is_block {
                break;
            }
        }
        Ok((members, runs))
    }
}

/// The nearest rows on one side of `row` that could share its block. Stderr is kept apart, since it has its own limit.
fn neighbours(db: &Connection, row: &Member, side: &str, order: &str, count: usize) -> Result<Vec<Member>> {
    let joins = "CROSS JOIN log USING (first) LEFT JOIN blocks USING (first)";
    let found: rusqlite::Result<Vec<Member>> = match &row.session {
        Some(session) => db
            .prepare_cached(&format!(
                "SELECT {MEMBER} FROM session_runs runs {joins}
                 WHERE runs.session = ? AND runs.epoch = ? AND (runs.sequence, runs.first) {side} (?, ?)
                 ORDER BY runs.sequence {order}, runs.first {order} LIMIT ?"
            ))?
            .query_map(params![session, row.epoch, row.sequence, row.first, count], member)?
            .collect(),
        None => db
            .prepare_cached(&format!(
                "SELECT {MEMBER} FROM subject_runs runs {joins} WHERE subject = ? AND runs.first {side} ?
                 ORDER BY runs.first {order} LIMIT ?"
            ))?
            .query_map(params![row.subject, row.first, count], member)?
            .collect(),
    };
    Ok(found?.into_iter().filter(|other| other.is_stderr == row.is_stderr).collect())
}

impl Reader {
    /// Does a job of compression.
    pub fn pack(&self, job: &PackingJob) -> Result<Packed> {
        Ok(self.read(|db| job.run(db))?)
    }
}

impl Packed {
    /// Swaps the rows for their blocks. Tells whether it did, which it does not if any of them has been erased meanwhile.
    pub(super) fn store(&self, db: &Connection) -> Result<bool> {
        let mut select = db.prepare_cached("SELECT checksum FROM log WHERE first = ?")?;
        for member in self.blocks.iter().flat_map(|(_, members)| members) {
            if select.query_row([member.first], |row| row.get(0)).optional()? != Some(member.checksum) {
                return Ok(false);
            }
        }
        for (block, members) in &self.blocks {
            for member in members {
                rows::remove_row(db, member.first)?;
            }
            fault_injection::pass("compressing");
            block.insert(db)?;
        }
        db.prepare_cached("UPDATE meta SET packed = ?")?.execute([self.next])?;
        Ok(true)
    }
}
