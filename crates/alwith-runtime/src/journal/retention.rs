//! Removes the oldest history when a limit is passed, whole turns at a time. SQLite has one writer, so this is done
//! between commits, in steps too short to notice.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::history::{self, END};
use super::removal::{CANDIDATE, Candidate, Removal, STEP_ROWS, Spared, candidate};
use super::{floors, rows, used_bytes};
use crate::config::limits::Limits;
use crate::core::entry::Mark;
use crate::core::state::{SessionRef, State};
use crate::workspace::checkpoints::DiskUse;

const WITH_ROWS: &str = "CROSS JOIN log USING (first) LEFT JOIN blocks USING (first)";

/// What has been stored since compression last began. It counts against no limit yet, since it is about to shrink.
#[derive(Default)]
pub struct Unpacked {
    pub sessions: HashMap<String, u64>,
    pub total: u64,
}

/// What a step has to go by.
pub struct Context<'a> {
    pub db: &'a Connection,
    pub state: &'a State,
    pub spared: Spared<'a>,
    /// Only the rows before this are removed.
    pub packed: u64,
    pub unpacked: &'a Unpacked,
    /// What the checkpoints of folders take of the total limit.
    pub checkpoint_bytes: u64,
}

/// The work that is left.
pub struct Retention {
    session_limit: u64,
    total_limit: u64,
    stderr_limit: u64,
    pub checkpoints: DiskUse,
    /// Whether the sessions that were too large before this runtime have been looked for.
    surveyed: bool,
    has_new_stderr: bool,
    has_large_session: bool,
    /// The sessions that may be too large, and the one that has been found to be.
    suspects: BTreeSet<String>,
    oversize: Option<String>,
    /// The session that has rows below its floor.
    below_floor: Option<SessionRef>,
    pass: Option<Pass>,
}

/// A walk through the whole log, oldest first.
#[derive(Clone, Copy)]
struct Pass {
    from: u64,
    /// It spares the sessions whose use is above this.
    up_to: Use,
}

/// How much a session is in use. A subagent's is as much so as the session that shows it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Use {
    Ended,
    Live,
    /// All that is left of it may belong to a turn that is running.
    Running,
}

/// Removal goes a tenth further than the limit asks, so that it does not start again with the next commit.
fn goal(limit: u64) -> u64 {
    limit - limit / 10
}

impl Retention {
    pub fn new(limits: &Limits) -> Self {
        Self {
            session_limit: limits.max_session_history as u64,
            total_limit: limits.max_history as u64,
            stderr_limit: limits.max_stderr_history.min(limits.max_history / 16) as u64,
            checkpoints: DiskUse::default(),
            surveyed: false,
            has_new_stderr: true,
            has_large_session: false,
            suspects: BTreeSet::new(),
            oversize: None,
            below_floor: None,
            pass: None,
        }
    }

    /// Notes a session's new size.
    pub fn grew(&mut self, size: u64) {
        self.has_large_session |= size > self.session_limit;
    }

    /// Has these sessions looked at after compression.
    pub fn suspect(&mut self, sessions: impl Iterator<Item = String>) {
        self.has_large_session = false;
        self.suspects.extend(sessions);
    }

    pub fn note_stderr(&mut self) {
        self.has_new_stderr = true;
    }

    /// Whether a limit seems to be passed, before compression.
    pub fn is_pressed(&self, db: &Connection) -> bool {
        self.has_large_session || used_bytes(db).is_ok_and(|used| used + self.checkpoints.bytes() > self.total_limit)
    }

    /// Looks for what was too large when this runtime began.
    pub fn survey(&mut self, db: &Connection) -> Result<()> {
        if !std::mem::replace(&mut self.surveyed, true) {
            let large = "SELECT session FROM session_sizes WHERE bytes > ?";
            self.suspects.extend(rows::column::<String>(db, large, [self.session_limit])?);
            self.has_large_session |= !self.suspects.is_empty();
        }
        Ok(())
    }

    /// Does one step, and tells whether there was one to do. After an error its work is dropped until the next time.
    pub fn step(&mut self, context: &Context) -> Result<bool> {
        if let Some(session) = self.below_floor.take() {
            self.below_floor = remove_below_floor(context, &session)?.then_some(session);
        } else if std::mem::take(&mut self.has_new_stderr) {
            self.has_new_stderr = trim_stderr(context, self.stderr_limit)?;
        } else if let Some(session) = self.oversize.take() {
            self.oversize = self.trim_session(context, &session)?.then_some(session);
        } else if let Some(session) = self.suspects.pop_first() {
            self.oversize = (session_size(context, &session)? > self.session_limit).then_some(session);
        } else if let Some(pass) = self.pass.take() {
            self.pass = self.trim_all(context, pass)?;
            return Ok(self.pass.is_some());
        } else if total_size(context)? > self.total_limit {
            self.pass = Some(Pass { from: 0, up_to: Use::Ended });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Takes a step to make one session smaller, other epochs before the current one. Tells whether to go on.
    fn trim_session(&mut self, context: &Context, id: &str) -> Result<bool> {
        let size = session_size(context, id)?;
        let wanted = size.saturating_sub(goal(self.session_limit));
        let Some(session) = current(context.db, id)?.filter(|_| wanted > 0) else { return Ok(false) };
        let mut removal = Removal::of(wanted);
        for epochs in ["<", ">"] {
            each_row(context, &session, epochs, END, |row| {
                removal.add(row);
                !removal.is_full()
            })?;
        }
        if !removal.is_empty() {
            return removal.remove(context.db, &context.spared).map(|()| true);
        }
        // The newest run stays, however large, so that the history always shows how far it has come.
        let cut = short_of_newest_run(context.db, &session, cut_for(context, &session, wanted, self.session_limit)?)?;
        let floor = floors::floor(context.db, &session)?;
        let next = match next_floor(context.db, &session, cut)? {
            Some(turn) if turn > floor => turn,
            Some(turn) if turn == floor && size <= self.session_limit => floor,
            _ => cut,
        };
        self.raise_floor(context, session, floor, next)
    }

    /// Tells whether there is anything to remove below the floor now.
    fn raise_floor(&mut self, context: &Context, session: SessionRef, from: u64, to: u64) -> Result<bool> {
        if to > from {
            floors::raise(context.db, &session, to)?;
        }
        let has_removed = remove_below_floor(context, &session)?;
        self.below_floor = has_removed.then_some(session);
        Ok(has_removed)
    }

    /// Takes a step to make the whole log smaller, and gives the pass to go on with.
    fn trim_all(&mut self, context: &Context, mut pass: Pass) -> Result<Option<Pass>> {
        let wanted = total_size(context)?.saturating_sub(goal(self.total_limit));
        if wanted == 0 {
            return Ok(None);
        }
        let oldest = format!(
            "SELECT {CANDIDATE} FROM log LEFT JOIN blocks USING (first) WHERE first >= ? AND first < ? LIMIT {STEP_ROWS}"
        );
        let mut oldest = context.db.prepare_cached(&oldest)?;
        let found: Vec<Candidate> =
            oldest.query_map([pass.from, context.packed], candidate)?.collect::<Result<_, _>>()?;
        if found.is_empty() {
            let next = [Use::Live, Use::Running].into_iter().find(|next| *next > pass.up_to);
            return Ok(next.map(|up_to| Pass { from: 0, up_to }));
        }
        let mut uses = HashMap::new();
        for id in BTreeSet::from_iter(found.iter().filter_map(|row| row.session.as_ref())) {
            uses.insert(id.clone(), self.use_of(context, id)?);
        }
        let mut removal = Removal::of(wanted);
        for row in found {
            let stays = context.spared.has(&row) || row.session.as_ref().is_some_and(|id| uses[id] > pass.up_to);
            let id = row.session.as_ref().filter(|_| !stays && row.end > row.sequence);
            let session =
                id.map(|id| current(context.db, id)).transpose()?.flatten().filter(|it| it.epoch == row.epoch);
            if removal.is_full() || (session.is_some() && !removal.is_empty()) {
                break;
            }
            pass.from = row.first + 1;
            if let Some(session) = session {
                let cut = cut_for(context, &session, wanted.min(row.size), self.total_limit)?;
                let floor = floors::floor(context.db, &session)?;
                let goes_on = context.state.sessions.get(&session.id).is_some_and(|it| it.turn.is_running());
                let next = match next_floor(context.db, &session, cut)? {
                    Some(turn) if turn > floor => turn,
                    // These rows were left below the floor, since they were too new or the runtime ended.
                    _ if cut <= floor => floor,
                    _ if goes_on || session_size(context, &session.id)? > goal(self.total_limit) => cut,
                    _ => history::length(context.db, &session)?,
                };
                self.raise_floor(context, session, floor, next)?;
                return Ok(Some(pass));
            }
            if !stays {
                removal.add(row);
            }
        }
        removal.remove(context.db, &context.spared).map(|()| Some(pass))
    }

    fn use_of(&self, context: &Context, id: &str) -> Result<Use> {
        let root = root_session(context.db, id)?;
        let Some(held) = context.state.sessions.get(&root).filter(|it| it.agent.is_some()) else {
            return Ok(Use::Ended);
        };
        if !held.turn.is_running() || session_size(context, id)? > goal(self.total_limit) {
            return Ok(Use::Live);
        }
        let Some(session) = current(context.db, id)?.filter(|_| id == root) else { return Ok(Use::Running) };
        let turns = floors::last_marks(context.db, &session, Mark::Turn, END, 2)?;
        let has_ended_turn = match floors::floor(context.db, &session)? {
            // What precedes the first turn is no turn.
            0 => turns.len() > 1,
            floor => turns.first().is_some_and(|last| *last > floor),
        };
        Ok(if has_ended_turn { Use::Live } else { Use::Running })
    }
}

/// The session that this one is a subagent of, at any depth; or else itself.
fn root_session(db: &Connection, id: &str) -> Result<String> {
    let select = "WITH RECURSIVE line (id) AS (SELECT ?1 UNION SELECT parent FROM line JOIN sessions USING (id))
        SELECT id FROM line JOIN sessions USING (id) WHERE parent IS NULL";
    Ok(rows::column(db, select, [id])?.pop().unwrap_or_else(|| id.to_owned()))
}

fn total_size(context: &Context) -> Result<u64> {
    Ok(used_bytes(context.db)?.saturating_sub(context.unpacked.total) + context.checkpoint_bytes)
}

fn session_size(context: &Context, session: &str) -> Result<u64> {
    let size = rows::column::<u64>(context.db, "SELECT bytes FROM session_sizes WHERE session = ?", [session])?.pop();
    Ok(size.unwrap_or_default().saturating_sub(context.unpacked.sessions.get(session).copied().unwrap_or_default()))
}

fn current(db: &Connection, id: &str) -> Result<Option<SessionRef>> {
    Ok(rows::session(db, id)?.map(|it| SessionRef { id: id.to_owned(), epoch: it.epoch, engine: it.engine }))
}

/// Gives `each` the rows of a session that may be removed, oldest first, for as long as it wants more.
fn each_row(
    context: &Context,
    session: &SessionRef,
    epochs: &str,
    before: u64,
    mut each: impl FnMut(Candidate) -> bool,
) -> Result<()> {
    let mut oldest = context.db.prepare_cached(&format!(
        "SELECT {CANDIDATE} FROM session_runs runs {WITH_ROWS}
         WHERE runs.session = ? AND runs.epoch {epochs} ? AND runs.sequence < ? AND runs.first < ?
         ORDER BY runs.epoch, runs.sequence, runs.first"
    ))?;
    for row in oldest.query_map(params![session.id, session.epoch, before, context.packed], candidate)? {
        let row = row?;
        if !context.spared.has(&row) && !each(row) {
            break;
        }
    }
    Ok(())
}

/// The sequence up to which a history takes `wanted` bytes, or as far as one step looks. To cut a block is to compress it
/// again, so one that is small beside `limit` counts whole.
fn cut_for(context: &Context, session: &SessionRef, mut wanted: u64, limit: u64) -> Result<u64> {
    let mut last = None;
    let mut rows = 0;
    each_row(context, session, "=", END, |row| {
        rows += 1;
        let goes_on = row.size < wanted && rows < STEP_ROWS;
        if goes_on {
            wanted -= row.size;
        }
        last = Some((row, goes_on));
        goes_on
    })?;
    let Some((row, is_taken_whole)) = last else { return Ok(0) };
    let Some(unpacked) = row.unpacked.filter(|_| !is_taken_whole && row.size > limit / 6) else { return Ok(row.end) };
    // Each run of a block counts as its share of the block's size.
    let mut bytes = 0;
    let runs = rows::runs_at(context.db, row.first).unwrap_or_default().into_iter().map(|stored| stored.run);
    for run in runs.filter(|run| run.label.numbered) {
        bytes += run.body.len() as u64;
        if bytes * row.size / unpacked >= wanted {
            return Ok(run.sequence + run.count);
        }
    }
    Ok(row.end)
}

/// The start of the first turn that lies wholly beyond `cut`, or else that of the last turn.
fn next_floor(db: &Connection, session: &SessionRef, cut: u64) -> Result<Option<u64>> {
    match floors::next_turn(db, session, cut)? {
        None => Ok(floors::last_marks(db, session, Mark::Turn, END, 1)?.pop()),
        turn => Ok(turn),
    }
}

/// `cut`, or the sequence at which the last run of a history begins if that is less.
fn short_of_newest_run(db: &Connection, session: &SessionRef, cut: u64) -> Result<u64> {
    let newest = "SELECT first, sequence FROM session_runs WHERE session = ? AND epoch = ? AND numbered
        ORDER BY sequence DESC LIMIT 1";
    let mut newest = db.prepare_cached(newest)?;
    let newest = newest.query_row(params![session.id, session.epoch], |row| <(u64, u64)>::try_from(row)).optional()?;
    let Some((first, _)) = newest.filter(|(_, sequence)| *sequence < cut) else { return Ok(cut) };
    let runs = rows::runs_at(db, first).unwrap_or_default();
    Ok(runs.iter().rfind(|it| it.run.label.numbered).map_or(cut, |it| it.run.sequence.min(cut)))
}

/// Removes a step's worth of what lies below a session's floor, and tells whether there was any.
fn remove_below_floor(context: &Context, session: &SessionRef) -> Result<bool> {
    let floor = floors::floor(context.db, session)?;
    let mut removal = Removal::below(floor);
    each_row(context, session, "=", floor, |row| {
        removal.add(row);
        !removal.is_full()
    })?;
    let has_rows = !removal.is_empty();
    removal.remove(context.db, &context.spared).map(|()| has_rows)
}

/// Removes a step's worth of the oldest stderr if there is too much, and tells whether there was.
fn trim_stderr(context: &Context, limit: u64) -> Result<bool> {
    let total = "SELECT coalesce(sum(stderr_size), 0) FROM blocks WHERE stderr_size IS NOT NULL";
    let size: u64 = rows::column(context.db, total, [])?.pop().unwrap_or_default();
    if size <= limit {
        return Ok(false);
    }
    let mut removal = Removal::of(size - goal(limit));
    let oldest = format!(
        "SELECT {CANDIDATE} FROM blocks CROSS JOIN log USING (first) WHERE stderr_size IS NOT NULL ORDER BY blocks.first"
    );
    for row in context.db.prepare_cached(&oldest)?.query_map([], candidate)? {
        removal.add(row?);
        if removal.is_full() {
            break;
        }
    }
    let has_rows = !removal.is_empty();
    removal.remove(context.db, &context.spared).map(|()| has_rows)
}
