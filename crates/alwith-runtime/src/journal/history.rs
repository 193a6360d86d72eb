//! A session's history, a page at a time. A page costs the same however long the session is.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use alwith_api::SessionEventsParams;
use anyhow::Result;
use rusqlite::{Connection, params};
use serde_json::Value;

use super::rows::StoredRun;
use super::{Reader, blocks, rows};
use crate::config::limits::{check_values, too_large};
use crate::core::entry::{Entry, Kind, Run, Slot};
use crate::core::state::SessionRef;
use crate::core::{Outcome, to_json};
use crate::framing::frame::{self, Body, Frame};

pub const PAGE_ENTRIES: usize = 2000;
pub const PAGE_BYTES: usize = 16 * 1024 * 1024;

/// The largest number that SQLite holds.
pub const END: u64 = i64::MAX as u64;

/// Which entries of a session to visit.
pub struct Selection<'a> {
    pub session: &'a str,
    /// The current one if `None`.
    pub epoch: Option<u64>,
    pub sequences: Range<u64>,
    pub backwards: bool,
    pub tools: Tools,
    pub include_answered: bool,
}

/// What to do about the entries that `sessionLifecycle` lists: tool calls, permission requests and prompts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tools {
    With,
    Only,
    Without,
}

impl<'a> Selection<'a> {
    /// All entries of a stretch, oldest first.
    pub fn of(session: &'a SessionRef, sequences: Range<u64>) -> Self {
        let epoch = Some(session.epoch);
        Self { session: &session.id, epoch, sequences, backwards: false, tools: Tools::With, include_answered: true }
    }

    fn takes(&self, StoredRun { run, answer }: &StoredRun) -> bool {
        let left_out = if run.label.lifecycle { Tools::Without } else { Tools::Only };
        self.tools != left_out && (self.include_answered || answer.is_none())
    }
}

/// An entry of a history.
pub struct Found<'a> {
    pub sequence: u64,
    pub run: &'a Run,
    entry: Entry<'a>,
    answer: Option<&'a rows::Answer>,
}

impl Found<'_> {
    pub fn line(&self) -> Cow<'_, str> {
        // The strict check is many times as fast.
        str::from_utf8(self.entry.text).map_or_else(|_| String::from_utf8_lossy(self.entry.text), Cow::Borrowed)
    }

    /// For a `session/update`: its kind.
    pub fn update_kind(&self) -> Option<String> {
        match Frame::parse(&self.line())?.body {
            Body::Call(call) => call.update.map(Cow::into_owned),
            Body::Answer(_) => None,
        }
    }

    /// For a `session/update`: its update. Null for any other frame, and for one that is too much to read.
    pub fn update(&self) -> Value {
        let params = Some(String::from_utf8_lossy(self.entry.params)).filter(|params| check_values("", params).is_ok());
        let mut params: Value = params.and_then(|params| frame::read(&params)).unwrap_or_default();
        params.get_mut("update").map(Value::take).unwrap_or_default()
    }

    /// As `sessionEvents` gives it.
    pub fn render(&self) -> String {
        self.stamp().render(&self.line())
    }

    pub fn stamp(&self) -> Stamp {
        let Self { sequence, run, entry, answer } = self;
        let (direction, slot) = if run.label.kind == Kind::Outbound { ("out", Slot::Line) } else { ("in", Slot::Main) };
        let before = format!(
            r#"{{"sequence":{sequence},"epoch":{},"recordedAt":{},"direction":"{direction}","line":"#,
            run.label.epoch, run.at,
        );
        let mut after = format!(r#","position":{}"#, slot.of(entry.index));
        if let Some(answer) = answer {
            after += &format!(r#","answer":{}"#, answer.json);
            after.extend(answer.by.iter().map(|by| format!(r#","answeredBy":{}"#, to_json(by))));
        }
        Stamp { before, after }
    }
}

/// The JSON of an entry, but for its frame.
pub struct Stamp {
    before: String,
    after: String,
}

impl Stamp {
    pub fn render(&self, line: &str) -> String {
        format!("{}{}{}}}", self.before, to_json(&line), self.after)
    }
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
            tools: if lifecycle_only { Tools::Only } else { Tools::With },
            include_answered: params.include_answered.unwrap_or(false),
        };
        let limit = params.limit.map_or(PAGE_ENTRIES, |limit| limit.clamp(1, PAGE_ENTRIES as u64) as usize);
        let mut page = Vec::new();
        let mut bytes = 0;
        self.read(|db| {
            visit(db, &selection, |found| {
                let rendered = found.render();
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
            tools: Tools::With,
            include_answered: false,
        };
        let mut lines = String::from("[");
        self.read(|db| {
            visit(db, &selection, |found| {
                lines += if lines.len() > 1 { "," } else { "" };
                lines += &to_json(&found.line());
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

/// The sequence that the next frame of a history gets, or would get.
pub fn length(db: &Connection, session: &SessionRef) -> Result<u64> {
    let stored = rows::session(db, &session.id)?.filter(|stored| stored.epoch == session.epoch);
    let newest = "SELECT sequence + count FROM log WHERE first = coalesce(
        (SELECT max(first) FROM log WHERE first >= (SELECT head FROM meta) AND session = ?1 AND epoch = ?2 AND numbered),
        (SELECT first FROM session_runs WHERE session = ?1 AND epoch = ?2 AND numbered ORDER BY sequence DESC LIMIT 1))";
    let logged = rows::column(db, newest, params![session.id, session.epoch])?.pop();
    Ok(logged.max(stored.map(|stored| stored.sequence)).unwrap_or_default())
}

/// Gives `each` the selected entries, until it has had enough.
pub fn visit(db: &Connection, selection: &Selection, mut each: impl FnMut(Found) -> ControlFlow<()>) -> Result<()> {
    let Selection { session, sequences, backwards, tools, .. } = selection;
    let Some(stored) = rows::session(db, session)? else { return Ok(()) };
    let epoch = selection.epoch.unwrap_or(stored.epoch).min(END);
    let values =
        params![session, epoch, sequences.start, sequences.end, *tools == Tools::Only, *tools != Tools::Without];
    let order = if *backwards { "DESC" } else { "ASC" };
    let ours = "session = ?1 AND epoch = ?2 AND numbered";
    let wanted = format!("sequence < ?4 AND (lifecycle BETWEEN ?5 AND ?6 OR lifecycle = {})", blocks::MIXED);
    let start = format!(
        "coalesce((SELECT sequence FROM session_runs WHERE {ours} AND sequence <= ?3 ORDER BY sequence DESC LIMIT 1), 0)"
    );
    let mut sources = [
        format!(
            "SELECT first FROM session_runs WHERE {ours} AND sequence >= {start} AND {wanted} ORDER BY sequence {order}"
        ),
        format!(
            "SELECT first FROM log WHERE first >= (SELECT head FROM meta)
             AND {ours} AND sequence + count > ?3 AND {wanted} ORDER BY first {order}"
        ),
    ];
    if *backwards {
        sources.reverse();
    }
    for source in sources {
        for first in db.prepare_cached(&source)?.query_map(values, |row| row.get::<_, u64>(0))? {
            let runs = rows::runs_at(db, first?)?;
            let mut entries = Vec::new();
            for StoredRun { run, answer } in runs.iter().filter(|stored| selection.takes(stored)) {
                entries.extend(run.entries().filter_map(|entry| {
                    let sequence = entry.sequence.filter(|sequence| sequences.contains(sequence))?;
                    Some(Found { sequence, run, entry, answer: answer.as_ref() })
                }));
            }
            if *backwards {
                entries.reverse();
            }
            if entries.into_iter().try_for_each(&mut each).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}
