//! Blocks: runs that belong together, compressed as one and kept in one row of the log.
//!
//! A block holds neighbouring runs of one session and epoch, or runs of one agent or conversation that belong to no
//! session. Its row stands where its first run stood, in the log and in the log's indexes, so it is found as they were.
//!
//! Its body is one zstd frame. That holds a line of JSON, which is a list of [`Head`]s, and then each run's body.

use anyhow::{Context, Result};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::rows::{self, Answer, StoredRun};
use crate::core::entry::{Kind, Label, Run};
use crate::core::state::{AgentKey, ClientKey, ConversationKey};

/// In the log's column `kind`, beside the numbers of [`Kind`].
pub const KIND: u8 = 100;

/// In the column `lifecycle`, for a block of which `sessionLifecycle` lists some runs and not others.
pub const MIXED: u8 = 2;

/// No block holds more than this, so that none takes long to read or to replace.
pub const MOST_BYTES: usize = 4 * 1024 * 1024;

/// A block grows until it has both this much and this many entries. So small frames are read in small blocks, and
/// large ones still have neighbours to share their text with.
const FULL_BYTES: usize = 128 * 1024;
const FULL_ENTRIES: u64 = 64;

const LEVEL: i32 = 3;

pub fn is_full(bytes: usize, entries: u64) -> bool {
    bytes >= FULL_BYTES && entries >= FULL_ENTRIES
}

/// Whether a stored block is worth making again with more. Large entries that hardly compress have nothing to share.
pub fn takes_more(bytes: usize, entries: u64, stored_bytes: usize) -> bool {
    !is_full(bytes, entries) && (bytes < FULL_BYTES || stored_bytes < bytes / 2)
}

/// All of a run but its body: its place and time, its label, and the answer that was noted.
#[derive(Serialize, Deserialize)]
struct Head(Numbers, Names, Flags, Option<(String, Option<String>)>);

/// `first`, `count`, `at`, `sequence`, `record`, and the length of the body.
type Numbers = (u64, u64, u64, u64, u64, usize);
/// `agent`, `name`, `request` and `session`.
type Names = (String, String, Option<String>, Option<String>);
/// `kind`, `client`, `epoch`, `numbered`, `lifecycle`, the agent's key and the conversation's.
type Flags = (u8, u64, u64, bool, bool, u64, u64);

impl Head {
    fn of(StoredRun { run, answer }: &StoredRun) -> Self {
        let it = &run.label;
        Self(
            (run.first, run.count, run.at, run.sequence, run.record, run.body.len()),
            (it.agent.clone(), it.name.clone(), it.request.clone(), it.session.clone()),
            (it.kind as u8, it.client.0, it.epoch, it.numbered, it.lifecycle, it.agent_key.0, it.conversation.0),
            answer.as_ref().map(|answer| (answer.json.clone(), answer.by.clone())),
        )
    }

    /// The run, with its body from the start of `bodies`.
    fn into_run(self, bodies: &mut &[u8]) -> Option<StoredRun> {
        let Self((first, count, at, sequence, record, length), (agent, name, request, session), flags, answer) = self;
        let (kind, client, epoch, numbered, lifecycle, agent_key, conversation) = flags;
        let label = Label {
            kind: Kind::from_number(kind)?,
            agent,
            name,
            request,
            client: ClientKey(client),
            session,
            epoch,
            numbered,
            lifecycle,
            mark: None,
            agent_key: AgentKey(agent_key),
            conversation: ConversationKey(conversation),
        };
        let run = Run { first, count, at, label, sequence, record, body: bodies.split_off(..length)?.to_vec() };
        Some(StoredRun { run, answer: answer.map(|(json, by)| Answer { json, by }) })
    }
}

/// A block that is ready to be stored.
#[derive(Debug)]
pub struct Block {
    /// Its row. `count` spans the sequences that it holds, and `client` is that of some response in it.
    row: Run,
    lifecycle: u8,
    /// The index after its last entry.
    end: u64,
    bytes: usize,
    entries: u64,
    pub is_stderr: bool,
}

impl Block {
    /// Compresses `stored`, which is not empty.
    pub fn of(stored: &[StoredRun]) -> Result<Self> {
        let runs = || stored.iter().map(|stored| &stored.run);
        let mut text = serde_json::to_vec(&Vec::from_iter(stored.iter().map(Head::of)))?;
        text.push(b'\n');
        for run in runs() {
            text.extend_from_slice(&run.body);
        }
        let oldest = &stored[0].run;
        let numbered = || runs().filter(|run| run.label.numbered);
        let label = Label {
            client: runs().map(|run| run.label.client).max().unwrap_or_default(),
            session: oldest.label.session.clone(),
            epoch: oldest.label.epoch,
            numbered: numbered().next().is_some(),
            agent_key: oldest.label.agent_key,
            conversation: oldest.label.conversation,
            ..Label::default()
        };
        let row = Run {
            first: runs().map(|run| run.first).min().unwrap_or_default(),
            count: numbered().map(|run| run.sequence + run.count - oldest.sequence).max().unwrap_or_default(),
            at: runs().map(|run| run.at).max().unwrap_or_default(),
            label,
            sequence: oldest.sequence,
            record: 0,
            body: zstd::bulk::compress(&text, LEVEL)?,
        };
        let listed = numbered().filter(|run| run.label.lifecycle).count();
        Ok(Self {
            row,
            lifecycle: if listed == 0 || listed == numbered().count() { u8::from(listed > 0) } else { MIXED },
            end: runs().map(Run::end).max().unwrap_or_default(),
            bytes: runs().map(|run| run.body.len()).sum(),
            entries: runs().map(|run| run.count).sum(),
            is_stderr: is_stderr(oldest),
        })
    }

    pub fn stored_bytes(&self) -> usize {
        self.row.body.len()
    }

    /// Adds it to the log and to the indexes. The rows that it replaces must be gone.
    pub fn insert(&self, db: &Connection) -> rusqlite::Result<()> {
        rows::insert_row(db, &self.row, KIND, self.lifecycle)?;
        let stderr_size = self.is_stderr.then_some(self.stored_bytes());
        let values = params![self.row.first, self.end, self.bytes, self.entries, stderr_size];
        db.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
        rows::index_row(db, self.row.first)
    }
}

pub fn is_stderr(run: &Run) -> bool {
    run.label.kind == Kind::Event && run.label.name == "stderr"
}

/// The runs in the body of the block at `first`.
pub fn unpack(first: u64, body: &[u8]) -> Result<Vec<StoredRun>> {
    let read = || -> Option<Vec<StoredRun>> {
        let length = zstd::zstd_safe::get_frame_content_size(body).ok()??;
        let text = zstd::bulk::decompress(body, length.try_into().ok()?).ok()?;
        let (heads, bodies) = text.split_at(memchr::memchr(b'\n', &text)?);
        let mut bodies = &bodies[1..];
        serde_json::from_slice::<Vec<Head>>(heads).ok()?.into_iter().map(|head| head.into_run(&mut bodies)).collect()
    };
    read().with_context(|| rows::damaged(first))
}
