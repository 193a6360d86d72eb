//! The webhook events that are not delivered yet. Each is written in the transaction of the change that it tells of.

use std::time::{Duration, SystemTime};

use alwith_api::ResponseError;
use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};
use serde_json::json;

use super::{Journal, Reader, rows};
use crate::core::state::Erasure;
use crate::core::{Fact, WebhookEvent};
use crate::metrics::METRICS;

/// How many events one step of an erasure removes.
const STEP_EVENTS: usize = 64;

/// An event as it is posted.
pub struct QueuedEvent {
    /// Events go out in the order of this.
    pub number: u64,
    /// Its `webhook-id`.
    pub id: String,
    pub body: String,
}

/// Adds the events among `facts`, each of which comes with a change of a turn or a conversation. Drops the oldest
/// until at most `limit` bytes or one event are left, and gives how many it has dropped.
pub fn add(db: &Connection, facts: &[Fact], limit: usize) -> Result<u64> {
    let mut dropped = 0;
    for fact in facts {
        let Fact::Webhook(event) = fact else { continue };
        let id = format!("msg_{}", uuid::Uuid::new_v4().simple());
        let values = params![event.number, event.conversation.0, event.session, id, body(event)];
        db.prepare_cached("INSERT INTO outbox VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
        let drop_oldest = "DELETE FROM outbox WHERE number = (SELECT min(number) FROM outbox) AND number < ?
            AND (SELECT bytes FROM outbox_size) > ?";
        while db.prepare_cached(drop_oldest)?.execute(params![event.number, limit])? > 0 {
            dropped += 1;
        }
    }
    Ok(dropped)
}

pub fn report_dropped(count: u64) {
    if count > 0 {
        METRICS.webhook_dropped.inc_by(count);
        tracing::error!(count, limit = "--max-webhook-backlog", "webhook events dropped");
    }
}

fn body(event: &WebhookEvent) -> String {
    let time = humantime::format_rfc3339_millis(SystemTime::UNIX_EPOCH + Duration::from_millis(event.at));
    json!({"type": event.kind, "timestamp": time.to_string(), "data": event.data}).to_string()
}

/// Removes some of the events that may hold words of what is being erased, and tells whether there were any.
pub fn erase_some(db: &Connection, erasure: &Erasure) -> Result<bool> {
    let some = "DELETE FROM outbox WHERE number IN (
        SELECT number FROM outbox WHERE conversation = ? AND number < ?
        AND (session IS NULL OR session IN (SELECT value FROM json_each(?)) OR conversation NOT IN (SELECT key FROM conversations))
        LIMIT ?)";
    let sessions = serde_json::to_string(&erasure.sessions)?;
    let values = params![erasure.conversation.0, erasure.turns_before, sessions, STEP_EVENTS];
    Ok(db.prepare_cached(some)?.execute(values)? > 0)
}

/// How many events wait, and their size.
pub fn size(db: &Connection) -> rusqlite::Result<(u64, u64)> {
    db.prepare_cached("SELECT events, bytes FROM outbox_size")?.query_row([], |row| row.try_into())
}

impl Journal {
    /// From now on, commits store their webhook events, up to `limit` bytes of them.
    pub fn open_outbox(&mut self, limit: usize) {
        self.outbox_limit = Some(limit);
    }

    /// Removes the events up to `number`.
    pub fn remove_delivered(&mut self, number: u64) -> Result<()> {
        self.db.prepare_cached("DELETE FROM outbox WHERE number <= ?")?.execute([number])?;
        self.wal.wrote(0);
        Ok(())
    }

    pub fn has_undelivered_events(&self) -> bool {
        self.outbox_limit.is_some() && size(&self.db).is_ok_and(|(events, _)| events > 0)
    }

    /// Whether events wait that no later runtime could deliver, since the store goes with this one.
    pub fn would_lose_events(&self) -> bool {
        !self.is_durable && self.has_undelivered_events()
    }
}

impl Reader {
    /// The next event after the one with this number.
    pub fn queued_event_after(&self, number: u64) -> Result<Option<QueuedEvent>, ResponseError> {
        self.read(|db| {
            let mut select =
                db.prepare_cached("SELECT number, id, body FROM outbox WHERE number > ? ORDER BY number LIMIT 1")?;
            let event = select.query_row([number], |row| {
                Ok(QueuedEvent {
                    number: row.get(0)?,
                    id: rows::text(row, 1)?.into(),
                    body: rows::text(row, 2)?.into(),
                })
            });
            Ok(event.optional()?)
        })
    }
}
