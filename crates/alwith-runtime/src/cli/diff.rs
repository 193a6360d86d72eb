//! `diff`: what a conversation's turns have done to the files.

use std::io::{self, IsTerminal, Write};

use alwith_api::{Conversation, DiffKind, FileChange, FileDiff, TurnInfo};
use anstyle::Style;
use anyhow::Result;
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::connect::{Listen, Running};
use super::style::{BAD, BOLD, DIM, GOOD};
use super::transcript::timestamp;
use super::{Exit, files, lookup, sanitize};

/// How many patches are asked for ahead of the one that is printed.
const AHEAD: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// Only these files and folders, relative to the conversation's folder
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Only this turn, by its id or the start of that [default: all that are not undone]
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// List the files, with the lines that each has gained and lost
    #[arg(long)]
    stat: bool,
    /// List the turns, with their ids and what each has changed
    #[arg(long, conflicts_with_all = ["paths", "turn", "stat"])]
    turns: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    if args.turns {
        return print_turns(files::past_turns(&client, conversation.id()).await?, args.json);
    }
    let turn_id = match &args.turn {
        Some(name) => Some(files::turn_named(&files::past_turns(&client, conversation.id()).await?, name)?),
        None => None,
    };
    let mut changes = conversation.changes().with(|params| params.turn_id = turn_id.clone()).await?;
    if let Some(path) = args.paths.iter().find(|path| !changes.files.iter().any(|file| covers(path, file))) {
        return Err(Exit::NotFound.because(format!("{path:?} is not among the changes; --stat lists them")));
    }
    changes.files.retain(|file| args.paths.is_empty() || args.paths.iter().any(|path| covers(path, file)));
    let mut report = json!(changes);
    if args.stat && !args.json {
        files::print_list(&changes.files)?;
    } else if !args.stat {
        let mut diffs = patches(&conversation, &changes.files, &turn_id).enumerate();
        while let Some((at, diff)) = diffs.next().await {
            let diff = diff?;
            if args.json {
                report["files"][at]["kind"] = json!(diff.kind);
                report["files"][at]["patch"] = diff.patch.into();
            } else {
                print_patch(&diff)?;
            }
        }
    }
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&report))?;
    } else if let Some(note) = changes.note.as_deref().or(changes.files.is_empty().then_some("No file has changed.")) {
        writeln!(io::stderr(), "{}", sanitize::line(note))?;
    }
    Ok(Exit::Done)
}

/// Whether the user's `path` is this file, or a folder that it lies in.
fn covers(path: &str, file: &FileChange) -> bool {
    let path = std::path::Path::new(path);
    std::path::Path::new(&file.path).starts_with(path.strip_prefix(".").unwrap_or(path))
}

fn patches(
    conversation: &Conversation,
    files: &[FileChange],
    turn_id: &Option<String>,
) -> impl stream::Stream<Item = Result<FileDiff, alwith_api::ResponseError>> + Unpin {
    let ask = |file: &FileChange| conversation.diff(&file.path).with(|params| params.turn_id = turn_id.clone());
    stream::iter(files).map(move |file| ask(file).into_future()).buffered(AHEAD)
}

/// Prints it exactly, for `git apply`, unless it is a terminal that reads.
fn print_patch(diff: &FileDiff) -> io::Result<()> {
    let Some(patch) = &diff.patch else {
        let why = if diff.kind == DiffKind::Binary { "is binary" } else { "has changed too much" };
        return writeln!(io::stderr(), "{} {why}, so the patch leaves it out.", sanitize::line(&diff.path));
    };
    if !io::stdout().is_terminal() {
        return io::stdout().write_all(patch.as_bytes());
    }
    let mut stdout = anstream::stdout().lock();
    let mut is_header = true;
    for line in patch.lines() {
        is_header &= !line.starts_with("@@");
        let style = match line.chars().next() {
            _ if is_header => BOLD,
            Some('+') => GOOD,
            Some('-') => BAD,
            Some('@') => DIM,
            _ => Style::new(),
        };
        // Whoever reviews a change has to see an escape sequence that it adds.
        writeln!(stdout, "{style}{}{style:#}", sanitize::text(&line.replace(['\x1b', '\r'], "\u{fffd}")))?;
    }
    Ok(())
}

fn print_turns(mut turns: Vec<TurnInfo>, as_json: bool) -> Result<Exit> {
    turns.reverse();
    if as_json {
        writeln!(io::stdout(), "{}", sanitize::json(&turns))?;
        return Ok(Exit::Done);
    }
    for turn in &turns {
        let nothing = if turn.files.is_some() { "Changed nothing." } else { "It has no checkpoints." };
        let summary = files::summary(turn).unwrap_or_else(|| nothing.into());
        let undone = files::undone(turn).map(|mark| format!("({mark}) ")).unwrap_or_default();
        let time = timestamp(turn.started_at.unwrap_or(turn.created_at));
        writeln!(io::stdout(), "{}  {time}  {undone}{summary}", sanitize::line(&turn.turn_id))?;
    }
    Ok(Exit::Done)
}
