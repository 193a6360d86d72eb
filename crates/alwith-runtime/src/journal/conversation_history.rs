//! A conversation's history, some turns at a time and across its sessions. A page costs the same however many turns
//! precede it.

use std::ops::{ControlFlow, Range};

use alwith_api::{ConversationHistoryParams, Reason, ResponseError};
use anyhow::Result;
use rusqlite::{Connection, params};

use super::conversation_reads::{bad_cursor, existing};
use super::history::{self, END, PAGE_BYTES, Selection};
use super::{Reader, rows};
use crate::core::entry::Mark;
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::{Outcome, to_json};

const DEFAULT_TURNS: u64 = 50;

/// A place between two frames: in the session with this index, before this sequence of this epoch.
struct Cursor {
    session: usize,
    epoch: u64,
    sequence: u64,
}

impl Cursor {
    fn parse(text: &str, sessions: &[SessionRef]) -> Option<Self> {
        let mut numbers = text.strip_prefix("turns-")?.split('-').map(|number| number.parse::<u64>().ok());
        let cursor = Self { session: numbers.next()?? as usize, epoch: numbers.next()??, sequence: numbers.next()?? };
        let is_valid = numbers.next().is_none() && sessions.get(cursor.session)?.epoch == cursor.epoch;
        (is_valid && cursor.sequence <= END).then_some(cursor)
    }

    fn text(&self) -> String {
        format!("turns-{}-{}-{}", self.session, self.epoch, self.sequence)
    }
}

impl Reader {
    /// The result of `conversationHistory`.
    pub fn history(&self, key: ConversationKey, params: &ConversationHistoryParams) -> Outcome {
        self.read(|db| {
            let mut sessions = existing(db, key, &params.conversation_id)?.sessions;
            if let Some(id) = &params.session_id {
                sessions = vec![one_session(db, key, id, &sessions)?];
            }
            let parse = |text| Cursor::parse(text, &sessions).ok_or_else(|| bad_cursor("conversationHistory"));
            let end = params.cursor.as_deref().map(parse).transpose()?;
            let (stretches, cursor) =
                find_turns(db, &sessions, end, params.turns.unwrap_or(DEFAULT_TURNS).clamp(1, END - 1))?;
            let mut room = PAGE_BYTES;
            let mut parts = Vec::new();
            for (session, sequences) in stretches {
                parts.push(render_part(db, session, sequences, &mut room)?);
            }
            Ok(format!(
                r#"{{"parts":[{}],"cursor":{}}}"#,
                parts.join(","),
                to_json(&cursor.map(|cursor| cursor.text()))
            ))
        })
    }
}

fn one_session(db: &Connection, key: ConversationKey, id: &str, listed: &[SessionRef]) -> Result<SessionRef> {
    if let Some(session) = listed.iter().rfind(|session| session.id == id) {
        return Ok(session.clone());
    }
    let Some(session) = rows::session(db, id)?.filter(|session| session.exists && session.conversation == key) else {
        return Err(
            ResponseError::refused(Reason::NoSession, format!("the conversation has no session {id:.100}")).into()
        );
    };
    Ok(SessionRef { id: id.to_owned(), epoch: session.epoch, engine: session.engine })
}

type Stretch<'a> = (&'a SessionRef, Range<u64>);

/// Where the last `wanted` turns before `end` lie, oldest first; and where they begin, if there are turns before them.
fn find_turns<'a>(
    db: &Connection,
    sessions: &'a [SessionRef],
    end: Option<Cursor>,
    mut wanted: u64,
) -> Result<(Vec<Stretch<'a>>, Option<Cursor>)> {
    let mut stretches = Vec::new();
    let last = end.as_ref().map_or(sessions.len(), |end| end.session + 1);
    for (index, session) in sessions[..last].iter().enumerate().rev() {
        let length = history::length(db, session)?;
        let until = end.as_ref().filter(|end| end.session == index).map_or(length, |end| end.sequence.min(length));
        // One more than is wanted tells whether there are earlier ones.
        let starts = last_marks(db, session, Mark::Turn, until, wanted + 1)?;
        if starts.len() as u64 > wanted {
            let from = starts[..wanted as usize].last().copied().unwrap_or(until);
            stretches.extend((from < until).then_some((session, from..until)));
            stretches.reverse();
            return Ok((stretches, Some(Cursor { session: index, epoch: session.epoch, sequence: from })));
        }
        wanted -= starts.len() as u64;
        stretches.push((session, 0..until));
    }
    stretches.reverse();
    Ok((stretches, None))
}

/// The sequences of the last `count` runs before `until` that have this mark, newest first.
fn last_marks(db: &Connection, session: &SessionRef, mark: Mark, until: u64, count: u64) -> Result<Vec<u64>> {
    let select = "SELECT sequence FROM session_marks WHERE (session, epoch, mark) = (?, ?, ?) AND sequence < ?
        ORDER BY sequence DESC LIMIT ?";
    rows::column(db, select, params![session.id, session.epoch, mark as u8, until, count])
}

fn render_part(db: &Connection, session: &SessionRef, sequences: Range<u64>, room: &mut usize) -> Result<String> {
    let mut entries = Vec::new();
    let mut next = sequences.end;
    history::visit(db, &Selection::of(session, sequences.clone()), |found| {
        if *room == 0 {
            next = found.sequence;
            return ControlFlow::Break(());
        }
        entries.push(found.render());
        *room = room.saturating_sub(entries.last().map_or(0, String::len));
        ControlFlow::Continue(())
    })?;
    Ok(format!(
        r#"{{"sessionId":{},"engine":{},"epoch":{},"from":{},"next":{next},"end":{},"settings":[{}],"entries":[{}]}}"#,
        to_json(&session.id),
        to_json(&session.engine),
        session.epoch,
        sequences.start,
        sequences.end,
        settings_before(db, session, sequences.start)?.join(","),
        entries.join(","),
    ))
}

/// The last update of each kind of setting before `until`, oldest first.
fn settings_before(db: &Connection, session: &SessionRef, until: u64) -> Result<Vec<String>> {
    let mut settings = Vec::new();
    for (mark, kind) in Mark::SETTINGS {
        let Some(from) = last_marks(db, session, mark, until, 1)?.pop() else { continue };
        // A run of format 1 may hold other updates too, and several of this kind.
        let mut last = None;
        history::visit(db, &Selection::of(session, from..until), |found| {
            if found.run.sequence != from {
                return ControlFlow::Break(());
            }
            if found.update_kind().as_deref() == Some(kind) {
                last = Some((found.sequence, found.render()));
            }
            ControlFlow::Continue(())
        })?;
        settings.extend(last);
    }
    settings.sort();
    Ok(settings.into_iter().map(|(_, entry)| entry).collect())
}
