//! Runs and sessions as rows.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::core::state::Session;
use crate::entry::{Kind, Label, Run};

/// Appends a run.
pub fn insert_run(db: &Connection, run: &Run) -> rusqlite::Result<()> {
    let Run { first, count, at, label, sequence, record, body } = run;
    let Label { kind, agent, name, request, client, session, epoch, numbered, lifecycle, keeper } = label;
    let (kind, checksum) = (*kind as u8, crc32fast::hash(body));
    let values = params![
        first, count, at, kind, agent, name, request, client, session, epoch, sequence, numbered, lifecycle, keeper,
        record, checksum, body
    ];
    db.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)")?
        .execute(values)
        .map(drop)
}

/// The run in a row of `SELECT * FROM log`.
pub fn run(row: &Row) -> Result<Run> {
    let (first, body): (u64, Vec<u8>) = (row.get(0)?, row.get(17)?);
    ensure!(crc32fast::hash(&body) == row.get::<_, u32>(15)?, "the journal is damaged at entry {first}");
    let label = Label {
        kind: Kind::from_number(row.get(3)?).with_context(|| format!("the journal is damaged at entry {first}"))?,
        agent: row.get(4)?,
        name: row.get(5)?,
        request: row.get(6)?,
        client: row.get(7)?,
        session: row.get(8)?,
        epoch: row.get(9)?,
        numbered: row.get(11)?,
        lifecycle: row.get(12)?,
        keeper: row.get(13)?,
    };
    Ok(Run { first, count: row.get(1)?, at: row.get(2)?, label, sequence: row.get(10)?, record: row.get(14)?, body })
}

/// The answer noted in a row of `SELECT * FROM log`.
pub fn answer(row: &Row) -> rusqlite::Result<Option<String>> {
    row.get(16)
}

/// A session as of the last snapshot.
pub fn session(db: &Connection, id: &str) -> Result<Option<Session>> {
    let row: Option<String> =
        db.prepare_cached("SELECT row FROM sessions WHERE id = ?")?.query_row([id], |row| row.get(0)).optional()?;
    row.map(|row| serde_json::from_str(&row).with_context(|| format!("the journal is damaged at session {id}")))
        .transpose()
}
