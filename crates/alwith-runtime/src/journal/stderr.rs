//! What a conversation's agents wrote to stderr, a page at a time.

use alwith_api::{ConversationStderrParams, StderrLine, StderrPage};
use anyhow::Result;
use rusqlite::Connection;

use super::blocks::is_stderr;
use super::conversation_reads::{bad_cursor, existing};
use super::history::{END, PAGE_BYTES, PAGE_ENTRIES};
use super::{Reader, rows};
use crate::core::state::ConversationKey;
use crate::core::{Outcome, to_json};

/// The rows from `head` on are in no index yet.
const AGENTS: &str = "SELECT agent FROM conversation_agents WHERE conversation = ?1 AND agent >= ?2
    UNION SELECT keeper FROM log WHERE first >= (SELECT head FROM meta) AND conversation = ?1 AND keeper >= ?2
    ORDER BY 1";

/// An agent's rows of stderr that have an entry from `?2` on.
const ROWS: &str = "SELECT first FROM log LEFT JOIN blocks USING (first)
    WHERE first IN (
      SELECT first FROM subject_runs WHERE subject = ?1
      UNION SELECT first FROM log WHERE first >= (SELECT head FROM meta) AND keeper = ?1)
    AND (stderr_size IS NOT NULL OR (kind = 0 AND name = 'stderr')) AND coalesce(blocks.end, first + count) > ?2
    ORDER BY first";

/// Where a page begins: the key of an agent, and the index of an entry.
struct Cursor {
    agent: u64,
    index: u64,
}

impl Cursor {
    /// Agent 0 stands for what format 1 could not assign, which holds no stderr.
    const FIRST: Self = Self { agent: 1, index: 0 };

    fn parse(cursor: &str) -> Option<Self> {
        let (agent, index) = cursor.strip_prefix("stderr-")?.split_once('-')?;
        let number = |text: &str| text.parse().ok().filter(|number| (1..=END).contains(number));
        Some(Self { agent: number(agent)?, index: number(index)? })
    }
}

impl Reader {
    /// The result of `conversationStderr`.
    pub fn stderr(&self, key: ConversationKey, params: &ConversationStderrParams) -> Outcome {
        let start = params.cursor.as_deref().map_or(Some(Cursor::FIRST), Cursor::parse);
        let start = start.ok_or_else(|| bad_cursor("conversationStderr"))?;
        self.read(|db| {
            existing(db, key, &params.conversation_id)?;
            Ok(to_json(&page(db, key, start)?))
        })
    }
}

fn page(db: &Connection, key: ConversationKey, start: Cursor) -> Result<StderrPage> {
    let mut items = Vec::new();
    let mut bytes = 0;
    for agent in rows::column::<u64>(db, AGENTS, [key.0, start.agent])? {
        let from = if agent == start.agent { start.index } else { 0 };
        for first in db.prepare_cached(ROWS)?.query_map([agent, from], |row| row.get(0))? {
            let stored = rows::runs_at(db, first?)?;
            for run in stored.iter().map(|stored| &stored.run).filter(|run| is_stderr(run)) {
                for entry in run.entries().filter(|entry| entry.index >= from) {
                    if items.len() == PAGE_ENTRIES || bytes >= PAGE_BYTES {
                        return Ok(StderrPage { items, cursor: Some(format!("stderr-{agent}-{}", entry.index)) });
                    }
                    bytes += entry.text.len();
                    items.push(StderrLine { recorded_at: run.at, ..serde_json::from_slice(entry.text)? });
                }
            }
        }
    }
    Ok(StderrPage { items, cursor: None })
}
