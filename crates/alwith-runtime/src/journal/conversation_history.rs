//! A conversation's history, some turns at a time and across its sessions. A page costs the same however many turns
//! precede it.

use std::ops::{ControlFlow, Range};

use alwith_api::session::compact::{Compactor, Kept};
use alwith_api::{ConversationHistoryParams, Reason, ResponseError};
use anyhow::Result;
use rusqlite::Connection;

use super::conversation_reads::{bad_cursor, existing};
use super::history::{self, END, PAGE_BYTES, Selection};
use super::large_values::{Origin, with_links};
use super::{Reader, floors, rows};
use crate::config::limits::check_values;
use crate::core::entry::{Kind, Mark};
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::{Outcome, to_json};

const DEFAULT_TURNS: u64 = 50;

/// A place between two frames: in the session with this index, before this sequence.
struct Cursor {
    session: usize,
    sequence: u64,
}

impl Cursor {
    fn parse(text: &str, sessions: &[SessionRef]) -> Option<Self> {
        let mut fields = text.strip_prefix("turns-")?.splitn(3, '-');
        let epoch: u64 = fields.next()?.parse().ok()?;
        let sequence = fields.next()?.parse().ok().filter(|sequence| *sequence <= END)?;
        let id = fields.next()?;
        Some(Self { session: sessions.iter().rposition(|it| it.id == id && it.epoch == epoch)?, sequence })
    }

    /// It names the session by its id, since the index changes when an earlier session is deleted.
    fn text(&self, sessions: &[SessionRef]) -> String {
        let SessionRef { id, epoch, .. } = &sessions[self.session];
        format!("turns-{epoch}-{}-{id}", self.sequence)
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
            for stretch in stretches {
                parts.push(render_part(db, stretch, params, &mut room)?);
            }
            let mut removed = false;
            for session in &sessions {
                removed = removed || floors::beginning(db, session)? > 0;
            }
            Ok(format!(
                r#"{{"parts":[{}],"cursor":{},"removed":{removed}}}"#,
                parts.join(","),
                to_json(&cursor.map(|cursor| cursor.text(&sessions)))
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
        let beginning = floors::beginning(db, session)?;
        // One more than is wanted tells whether there are earlier ones.
        let mut starts = floors::last_marks(db, session, Mark::Turn, until, wanted + 1)?;
        starts.retain(|start| *start >= beginning);
        if starts.len() as u64 > wanted {
            let from = starts[..wanted as usize].last().copied().unwrap_or(until);
            stretches.extend((from < until).then_some((session, from..until)));
            stretches.reverse();
            return Ok((stretches, Some(Cursor { session: index, sequence: from })));
        }
        wanted -= starts.len() as u64;
        stretches.push((session, beginning.min(until)..until));
        // To go on with an earlier session would hide that turns are missing in between.
        if beginning > 0 {
            break;
        }
    }
    stretches.reverse();
    Ok((stretches, None))
}

/// `room` is what is left of the page, and is used up.
fn render_part(
    db: &Connection,
    (session, sequences): Stretch,
    params: &ConversationHistoryParams,
    room: &mut usize,
) -> Result<String> {
    let mut compactor = Compactor::default();
    let mut next = sequences.end;
    history::visit(db, &Selection::of(session, sequences.clone()), |found| {
        if compactor.size() >= *room {
            next = found.sequence;
            return ControlFlow::Break(());
        }
        let line = found.line();
        let origin = Origin { session, sequence: found.sequence };
        let linked = params.max_inline.and_then(|limit| with_links(&line, limit as usize, &origin));
        let line = linked.unwrap_or_else(|| line.into_owned());
        if params.compact == Some(true) && found.run.label.kind != Kind::Outbound && check_values("", &line).is_ok() {
            compactor.push(found.stamp(), line);
        } else {
            compactor.push_unread(found.stamp(), line);
        }
        ControlFlow::Continue(())
    })?;
    *room = room.saturating_sub(compactor.size());
    let entries = compactor.finish().map(|Kept { tag, line }| tag.render(&line));
    let settings = floors::settings_before(db, session, sequences.start)?.into_iter().map(|(.., entry)| entry);
    Ok(format!(
        r#"{{"sessionId":{},"engine":{},"epoch":{},"from":{},"next":{next},"end":{},"settings":[{}],"entries":[{}]}}"#,
        to_json(&session.id),
        to_json(&session.engine),
        session.epoch,
        sequences.start,
        sequences.end,
        Vec::from_iter(settings).join(","),
        Vec::from_iter(entries).join(","),
    ))
}
