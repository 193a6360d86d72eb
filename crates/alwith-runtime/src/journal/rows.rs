//! Runs and sessions as rows.

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OptionalExtension, Row, params};

use crate::core::entry::{Kind, Label, Run};
use crate::core::state::Session;

/// A longer body is stored in pieces, and so takes a transaction.
pub const PIECE: usize = 256 * 1024;

/// Appends a run.
pub fn insert_run(db: &Connection, run: &Run) -> rusqlite::Result<()> {
    let Run { first, count, at, label, sequence, record, body } = run;
    let Label { kind, agent, name, request, client, session, epoch, numbered, lifecycle, keeper } = label;
    let (kind, checksum, size, mut pieces) = (*kind as u8, crc32fast::hash(body), body.len(), body.chunks(PIECE));
    let start = pieces.next();
    let values = params![
        first, count, at, kind, agent, name, request, client, session, epoch, sequence, numbered, lifecycle, keeper,
        record, checksum, size, start
    ];
    db.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)")?
        .execute(values)?;
    for (number, piece) in pieces.enumerate() {
        db.prepare_cached("INSERT INTO pieces VALUES (?, ?, ?)")?.execute(params![first, number, piece])?;
    }
    Ok(())
}

/// The run in a row of `SELECT * FROM log`.
pub fn run(db: &Connection, row: &Row) -> Result<Run> {
    let (first, size, mut body): (u64, usize, Vec<u8>) = (row.get(0)?, row.get(16)?, row.get(18)?);
    if size > body.len() {
        let mut select = db.prepare_cached("SELECT bytes FROM pieces WHERE first = ? ORDER BY number")?;
        let mut pieces = select.query([first])?;
        while let Some(piece) = pieces.next()? {
            body.extend_from_slice(piece.get_ref(0)?.as_blob()?);
        }
    }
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
    row.get(17)
}

/// A session as of the last snapshot.
pub fn session(db: &Connection, id: &str) -> Result<Option<Session>> {
    let row: Option<String> =
        db.prepare_cached("SELECT row FROM sessions WHERE id = ?")?.query_row([id], |row| row.get(0)).optional()?;
    row.map(|row| serde_json::from_str(&row).with_context(|| format!("the journal is damaged at session {id}")))
        .transpose()
}
