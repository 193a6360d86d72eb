//! Where a session's history begins. Retention first raises this floor, to the start of a turn if it can, and then
//! removes what lies below. So nobody is shown half a turn, and the settings that were made below it are kept.

use std::ops::ControlFlow;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::history::{self, Selection};
use super::rows;
use crate::core::entry::Mark;
use crate::core::state::SessionRef;
use crate::core::to_json;

/// The kind of an update, its sequence, and its entry as `sessionEvents` gives it.
pub type Setting = (String, u64, String);

/// The sequence that retention has raised a history's floor to, and the settings before it.
fn stored(db: &Connection, session: &SessionRef) -> Result<(u64, Vec<Setting>)> {
    let mut select =
        db.prepare_cached("SELECT sequence, settings FROM session_floors WHERE session = ? AND epoch = ?")?;
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, serde_json::from_str(&rows::text(row, 1)?).unwrap_or_default()));
    Ok(select.query_row(params![session.id, session.epoch], read).optional()?.unwrap_or_default())
}

pub fn floor(db: &Connection, session: &SessionRef) -> Result<u64> {
    let select = "SELECT sequence FROM session_floors WHERE session = ? AND epoch = ?";
    Ok(rows::column(db, select, params![session.id, session.epoch])?.pop().unwrap_or_default())
}

/// The first sequence that can be read. An earlier epoch has no floor, and nor has what was removed under format 1.
pub fn beginning(db: &Connection, session: &SessionRef) -> Result<u64> {
    let oldest = "SELECT coalesce(
        (SELECT sequence FROM session_runs WHERE session = ?1 AND epoch = ?2 AND numbered ORDER BY sequence LIMIT 1),
        (SELECT min(sequence) FROM log WHERE first >= (SELECT head FROM meta) AND session = ?1 AND epoch = ?2 AND numbered))";
    match rows::column::<Option<u64>>(db, oldest, params![session.id, session.epoch])?.pop().flatten() {
        Some(oldest) => Ok(oldest.max(floor(db, session)?)),
        None => history::length(db, session),
    }
}

pub fn raise(db: &Connection, session: &SessionRef, sequence: u64) -> Result<()> {
    // A damaged row is not to stop its own removal.
    let settings = settings_before(db, session, sequence).or_else(|_| stored(db, session).map(|(_, former)| former))?;
    let values = params![session.id, session.epoch, sequence, to_json(&settings)];
    db.prepare_cached("INSERT OR REPLACE INTO session_floors VALUES (?, ?, ?, ?)")?.execute(values)?;
    Ok(())
}

/// The sequences of the last `count` runs before `until` that have this mark, newest first.
pub fn last_marks(db: &Connection, session: &SessionRef, mark: Mark, until: u64, count: u64) -> Result<Vec<u64>> {
    let select = "SELECT sequence FROM session_marks WHERE (session, epoch, mark) = (?, ?, ?) AND sequence < ?
        ORDER BY sequence DESC LIMIT ?";
    rows::column(db, select, params![session.id, session.epoch, mark as u8, until, count])
}

/// Where the first turn begins that does not begin before `from`.
pub fn next_turn(db: &Connection, session: &SessionRef, from: u64) -> Result<Option<u64>> {
    let select = "SELECT sequence FROM session_marks WHERE (session, epoch, mark) = (?, ?, ?) AND sequence >= ?
        ORDER BY sequence LIMIT 1";
    Ok(rows::column(db, select, params![session.id, session.epoch, Mark::Turn as u8, from])?.pop())
}

/// The last update of each kind of setting before `until`, oldest first.
pub fn settings_before(db: &Connection, session: &SessionRef, until: u64) -> Result<Vec<Setting>> {
    let (floor, mut settings) = stored(db, session)?;
    for (mark, kind) in Mark::SETTINGS {
        let Some(from) = last_marks(db, session, mark, until, 1)?.pop().filter(|from| *from >= floor) else { continue };
        // A run of format 1 may hold other updates too, and several of this kind.
        history::visit(db, &Selection::of(session, from..until), |found| {
            if found.run.sequence != from {
                return ControlFlow::Break(());
            }
            if found.update_kind().as_deref() == Some(kind) {
                settings.retain(|(former, ..)| former != kind);
                settings.push((kind.to_owned(), found.sequence, found.render()));
            }
            ControlFlow::Continue(())
        })?;
    }
    settings.sort_by_key(|(_, sequence, _)| *sequence);
    Ok(settings)
}
