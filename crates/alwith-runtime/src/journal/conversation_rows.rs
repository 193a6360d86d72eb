//! Conversations and turns as rows.

use alwith_api::TurnState;
use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::rows;
use crate::conversations::rows::{Conversation, Turn};
use crate::conversations::tables::Tables;
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::word;

/// Reads what a new runtime has to look at: the conversations that are busy, and the turns that have not ended.
pub fn load(db: &Connection, tables: &mut Tables) -> Result<()> {
    let mut keys = rows::column::<u64>(db, "SELECT key FROM conversations WHERE resident", [])?;
    let mut select = db.prepare("SELECT conversation, id, row FROM turns WHERE state IN ('waiting', 'running')")?;
    let mut found = select.query([])?;
    while let Some(row) = found.next()? {
        let (key, id): (u64, String) = (row.get(0)?, row.get(1)?);
        tables.turns.cache((ConversationKey(key), id), decode_turn(&rows::text(row, 2)?));
        keys.push(key);
    }
    for key in keys.into_iter().map(ConversationKey) {
        if !tables.conversations.contains_key(&key)
            && let Some(conversation) = conversation(db, key)?
        {
            tables.conversations.cache(key, conversation);
        }
    }
    Ok(())
}

/// Writes the rows that have changed.
pub fn write(db: &Connection, tables: &Tables) -> Result<()> {
    for (key, conversation) in tables.conversations.changes() {
        db.prepare_cached("DELETE FROM conversation_labels WHERE conversation = ?")?.execute([key.0])?;
        match conversation {
            Some(conversation) => put_conversation(db, *key, conversation)?,
            None => drop(db.prepare_cached("DELETE FROM conversations WHERE key = ?")?.execute([key.0])?),
        }
    }
    for ((key, id), turn) in tables.turns.changes() {
        let Some(turn) = turn else {
            db.prepare_cached("DELETE FROM turns WHERE conversation = ? AND id = ?")?.execute(params![key.0, id])?;
            continue;
        };
        let session = turn.span.as_ref().map(|span| &span.session);
        let values = params![key.0, id, word(&turn.state), turn.place, session, serde_json::to_string(turn)?];
        let put = "INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
            SET state = excluded.state, place = excluded.place, session = excluded.session, row = excluded.row";
        db.prepare_cached(put)?.execute(values)?;
    }
    Ok(())
}

fn put_conversation(db: &Connection, key: ConversationKey, conversation: &Conversation) -> Result<()> {
    let listed_at = conversation.deleter.is_none().then_some(conversation.updated_at);
    let values = params![
        key.0,
        conversation.name,
        word(&conversation.status.state),
        listed_at,
        conversation.concerns_a_restart(),
        serde_json::to_string(conversation)?,
    ];
    db.prepare_cached("INSERT OR REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?)")?.execute(values)?;
    for (name, value) in conversation.labels.iter().filter(|_| listed_at.is_some()) {
        db.prepare_cached("INSERT INTO conversation_labels VALUES (?, ?, ?, ?)")?
            .execute(params![name, value, listed_at, key.0])?;
    }
    Ok(())
}

pub fn conversation(db: &Connection, key: ConversationKey) -> Result<Option<Conversation>> {
    let mut select = db.prepare_cached("SELECT row FROM conversations WHERE key = ?")?;
    match select.query_row([key.0], |row| Ok(serde_json::from_str(&rows::text(row, 0)?))).optional()? {
        Some(Ok(conversation)) => Ok(Some(conversation)),
        Some(Err(_)) => salvage(db, key).map(Some),
        None => Ok(None),
    }
}

/// What the other tables say of a conversation whose row cannot be read: all but its settings.
fn salvage(db: &Connection, key: ConversationKey) -> Result<Conversation> {
    let columns =
        "SELECT format('c%d-%.6s', key, store), name, coalesce(updated_at, 0) FROM conversations, meta WHERE key = ?";
    let (id, name, updated_at): (String, _, _) = db.query_row(columns, [key.0], |row| row.try_into())?;
    tracing::error!(conversation = id, "the journal's row of a conversation is damaged; its settings are lost");
    let mut conversation =
        Conversation { id, name, updated_at, created_at: updated_at, is_used: true, ..Default::default() };
    let mut labels = db.prepare("SELECT name, value FROM conversation_labels WHERE conversation = ?")?;
    conversation.labels = labels.query_map([key.0], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let listed = "SELECT id FROM sessions WHERE conversation = ? AND parent IS NULL AND updated_at ORDER BY updated_at";
    for id in rows::column::<String>(db, listed, [key.0])? {
        let Some(session) = rows::session(db, &id)? else { continue };
        conversation.settings.launch = alwith_api::Launch::new(&session.engine).cwd(session.cwd);
        conversation.title = session.title;
        conversation.sessions.push(SessionRef { id, epoch: session.epoch, engine: session.engine });
    }
    Ok(conversation)
}

pub fn named(db: &Connection, name: &str) -> Result<Option<ConversationKey>> {
    Ok(rows::column(db, "SELECT key FROM conversations WHERE name = ?", [name])?.pop().map(ConversationKey))
}

pub fn turn(db: &Connection, key: ConversationKey, id: &str) -> Result<Option<Turn>> {
    let mut select = db.prepare_cached("SELECT row FROM turns WHERE conversation = ? AND id = ?")?;
    Ok(select.query_row(params![key.0, id], |row| Ok(decode_turn(&rows::text(row, 0)?))).optional()?)
}

/// A conversation's turns from `place` on, in their order.
pub fn turns_from(db: &Connection, key: ConversationKey, place: u64) -> Result<Vec<(String, Turn)>> {
    let mut select =
        db.prepare_cached("SELECT id, row FROM turns WHERE conversation = ? AND place >= ? ORDER BY place")?;
    select.query_and_then([key.0, place], |row| Ok((row.get(0)?, decode_turn(&rows::text(row, 1)?))))?.collect()
}

/// Where the turns of a session begin that a rewind has made the agent forget. They are its last.
pub fn first_undone(db: &Connection, key: ConversationKey, session: &SessionRef) -> Result<Option<u64>> {
    let select = "SELECT row ->> '$.span.from' FROM turns WHERE conversation = ? AND session = ? AND json_valid(row)
        AND row ->> 'messages_undone' IS NOT NULL AND row ->> '$.span.epoch' = ? ORDER BY place LIMIT 1";
    Ok(rows::column(db, select, params![key.0, session.id, session.epoch])?.pop())
}

/// A turn whose row cannot be read counts as failed, and so is never run again.
pub fn decode_turn(row: &str) -> Turn {
    serde_json::from_str(row).unwrap_or_else(|_| {
        let error = alwith_api::ResponseError::refused(alwith_api::Reason::Storage, "this turn's record is damaged");
        let error = Some(crate::conversations::rows::Json::of(&error));
        Turn { state: TurnState::Failed, stop_reason: Some("error".into()), error, ..Turn::default() }
    })
}
