//! Removes the oldest history when a limit is passed, and gives the space back. SQLite has one writer, so this is done
//! between commits, in steps too short to notice.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::{pragma, rows, transaction, vacuum_step};
use crate::config::limits::Limits;
use crate::core::state::{ClientKey, REMEMBERED, State};

/// A step removes about this much: more than a commit adds, so that a flood cannot outrun it.
pub const STEP_BYTES: usize = 2 * 1024 * 1024;
const STEP_ROWS: usize = 256;

/// Free pages up to this many are left for the next commits to use.
const SPARE_PAGES: u64 = 16;

/// The work that is left.
pub struct Retention {
    session_limit: u64,
    total_limit: u64,
    /// Whether the sessions that were too large before this runtime have been looked for.
    surveyed: bool,
    oversize: BTreeSet<String>,
    check_total: bool,
    pass: Option<Pass>,
    vacuuming: bool,
}

/// A walk through the whole log, oldest first.
#[derive(Clone, Copy)]
struct Pass {
    from: u64,
    /// The first pass spares the sessions that have an agent.
    live_too: bool,
}

/// A row that may be removed.
struct Candidate {
    first: u64,
    at: u64,
    client: u64,
    session: Option<String>,
    bytes: u64,
}

const CANDIDATE: &str = "log.first, at, client, log.session, size";

/// Removal goes a tenth further than the limit asks, so that it does not start again with the next commit.
fn goal(limit: u64) -> u64 {
    limit - limit / 10
}

impl Retention {
    pub fn new(limits: &Limits) -> Self {
        Self {
            session_limit: limits.max_session_history as u64,
            total_limit: limits.max_history as u64,
            surveyed: false,
            oversize: BTreeSet::new(),
            check_total: true,
            pass: None,
            vacuuming: false,
        }
    }

    /// Notes a snapshot, with the sizes of the sessions that it added to.
    pub fn grew(&mut self, sizes: Vec<(String, u64)>) {
        self.oversize
            .extend(sizes.into_iter().filter(|(_, bytes)| *bytes > self.session_limit).map(|(session, _)| session));
        self.check_total = true;
    }

    pub fn has_work(&self) -> bool {
        self.check_total || self.vacuuming || self.pass.is_some() || !self.oversize.is_empty()
    }

    /// Does one step among the rows before `head`, and tells whether it wrote. After an error the work is dropped
    /// until the next snapshot.
    pub fn step(&mut self, db: &Connection, state: &State, head: u64, now: u64) -> Result<bool> {
        let session = self.oversize.pop_first();
        let pass = self.pass.take();
        let vacuuming = std::mem::take(&mut self.vacuuming);
        if std::mem::take(&mut self.check_total) {
            self.survey(db)?;
        }
        let open: HashSet<u64> = state.questions.values().map(|question| question.index).collect();
        // A client may yet need a response that it got in the hour before it left.
        let owed = |row: &Candidate| {
            state
                .clients
                .table
                .get(&ClientKey(row.client))
                .is_some_and(|client| row.at + REMEMBERED > client.left_at.unwrap_or(now))
        };
        let spared = |row: &Candidate| open.contains(&row.first) || owed(row);
        match (session, pass) {
            (Some(session), _) => {
                self.pass = pass.or(self.pass);
                if trim_session(db, &session, goal(self.session_limit), spared)? {
                    self.oversize.insert(session);
                }
            }
            (None, Some(pass)) => {
                let live = |row: &Candidate| {
                    row.session
                        .as_ref()
                        .and_then(|id| state.sessions.get(id))
                        .is_some_and(|session| session.agent.is_some())
                };
                self.pass = trim_all(db, pass, head, goal(self.total_limit), |row| {
                    spared(row) || (live(row) && !pass.live_too)
                })?;
            }
            (None, None) if vacuuming => vacuum_step(db)?,
            (None, None) => return Ok(false),
        }
        self.vacuuming = pragma(db, "freelist_count")? > 0;
        Ok(true)
    }

    fn survey(&mut self, db: &Connection) -> Result<()> {
        if !std::mem::replace(&mut self.surveyed, true) {
            for session in db
                .prepare("SELECT session FROM session_sizes WHERE bytes > ?")?
                .query_map([self.session_limit], |row| row.get(0))?
            {
                self.oversize.insert(session?);
            }
        }
        self.pass = (used_bytes(db)? > self.total_limit).then_some(Pass { from: 0, live_too: false });
        self.vacuuming = pragma(db, "freelist_count")? > SPARE_PAGES;
        Ok(())
    }
}

fn used_bytes(db: &Connection) -> rusqlite::Result<u64> {
    Ok((pragma(db, "page_count")? - pragma(db, "freelist_count")?) * pragma(db, "page_size")?)
}

fn candidate(row: &rusqlite::Row) -> rusqlite::Result<Candidate> {
    let (first, at, client, session, bytes) = row.try_into()?;
    Ok(Candidate { first, at, client, session, bytes })
}

/// Removes a step's worth of one session, other epochs before the current one, and tells whether to go on.
fn trim_session(db: &Connection, session: &str, goal: u64, spared: impl Fn(&Candidate) -> bool) -> Result<bool> {
    let size = db
        .prepare_cached("SELECT bytes FROM session_sizes WHERE session = ?")?
        .query_row([session], |row| row.get::<_, u64>(0));
    let (Some(size), Some(stored)) = (size.optional()?, rows::session(db, session)?) else { return Ok(false) };
    // The newest run stays, however large, so that the history always shows how far it has come.
    let newest =
        "SELECT first FROM session_runs WHERE session = ? AND epoch = ? AND numbered ORDER BY sequence DESC LIMIT 1";
    let newest: Option<u64> =
        db.prepare_cached(newest)?.query_row(params![session, stored.epoch], |row| row.get(0)).optional()?;
    let mut removal = Removal::new(size.saturating_sub(goal));
    for epochs in ["<", ">", "="] {
        let mut oldest = db.prepare_cached(&format!(
            "SELECT {CANDIDATE} FROM session_runs runs JOIN log USING (first)
             WHERE runs.session = ? AND runs.epoch {epochs} ? ORDER BY runs.epoch, runs.sequence, runs.first"
        ))?;
        for row in oldest.query_map(params![session, stored.epoch], candidate)? {
            let row = row?;
            if removal.is_full() {
                break;
            }
            if !spared(&row) && Some(row.first) != newest {
                removal.add(row);
            }
        }
    }
    let more = removal.is_full() && removal.bytes < removal.wanted;
    removal.remove(db).map(|()| more)
}

/// Removes a step's worth of the whole log, and gives the pass to go on with.
fn trim_all(
    db: &Connection,
    mut pass: Pass,
    head: u64,
    goal: u64,
    spared: impl Fn(&Candidate) -> bool,
) -> Result<Option<Pass>> {
    let mut removal = Removal::new(used_bytes(db)?.saturating_sub(goal));
    if removal.wanted == 0 {
        return Ok(None);
    }
    let mut oldest =
        db.prepare_cached(&format!("SELECT {CANDIDATE} FROM log WHERE first >= ? AND first < ? LIMIT {STEP_ROWS}"))?;
    let rows: Vec<Candidate> = oldest.query_map([pass.from, head], candidate)?.collect::<Result<_, _>>()?;
    if rows.is_empty() {
        return Ok((!pass.live_too).then_some(Pass { from: 0, live_too: true }));
    }
    for row in rows {
        if removal.is_full() {
            break;
        }
        pass.from = row.first + 1;
        if !spared(&row) {
            removal.add(row);
        }
    }
    removal.remove(db).map(|()| Some(pass))
}

/// The rows that one step removes.
struct Removal {
    rows: Vec<Candidate>,
    bytes: u64,
    wanted: u64,
}

impl Removal {
    fn new(wanted: u64) -> Self {
        Self { rows: Vec::new(), bytes: 0, wanted }
    }

    fn is_full(&self) -> bool {
        self.rows.len() >= STEP_ROWS || self.bytes >= self.wanted.min(STEP_BYTES as u64)
    }

    fn add(&mut self, row: Candidate) {
        self.bytes += row.bytes;
        self.rows.push(row);
    }

    fn remove(self, db: &Connection) -> Result<()> {
        // Overwriting is for `sessionDelete`; here it would write every removed page once more.
        db.pragma_update(None, "secure_delete", "FAST")?;
        let removed = transaction(db, |db| {
            for row in self.rows {
                rows::remove_run(db, row.first)?;
            }
            Ok(())
        });
        db.pragma_update(None, "secure_delete", "ON")?;
        removed
    }
}
