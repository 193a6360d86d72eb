//! Compares what is on the backlog with what the index has of it, and lists the writes that bring the two together.

use std::collections::{HashMap, VecDeque};

use alwith_api::ResponseError;
use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::Value;

use super::passages::{self, NewPassage, Origin, Passage};
use super::{STEP_REMOVED_TERMS, speech};
use crate::conversations::rows::{Conversation, Span, read};
use crate::core::state::{ConversationKey, SessionRef};
use crate::core::to_json;
use crate::journal::history::{self, END};
use crate::journal::{Reader, conversation_rows, floors, rows};

/// A plan is closed once it has read this much text. Each turn and each row of the backlog counts for some, too.
const PLAN_BYTES: usize = 512 * 1024;
const LOOKUP_BYTES: usize = 1024;

/// A step adds about this many terms.
const STEP_ADDED_TERMS: usize = 1024;

/// A row of `search_progress`.
#[derive(Debug)]
struct Progress {
    conversation: ConversationKey,
    session: SessionRef,
    sequence: u64,
    end: u64,
}

/// Writes to the index, in the order in which they are done. That order lets a plan be dropped after any step.
#[derive(Debug, Default)]
pub struct Plan {
    /// Sessions whose progress is to be forgotten, but for these epochs, which are a JSON array.
    outdated: Vec<(ConversationKey, String, String)>,
    /// Conversations that are gone.
    gone: Vec<ConversationKey>,
    removed: VecDeque<u64>,
    added: VecDeque<NewPassage>,
    progress: Vec<Progress>,
    /// The rows of the backlog that this plan settles.
    settled: Vec<u64>,
    bytes: usize,
    pub(super) changes_passages: bool,
    /// Whether the backlog had more than fits into one plan.
    pub leaves_more: bool,
}

impl Reader {
    /// A plan for the newest part of the backlog.
    pub fn plan_index(&self) -> Result<Plan, ResponseError> {
        self.read(|db| {
            let mut plan = Plan::default();
            let mut backlog =
                db.prepare_cached("SELECT number, conversation, turn FROM search_backlog ORDER BY number DESC")?;
            for row in backlog.query_map([], |row| <(u64, u64, String)>::try_from(row))? {
                let (number, key, turn) = row?;
                if plan.has_room() {
                    match turn.as_str() {
                        "" => plan.conversation(db, ConversationKey(key))?,
                        turn => plan.waiting_prompt(db, ConversationKey(key), turn)?,
                    }
                }
                if plan.leaves_more {
                    break;
                }
                plan.settled.push(number);
            }
            // FTS5 begins a new segment whenever an id is lower than the last.
            plan.removed.make_contiguous().sort_unstable();
            plan.added.make_contiguous().sort_by_key(|passage| passage.conversation);
            plan.changes_passages = !plan.removed.is_empty() || !plan.added.is_empty();
            Ok(plan)
        })
    }
}

impl Plan {
    /// Whether to take on one more thing.
    fn has_room(&mut self) -> bool {
        self.leaves_more = self.bytes >= PLAN_BYTES;
        self.bytes += LOOKUP_BYTES;
        !self.leaves_more
    }

    fn conversation(&mut self, db: &Connection, key: ConversationKey) -> Result<()> {
        let Some(conversation) = conversation_rows::conversation(db, key)? else {
            let all = "SELECT id FROM search_passages WHERE id BETWEEN ? AND ?";
            self.removed.extend(rows::column::<u64>(db, all, passages::ids(key).into_inner())?);
            self.gone.push(key);
            return Ok(());
        };
        self.outside_history(db, key, None, &conversation.title)?;
        for (at, session) in conversation.sessions.iter().enumerate() {
            let is_listed_again = |later: &SessionRef| later.id == session.id && later.epoch == session.epoch;
            if !self.leaves_more && !conversation.sessions[at + 1..].iter().any(is_listed_again) {
                self.history(db, key, &conversation, session)?;
            }
        }
        Ok(())
    }

    /// A turn keeps its prompt until that is in the history.
    fn waiting_prompt(&mut self, db: &Connection, key: ConversationKey, id: &str) -> Result<()> {
        let blocks: Option<Vec<Value>> = conversation_rows::turn(db, key, id)?.and_then(|turn| read(&turn.prompt));
        self.outside_history(db, key, Some(id), &speech::of_prompt(&blocks.unwrap_or_default()))
    }

    fn outside_history(&mut self, db: &Connection, key: ConversationKey, turn: Option<&str>, text: &str) -> Result<()> {
        let stored = "SELECT id FROM search_passages
            WHERE session IS NULL AND conversation = ? AND epoch = 0 AND sequence = 0 AND turn IS ?";
        let origin = Origin { turn: turn.map(str::to_owned), ..Origin::default() };
        self.bytes += text.len();
        self.replace(db, key, rows::column(db, stored, params![key.0, turn])?, Passage::cut(text, &origin))
    }

    fn history(
        &mut self,
        db: &Connection,
        key: ConversationKey,
        conversation: &Conversation,
        session: &SessionRef,
    ) -> Result<()> {
        let progress = "SELECT sequence, end FROM search_progress WHERE (session, conversation, epoch) = (?, ?, ?)";
        let mut progress = db.prepare_cached(progress)?;
        let progress =
            progress.query_row(params![session.id, key.0, session.epoch], |row| row.try_into()).optional()?;
        if progress.is_none() {
            self.drop_other_epochs(db, key, conversation, &session.id)?;
        }
        let (last_turn, indexed): (u64, u64) = progress.unwrap_or_default();
        let stored = |from: u64, end: u64| {
            let select = "SELECT id FROM search_passages
                WHERE session = ? AND conversation = ? AND epoch = ? AND sequence >= ? AND sequence < ?";
            rows::column::<u64>(db, select, params![session.id, key.0, session.epoch, from, end])
        };
        let length = history::length(db, session)?;
        let beginning = floors::beginning(db, session)?;
        // An earlier epoch has no length once retention has removed it.
        self.removed.extend(stored(0, if length == 0 { END } else { beginning })?);

        let end = end_of_settled(db, key, conversation, session)?.unwrap_or(length).min(length);
        let mut from = last_turn.max(beginning);
        let mut reached = (last_turn, indexed);
        if from < end && (indexed < end || last_turn < beginning) {
            let spans = spans_from(db, key, session, from)?;
            while from < end && self.has_room() {
                let next = floors::next_turn(db, session, from + 1)?.map_or(end, |next| next.min(end));
                let span = spans.get(spans.partition_point(|(_, span)| span.end.is_some_and(|end| end <= from)));
                let turn = span.filter(|(_, span)| span.from < next).map(|(id, _)| id.clone());
                let speech = speech::read(db, session, from..next, turn.is_some());
                let origin = Origin { session: Some(session.id.clone()), epoch: session.epoch, sequence: from, turn };
                self.bytes += speech.messages.iter().map(String::len).sum::<usize>();
                let wanted = speech.messages.iter().flat_map(|message| Passage::cut(message, &origin));
                self.replace(db, key, stored(from, speech.end)?, wanted.collect())?;
                // Only the last turn can grow, so no other is read again.
                reached = (if speech.end < end { speech.end } else { from }, speech.end);
                from = speech.end;
            }
        }
        if progress != Some(reached) {
            let (sequence, end) = reached;
            self.progress.push(Progress { conversation: key, session: session.clone(), sequence, end });
        }
        Ok(())
    }

    /// A replay has begun a new epoch, which takes the place of the former in the conversation.
    fn drop_other_epochs(
        &mut self,
        db: &Connection,
        key: ConversationKey,
        conversation: &Conversation,
        id: &str,
    ) -> Result<()> {
        let listed = to_json(&Vec::from_iter(conversation.sessions.iter().filter(|it| it.id == id).map(|it| it.epoch)));
        let others = "SELECT id FROM search_passages
            WHERE session = ? AND conversation = ? AND epoch NOT IN (SELECT value FROM json_each(?))";
        self.removed.extend(rows::column::<u64>(db, others, params![id, key.0, listed])?);
        self.outdated.push((key, id.to_owned(), listed));
        Ok(())
    }

    /// Has `wanted` take the place of the `stored` passages. Those that are the same stay as they are.
    fn replace(&mut self, db: &Connection, key: ConversationKey, stored: Vec<u64>, wanted: Vec<Passage>) -> Result<()> {
        let mut unwanted: HashMap<Passage, Vec<u64>> = HashMap::new();
        for id in stored {
            if let Some(passage) = passages::read(db, id)? {
                unwanted.entry(passage).or_default().push(id);
            }
        }
        for passage in wanted {
            if unwanted.get_mut(&passage).and_then(Vec::pop).is_none() {
                self.added.push_back(NewPassage::new(key, passage)?);
            }
        }
        self.removed.extend(unwanted.into_values().flatten());
        Ok(())
    }

    pub fn is_done(&self) -> bool {
        self.removed.is_empty() && self.added.is_empty() && self.progress.is_empty() && self.settled.is_empty()
    }

    pub(super) fn step(&mut self, db: &Connection) -> Result<()> {
        for (key, session, listed) in self.outdated.drain(..) {
            let forget = "DELETE FROM search_progress
                WHERE session = ? AND conversation = ? AND epoch NOT IN (SELECT value FROM json_each(?))";
            db.prepare_cached(forget)?.execute(params![session, key.0, listed])?;
        }
        for key in self.gone.drain(..) {
            db.prepare_cached("DELETE FROM search_progress WHERE conversation = ?")?.execute([key.0])?;
        }
        let mut terms = 0;
        if !self.removed.is_empty() {
            while terms < STEP_REMOVED_TERMS
                && let Some(id) = self.removed.pop_front()
            {
                terms += 1 + passages::remove(db, id)?;
            }
        } else if !self.added.is_empty() {
            passages::merge(db)?;
            while terms < STEP_ADDED_TERMS
                && let Some(passage) = self.added.pop_front()
            {
                passage.insert(db)?;
                terms += 8 + passage.terms.count;
            }
        } else {
            for Progress { conversation, session, sequence, end } in self.progress.drain(..) {
                let values = params![session.id, conversation.0, session.epoch, sequence, end];
                db.prepare_cached("INSERT OR REPLACE INTO search_progress VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
            }
            for number in self.settled.drain(..) {
                db.prepare_cached("DELETE FROM search_backlog WHERE number = ?")?.execute([number])?;
            }
        }
        Ok(())
    }
}

/// If a turn is running in this session: the sequence after its prompt. The answer is left until it is whole.
fn end_of_settled(
    db: &Connection,
    key: ConversationKey,
    conversation: &Conversation,
    session: &SessionRef,
) -> Result<Option<u64>> {
    let Some(running) = &conversation.running else { return Ok(None) };
    let span = conversation_rows::turn(db, key, &running.turn)?.and_then(|turn| turn.span);
    Ok(span.filter(|span| span.session == session.id && span.epoch == session.epoch).map(|span| span.from + 1))
}

/// The turns of a history from the one that holds `from` on, with their ids.
fn spans_from(db: &Connection, key: ConversationKey, session: &SessionRef, from: u64) -> Result<Vec<(String, Span)>> {
    let newest = "SELECT id, row FROM turns WHERE conversation = ? AND session = ? ORDER BY place DESC";
    let mut newest = db.prepare_cached(newest)?;
    let mut found = newest.query(params![key.0, session.id])?;
    let mut spans = Vec::new();
    while let Some(row) = found.next()? {
        let span = conversation_rows::decode_turn(&rows::text(row, 1)?).span;
        let Some(span) = span.filter(|span| span.epoch == session.epoch) else { continue };
        let is_first = span.from <= from;
        spans.push((row.get(0)?, span));
        if is_first {
            break;
        }
    }
    spans.reverse();
    Ok(spans)
}
