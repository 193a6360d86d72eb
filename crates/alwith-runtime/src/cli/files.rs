//! The words for changed files, and the turns that they belong to.

use std::io::{self, Write};

use alwith_api::{ConversationTurnsParams, FileChange, FileStatus, RuntimeClient, TurnInfo};
use anyhow::Result;

use super::{Exit, lookup, sanitize};

/// A summary names this many files.
const NAMED: usize = 5;

/// The turns that have run to their end, newest first.
pub async fn past_turns(client: &RuntimeClient, conversation_id: &str) -> Result<Vec<TurnInfo>> {
    let limit = Some(lookup::LARGEST_PAGE as u64);
    let mut params = ConversationTurnsParams { conversation_id: conversation_id.into(), limit, ..Default::default() };
    let mut turns = Vec::new();
    loop {
        let page = client.conversation_turns(params.clone()).await?;
        turns.extend(page.items.into_iter().filter(|turn| turn.started_at.is_some() && turn.state.has_ended()));
        params.cursor = page.cursor;
        if params.cursor.is_none() {
            return Ok(turns);
        }
    }
}

/// The id of the turn among `turns` that has `name` as its id, or as the start of that.
pub fn turn_named(turns: &[TurnInfo], name: &str) -> Result<String> {
    let found = Vec::from_iter(turns.iter().map(|turn| &turn.turn_id).filter(|id| id.starts_with(name)));
    let why = match found[..] {
        _ if found.iter().any(|id| *id == name) => return Ok(name.into()),
        [id] if !name.is_empty() => return Ok(id.clone()),
        [] | [_] => format!("no turn {name:?} has ended; `alwith-runtime diff --turns` lists them"),
        _ => format!("{} turns begin with {name:?}; give more of the id", found.len()),
    };
    Err(Exit::NotFound.because(why))
}

fn lines(file: &FileChange) -> String {
    file.added.zip(file.removed).map_or("binary".into(), |(added, removed)| format!("+{added} -{removed}"))
}

/// Prints a line for each file.
pub fn print_list(files: &[FileChange]) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout());
    for file in files {
        let letter = match file.status {
            FileStatus::Added => 'A',
            FileStatus::Deleted => 'D',
            _ => 'M',
        };
        writeln!(stdout, "{letter} {} ({})", sanitize::line(&file.path), lines(file))?;
    }
    stdout.flush()
}

pub fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// One line on what a turn has changed, or why that is not known. `None` if there is nothing to tell.
pub fn summary(turn: &TurnInfo) -> Option<String> {
    let files = turn.files.as_deref().unwrap_or_default();
    let all = files.len() + turn.more_files as usize;
    let named = Vec::from_iter(files.iter().take(NAMED).map(|file| format!("{} ({})", file.path, lines(file))));
    let rest = if all > NAMED { format!(" and {} more", all - NAMED) } else { String::new() };
    let changed = (all > 0).then(|| format!("Changed {}{rest}.", named.join(", ")));
    let sentences = Vec::from_iter(changed.into_iter().chain(turn.files_note.clone()));
    (!sentences.is_empty()).then(|| sanitize::line(&sentences.join(" ")))
}

/// What a rewind has taken back of a turn.
pub fn undone(turn: &TurnInfo) -> Option<&'static str> {
    match (turn.files_undone, turn.messages_undone) {
        (true, true) => Some("undone"),
        (true, false) => Some("files undone"),
        (false, true) => Some("messages undone"),
        (false, false) => None,
    }
}
