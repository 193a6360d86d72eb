//! The journal in numbers, for the metrics. All come from indexes: no conversation's row is read.

use alwith_api::ResponseError;

use super::{Reader, outbox};

/// What the journal holds at one moment.
pub struct Totals {
    /// Each state that a conversation is in, by its word on the wire, and how many are.
    pub conversations: Vec<(String, u64)>,
    pub waiting_turns: u64,
    /// The size of the store and of its write-ahead log.
    pub bytes: u64,
    pub outbox_events: u64,
    pub outbox_bytes: u64,
}

impl Reader {
    pub fn totals(&self) -> Result<Totals, ResponseError> {
        self.read(|db| {
            let by_state = "SELECT state, count(*) FROM conversations INDEXED BY conversations_by_state
                WHERE updated_at IS NOT NULL GROUP BY state";
            let conversations =
                db.prepare_cached(by_state)?.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
            // Said twice, so that SQLite sees that the small index of live turns has them all.
            let waiting = "SELECT count(*) FROM turns INDEXED BY live_turns
                WHERE state IN ('waiting', 'running') AND state = 'waiting'";
            let waiting_turns = db.prepare_cached(waiting)?.query_row([], |row| row.get(0))?;
            let files = [self.path.clone(), self.path.with_extension("db-wal")];
            let bytes = files.iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum();
            let (outbox_events, outbox_bytes) = outbox::size(db)?;
            Ok(Totals { conversations, waiting_turns, bytes, outbox_events, outbox_bytes })
        })
    }
}
