//! Runs and sessions as rows.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use super::blocks;
use crate::core::entry::{Kind, Label, Run};
use crate::core::state::{AgentKey, ClientKey, ConversationKey, Session};

/// A longer body is stored in pieces, and so takes a transaction.
pub const PIECE: usize = 256 * 1024;

/// Appends a run.
pub fn insert_run(db: &Connection, run: &Run) -> rusqlite::Result<()> {
    insert_row(db, run, run.label.kind as u8, run.label.lifecycle.into())
}

/// Appends a run or a block.
pub fn insert_row(db: &Connection, run: &Run, kind: u8, lifecycle: u8) -> rusqlite::Result<()> {
    let label = &run.label;
    let mut pieces = run.body.chunks(PIECE);
    let values = params![
        run.first,
        run.count,
        run.at,
        kind,
        label.agent,
        label.name,
        label.request,
        label.client.0,
        label.session,
        label.epoch,
        run.sequence,
        label.numbered,
        lifecycle,
        label.agent_key.0,
        run.record,
        crc32fast::hash(&run.body),
        run.body.len(),
        pieces.next(),
        label.conversation.0,
    ];
    db.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?, NULL)")?
        .execute(values)?;
    if let Some(mark) = label.mark {
        db.prepare_cached("INSERT OR IGNORE INTO session_marks VALUES (?, ?, ?, ?)")?.execute(params![
            label.session,
            label.epoch,
            mark as u8,
            run.sequence
        ])?;
    }
    for (number, piece) in pieces.enumerate() {
        db.prepare_cached("INSERT INTO pieces VALUES (?, ?, ?)")?.execute(params![run.first, number, piece])?;
    }
    Ok(())
}

/// A run, and the answer that was noted if it is a request.
pub struct StoredRun {
    pub run: Run,
    pub answer: Option<Answer>,
}

/// What a request was answered, and by whom if that is known.
pub struct Answer {
    pub json: String,
    pub by: Option<String>,
}

pub fn damaged(first: u64) -> String {
    format!("the journal is damaged at entry {first}")
}

/// The run at `first`, or those of the block that is there.
pub fn runs_at(db: &Connection, first: u64) -> Result<Vec<StoredRun>> {
    db.prepare_cached("SELECT * FROM log WHERE first = ?")?.query_row([first], |row| Ok(runs(db, row)))?
}

/// The same for a row of `SELECT * FROM log`.
pub fn runs(db: &Connection, row: &Row) -> Result<Vec<StoredRun>> {
    let first: u64 = row.get(0)?;
    let mut body: Vec<u8> = row.get(18)?;
    if row.get::<_, usize>(16)? > body.len() {
        let mut select = db.prepare_cached("SELECT bytes FROM pieces WHERE first = ? ORDER BY number")?;
        let mut pieces = select.query([first])?;
        while let Some(piece) = pieces.next()? {
            body.extend_from_slice(piece.get_ref(0)?.as_blob()?);
        }
    }
    ensure!(crc32fast::hash(&body) == row.get::<_, u32>(15)?, damaged(first));
    let kind = row.get(3)?;
    if kind == blocks::KIND {
        return blocks::unpack(first, &body);
    }
    let label = Label {
        kind: Kind::from_number(kind).with_context(|| damaged(first))?,
        agent: row.get(4)?,
        name: row.get(5)?,
        request: row.get(6)?,
        client: ClientKey(row.get(7)?),
        session: row.get(8)?,
        epoch: row.get(9)?,
        numbered: row.get(11)?,
        lifecycle: row.get(12)?,
        mark: None,
        agent_key: AgentKey(row.get(13)?),
        conversation: ConversationKey(row.get(19)?),
    };
    let run =
        Run { first, count: row.get(1)?, at: row.get(2)?, label, sequence: row.get(10)?, record: row.get(14)?, body };
    let by = row.get(20)?;
    Ok(vec![StoredRun { run, answer: row.get::<_, Option<String>>(17)?.map(|json| Answer { json, by }) }])
}

/// Puts one row into the indexes of the log. New rows get there with the next snapshot.
pub fn index_row(db: &Connection, first: u64) -> rusqlite::Result<()> {
    let statements = [
        "INSERT INTO session_runs
         SELECT session, epoch, sequence, first, numbered, lifecycle FROM log WHERE first = ? AND session IS NOT NULL",
        "INSERT INTO subject_runs SELECT iif(keeper, keeper, conversation), first FROM log WHERE first = ? AND session IS NULL",
        "UPDATE session_sizes SET bytes = bytes + (SELECT size FROM log WHERE first = ?1)
         WHERE session = (SELECT session FROM log WHERE first = ?1)",
    ];
    execute_all(db, &statements, first)
}

/// Removes a row of the log from it and from its indexes. The marks of its entries stay.
pub fn remove_row(db: &Connection, first: u64) -> rusqlite::Result<()> {
    let statements = [
        "DELETE FROM session_runs
         WHERE (session, epoch, sequence, first) = (SELECT session, epoch, sequence, first FROM log WHERE first = ?)",
        "DELETE FROM subject_runs WHERE (subject, first) =
         (SELECT iif(keeper, keeper, conversation), first FROM log WHERE first = ? AND session IS NULL)",
        "UPDATE session_sizes SET bytes = max(bytes - (SELECT size FROM log WHERE first = ?1), 0)
         WHERE session = (SELECT session FROM log WHERE first = ?1)",
        "DELETE FROM blocks WHERE first = ?",
        "DELETE FROM log WHERE first = ?",
    ];
    execute_all(db, &statements, first)
}

/// Removes the marks of a row's entries, as far as they lie before the sequence `before`.
pub fn remove_marks(db: &Connection, first: u64, before: u64) -> rusqlite::Result<()> {
    let delete = "DELETE FROM session_marks WHERE (session, epoch, mark, sequence) IN (
        SELECT marks.session, marks.epoch, marks.mark, marks.sequence FROM log CROSS JOIN session_marks marks
        WHERE first = ?1 AND numbered AND marks.session = log.session AND marks.epoch = log.epoch
          AND marks.mark IN (0, 1, 2, 3) AND marks.sequence >= log.sequence AND marks.sequence < min(log.sequence + count, ?2))";
    db.prepare_cached(delete)?.execute([first, before]).map(drop)
}

fn execute_all(db: &Connection, statements: &[&str], first: u64) -> rusqlite::Result<()> {
    statements.iter().try_for_each(|statement| db.prepare_cached(statement)?.execute([first]).map(drop))
}

pub fn put_session(db: &Connection, id: &str, session: &Session) -> Result<()> {
    let values = params![
        id,
        session.is_in_use() || session.has_run_state(),
        session.exists.then_some(session.updated_at),
        serde_json::to_string(session)?,
        session.parent,
        session.conversation.0,
    ];
    db.prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)")?.execute(values)?;
    Ok(())
}

/// A session as of the last snapshot.
pub fn session(db: &Connection, id: &str) -> Result<Option<Session>> {
    let mut select = db.prepare_cached("SELECT row FROM sessions WHERE id = ?")?;
    match select.query_row([id], |row| Ok(serde_json::from_str(&text(row, 0)?))).optional()? {
        Some(Ok(session)) => Ok(Some(session)),
        Some(Err(_)) => salvage_session(db, id).map(Some),
        None => Ok(None),
    }
}

/// What the other columns and the log say of a session whose row cannot be read: enough to keep its history.
fn salvage_session(db: &Connection, id: &str) -> Result<Session> {
    tracing::error!(
        session = id,
        "the journal's row of a session is damaged; its title, engine and directory are lost"
    );
    let columns = "SELECT updated_at, parent, conversation FROM sessions WHERE id = ?";
    let (updated_at, parent, conversation): (Option<u64>, _, _) = db.query_row(columns, [id], |row| row.try_into())?;
    let last = "SELECT epoch, sequence + count FROM log WHERE session = ?1 AND numbered AND (
          first >= (SELECT head FROM meta) OR first = (SELECT max(first) FROM session_runs WHERE session = ?1 AND numbered)
        ) ORDER BY first DESC LIMIT 1";
    let (epoch, sequence) = db.query_row(last, [id], |row| row.try_into()).optional()?.unwrap_or((0, 0));
    let highest = "SELECT coalesce(max(epoch), 0) FROM session_runs WHERE session = ?";
    Ok(Session {
        exists: updated_at.is_some(),
        conversation: ConversationKey(conversation),
        parent,
        created_at: updated_at.unwrap_or_default(),
        updated_at: updated_at.unwrap_or_default(),
        epoch,
        epochs: db.query_row(highest, [id], |row| row.get::<_, u64>(0))?.max(epoch) + 1,
        sequence,
        ..Session::default()
    })
}

/// A column of text, even if damage has left it no valid UTF-8.
pub fn text<'a>(row: &'a Row, column: usize) -> rusqlite::Result<Cow<'a, str>> {
    Ok(String::from_utf8_lossy(row.get_ref(column)?.as_bytes()?))
}

/// The one column of every row that `select` finds.
pub fn column<T: FromSql>(db: &Connection, select: &str, values: impl Params) -> Result<Vec<T>> {
    Ok(db.prepare_cached(select)?.query_map(values, |row| row.get(0))?.collect::<Result<_, _>>()?)
}
