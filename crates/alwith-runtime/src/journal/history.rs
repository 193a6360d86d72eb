//! A session's history, a page at a time. A page costs the same however long the session is.

use std::ops::{ControlFlow, Range};

use alwith_api::SessionEventsParams;
use anyhow::Result;
use rusqlite::{Connection, params};

use super::{Reader, rows};
use crate::config::limits::too_large;
use crate::core::entry::{Entry, Kind, Run, Slot};
use crate::core::{Outcome, to_json};

pub const PAGE_ENTRIES: usize = 2000;
const PAGE_BYTES: usize = 16 * 1024 * 1024;

/// The largest number that SQLite holds.
const END: u64 = i64::MAX as u64;

/// Which entries of a session to visit.
struct Selection<'a> {
    session: &'a str,
    epoch: Option<u64>,
    sequences: Range<u64>,
    backwards: bool,
    lifecycle_only: bool,
    include_answered: bool,
}

impl Reader {
    /// The result of `sessionEvents` or `sessionLifecycle`.
    pub fn page(&self, params: &SessionEventsParams, lifecycle_only: bool) -> Outcome {
        let from = params.after_sequence.map_or(0, |after| after.saturating_add(1).max(0) as u64);
        let selection = Selection {
            session: &params.session_id,
            epoch: params.epoch,
            sequences: from..params.before_sequence.unwrap_or(END).min(END),
            backwards: params.before_sequence.is_some(),
            lifecycle_only,
            include_answered: params.include_answered.unwrap_or(false),
        };
        let limit = params.limit.map_or(PAGE_ENTRIES, |limit| limit.clamp(1, PAGE_ENTRIES as u64) as usize);
        let (mut page, mut bytes) = (Vec::new(), 0);
        self.read(|db| {
            visit(db, &selection, |run, entry, answer| {
                let rendered = render(run, entry, answer);
                bytes += rendered.len() + 1;
                if bytes >= PAGE_BYTES && !page.is_empty() {
                    return ControlFlow::Break(());
                }
                page.push(rendered);
                if page.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        })?;
        if selection.backwards {
            page.reverse();
        }
        Ok(format!("[{}]", page.join(",")))
    }

    /// The result of `sessionReplay`, unless it is larger than `limit`.
    pub fn replay(&self, session: &str, limit: usize) -> Outcome {
        let selection = Selection {
            session,
            epoch: None,
            sequences: 0..END,
            backwards: false,
            lifecycle_only: false,
            include_answered: false,
        };
        let mut lines = String::from("[");
        self.read(|db| {
            visit(db, &selection, |_, entry, _| {
                lines += if lines.len() > 1 { "," } else { "" };
                lines += &to_json(&String::from_utf8_lossy(entry.text));
                if lines.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        })?;
        lines += "]";
        if lines.len() > limit {
            let mut error = too_large(&format!("the history of session {session}"), limit, "max-replay");
            error.message += "; read it in pages with sessionEvents";
            return Err(error);
        }
        Ok(lines)
    }
}

fn render(run: &Run, entry: Entry, answer: Option<&str>) -> String {
    let (sequence, epoch, at) = (entry.sequence.unwrap_or_default(), run.label.epoch, run.at);
    let line = to_json(&String::from_utf8_lossy(entry.text));
    let answer = answer.map(|answer| format!(r#","answer":{answer}"#)).unwrap_or_default();
    let (direction, slot) = if run.label.kind == Kind::Outbound { ("out", Slot::Line) } else { ("in", Slot::Main) };
    let position = slot.of(entry.index);
    format!(
        r#"{{"sequence":{sequence},"epoch":{epoch},"recordedAt":{at},"direction":"{direction}","line":{line},"position":{position}{answer}}}"#
    )
}

fn visit(
    db: &Connection,
    selection: &Selection,
    mut each: impl FnMut(&Run, Entry, Option<&str>) -> ControlFlow<()>,
) -> Result<()> {
    let Selection { session, sequences, backwards, lifecycle_only, .. } = selection;
    let Some(stored) = rows::session(db, session)? else { return Ok(()) };
    let values = params![
        session,
        selection.epoch.unwrap_or(stored.epoch).min(END),
        sequences.start,
        sequences.end,
        lifecycle_only
    ];
    let order = if *backwards { "DESC" } else { "ASC" };
    let ours = "session = ?1 AND epoch = ?2 AND numbered";
    let start = format!(
        "coalesce((SELECT sequence FROM session_runs WHERE {ours} AND sequence <= ?3 ORDER BY sequence DESC LIMIT 1), 0)"
    );
    let mut sources = [
        format!(
            "SELECT first FROM session_runs WHERE {ours} AND sequence >= {start} AND sequence < ?4 AND lifecycle >= ?5 ORDER BY sequence {order}"
        ),
        format!(
            "SELECT first FROM log WHERE first >= (SELECT head FROM meta)
             AND {ours} AND sequence + count > ?3 AND sequence < ?4 AND lifecycle >= ?5 ORDER BY first {order}"
        ),
    ];
    if *backwards {
        sources.reverse();
    }
    for source in sources {
        for first in db.prepare_cached(&source)?.query_map(values, |row| row.get::<_, u64>(0))? {
            let mut select = db.prepare_cached("SELECT * FROM log WHERE first = ?")?;
            let (run, answer) = select.query_row([first?], |row| Ok((rows::run(db, row), rows::answer(row)?)))?;
            let run = run?;
            if answer.is_some() && !selection.include_answered {
                continue;
            }
            let mut entries: Vec<Entry> =
                run.entries().filter(|entry| entry.sequence.is_some_and(|at| sequences.contains(&at))).collect();
            if *backwards {
                entries.reverse();
            }
            if entries.into_iter().try_for_each(|entry| each(&run, entry, answer.as_deref())).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}
