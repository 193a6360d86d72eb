//! `rewind`: goes back to before a turn, or undoes that.

use std::io::{self, Write};

use alwith_api::{Conversation, Reason, ResponseError, RewindResult, RuntimeClient, TurnInfo};
use anyhow::{Result, anyhow};

use super::connect::{Listen, Running};
use super::{Exit, exit, files, lookup, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// A conversation's id, key or session id, or the start of an id
    conversation: String,
    /// Undo this turn and all after it, by its id or the start of that [default: the last that is not undone]
    #[arg(long, value_name = "ID")]
    turn: Option<String>,
    /// Restore the files, and let the agent remember the turns
    #[arg(long, conflicts_with = "messages_only")]
    files_only: bool,
    /// Have the agent forget the turns, and leave the files
    #[arg(long)]
    messages_only: bool,
    /// Also restore files that something else has changed since
    #[arg(long, short)]
    force: bool,
    /// Take back the last rewind
    #[arg(long, conflicts_with_all = ["turn", "files_only", "messages_only"])]
    undo: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let conversation = lookup::open(&client, &args.conversation).await?;
    let result = if args.undo {
        conversation.undo_rewind().with(|params| params.force = Some(args.force)).await.map_err(explain)?
    } else {
        rewind(&client, &conversation, &args).await?
    };
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&result))?;
        return Ok(Exit::Done);
    }
    files::print_list(&result.files)?;
    let (turns, files) = (files::count(result.turn_ids.len(), "turn"), files::count(result.files.len(), "file"));
    if args.undo {
        writeln!(io::stderr(), "Brought back {turns}, and restored {files}.")?;
    } else {
        let undo = format!("alwith-runtime rewind {} --undo", conversation.id());
        writeln!(io::stderr(), "Undid {turns}, and restored {files}. `{undo}` takes that back.")?;
    }
    Ok(Exit::Done)
}

async fn rewind(client: &RuntimeClient, conversation: &Conversation, args: &Args) -> Result<RewindResult> {
    let (with_files, with_messages) = (!args.messages_only, !args.files_only);
    let turns = files::past_turns(client, conversation.id()).await?;
    let stands = |turn: &&TurnInfo| with_files && !turn.files_undone || with_messages && !turn.messages_undone;
    let turn_id = match (&args.turn, turns.iter().find(stands)) {
        (Some(name), _) => files::turn_named(&turns, name)?,
        (None, Some(last)) => last.turn_id.clone(),
        (None, None) => {
            return Err(Exit::NotFound.because(format!("conversation {} has no turn to undo", conversation.id())));
        }
    };
    let call = conversation.rewind(turn_id).with(|params| {
        params.files = Some(with_files);
        params.messages = Some(with_messages);
        params.force = Some(args.force);
    });
    call.await.map_err(|error| match error.reason() {
        Some(Reason::NoCheckpoint) => anyhow!("{error}\n--messages-only rewinds without the files."),
        _ => explain(error),
    })
}

fn explain(error: ResponseError) -> anyhow::Error {
    match error.reason() {
        Some(Reason::FilesChanged) => anyhow!("{error}\nNothing was changed. --force restores those files too."),
        Some(Reason::NoRewind) => Exit::NotFound.because(error),
        _ => exit::explain_owner(error),
    }
}
