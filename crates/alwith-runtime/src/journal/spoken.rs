//! What was said in a stretch of history, as text: a turn's answer, or a transcript for a new session.

use std::ops::ControlFlow;

use alwith_api::session::{Engine, Kind, Notice, Policy, Session, transcript};
use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use super::history::{self, END, Selection, Tools};
use super::{Reader, conversation_rows, floors};
use crate::conversations::rows::Span;
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::{Outcome, to_json};

/// A transcript is made from no more of the last frames than this. Even in chunks of one letter they fill the default.
const MOST_READ: usize = 32 * 1024 * 1024;

/// A policy whose clock stands at the time of a stored frame.
struct RecordedAt(u64);

impl Policy for RecordedAt {
    fn now(&self) -> u64 {
        self.0
    }
}

/// All that the agent said in a turn, and its notices; `None` if retention has removed any of it.
pub fn in_turn(db: &Connection, span: &Span, sessions: &[SessionRef]) -> Result<Option<(String, Vec<Notice>)>> {
    let engine = sessions.iter().rfind(|session| session.id == span.session).map(|session| session.engine.clone());
    let session = SessionRef { id: span.session.clone(), epoch: span.epoch, engine: engine.unwrap_or_default() };
    if floors::beginning(db, &session)? > span.from {
        return Ok(None);
    }
    let policy = Engine::named(&session.engine);
    let mut folded = Session::new("", "");
    // With no turn open, the fold keeps notices on the session.
    let mut aside = Session::new("", "");
    let selection = Selection { tools: Tools::Without, ..Selection::of(&session, span.from..span.end.unwrap_or(END)) };
    history::visit(db, &selection, |found| {
        match found.update_kind().as_deref() {
            Some("agent_message" | "agent_message_chunk") => folded.apply(&found.update(), &policy),
            Some("notice") => aside.apply(&found.update(), &RecordedAt(found.run.at)),
            _ => {}
        }
        ControlFlow::Continue(())
    })?;
    let text = folded.items.iter().filter(|item| item.kind() == Kind::Assistant).map(|item| item.text()).collect();
    Ok(Some((text, aside.notices)))
}

impl Reader {
    /// The last `budget` characters of `sessions` as a JSON string, or null if they have nothing. The turns that the
    /// conversation `key` has undone are left out.
    pub fn transcript(&self, key: ConversationKey, sessions: &[SessionRef], budget: usize) -> Outcome {
        self.read(|db| {
            let mut room = MOST_READ;
            let mut paragraphs: Vec<String> = Vec::new();
            let mut is_whole = true;
            for session in sessions.iter().rev() {
                if room == 0 || paragraphs.iter().map(|paragraph| paragraph.chars().count()).sum::<usize>() > budget {
                    is_whole = false;
                    break;
                }
                let end = conversation_rows::first_undone(db, key, session)?.unwrap_or(END);
                paragraphs.splice(0..0, transcript::paragraphs(&fold_last(db, session, end, &mut room)?));
                if floors::beginning(db, session)? > 0 {
                    is_whole = paragraphs.is_empty();
                    break;
                }
            }
            Ok(to_json(&transcript::join(&paragraphs, is_whole && room > 0, budget)))
        })
    }
}

/// Folds as many of a session's last frames before `end` as there is `room` for.
fn fold_last(db: &Connection, session: &SessionRef, end: u64, room: &mut usize) -> Result<Session> {
    let mut updates = Vec::new();
    history::visit(db, &Selection { backwards: true, ..Selection::of(session, 0..end) }, |found| {
        let mut update = found.update();
        // A transcript has a tool's title and status, and nothing of its output.
        if let Value::Object(fields) = &mut update
            && fields.contains_key("toolCallId")
        {
            fields.retain(|name, _| {
                matches!(&**name, "sessionUpdate" | "toolCallId" | "title" | "name" | "kind" | "status")
            });
        }
        let update = update.to_string();
        *room = room.saturating_sub(update.len());
        updates.push(update);
        if *room == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let policy = Engine::named(&session.engine);
    let mut folded = Session::new("", "");
    for update in updates.iter().rev() {
        folded.apply(&serde_json::from_str(update).unwrap_or_default(), &policy);
    }
    Ok(folded)
}
