//! Runs and sessions as rows.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, params};

use crate::core::entry::{Kind, Label, Run};
use crate::core::state::{AgentKey, ClientKey, ConversationKey, Session};

/// A longer body is stored in pieces, and so takes a transaction.
pub const PIECE: usize = 256 * 1024;

/// Appends a run.
pub fn insert_run(db: &Connection, run: &Run) -> rusqlite::Result<()> {
    let label = &run.label;
    let mut pieces = run.body.chunks(PIECE);
    let values = params![
        run.first,
        run.count,
        run.at,
        label.kind as u8,
        label.agent,
        label.name,
        label.request,
        label.client.0,
        label.session,
        label.epoch,
        run.sequence,
        label.numbered,
        label.lifecycle,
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

/// The run in a row of `SELECT * FROM log`.
pub fn run(db: &Connection, row: &Row) -> Result<Run> {
    let first: u64 = row.get(0)?;
    let mut body: Vec<u8> = row.get(18)?;
    if row.get::<_, usize>(16)? > body.len() {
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
        client: ClientKey(row.get(7)?),
        session: row.get(8)?,
        epoch: row.get(9)?,
        numbered: row.get(11)?,
        lifecycle: row.get(12)?,
        mark: None,
        agent_key: AgentKey(row.get(13)?),
        conversation: ConversationKey(row.get(19)?),
    };
    Ok(Run { first, count: row.get(1)?, at: row.get(2)?, label, sequence: row.get(10)?, record: row.get(14)?, body })
}

/// What a request was answered, and by whom if that is known.
pub struct Answer {
    pub json: String,
    pub by: Option<String>,
}

/// The answer noted in a row of `SELECT * FROM log`.
pub fn answer(row: &Row) -> rusqlite::Result<Option<Answer>> {
    let by = row.get(20)?;
    Ok(row.get::<_, Option<String>>(17)?.map(|json| Answer { json, by }))
}

/// Removes a row of the log from it and from its indexes.
pub fn remove_run(db: &Connection, first: u64) -> rusqlite::Result<()> {
    let statements = [
        "DELETE FROM session_runs
         WHERE (session, epoch, sequence, first) = (SELECT session, epoch, sequence, first FROM log WHERE first = ?)",
        "DELETE FROM session_marks WHERE (session, epoch, mark, sequence) IN
         (SELECT session, epoch, column1, sequence FROM log, (VALUES (0), (1), (2), (3)) WHERE first = ? AND numbered)",
        "DELETE FROM subject_runs WHERE (subject, first) =
         (SELECT iif(keeper, keeper, conversation), first FROM log WHERE first = ? AND session IS NULL)",
        "UPDATE session_sizes SET bytes = max(bytes - (SELECT size FROM log WHERE first = ?1), 0)
         WHERE session = (SELECT session FROM log WHERE first = ?1)",
        "DELETE FROM log WHERE first = ?",
    ];
    for statement in statements {
        db.prepare_cached(statement)?.execute([first])?;
    }
    Ok(())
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
    tracing::error!("the journal's row of session {id} is damaged; its title, engine and directory are lost");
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
