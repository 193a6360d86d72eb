//! `search`: finds conversations by their words.

use std::collections::BTreeMap;
use std::io::{self, Write};

use alwith_api::{ConversationInfo, ConversationsParams};
use anyhow::Result;

use super::connect::{Listen, Running};
use super::transcript::BOLD;
use super::{Exit, columns, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// The words that a conversation must all have, in any case
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// Only conversations with this label; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Show at most this many, the newest
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// Print an array of conversations as JSON, each with its `match`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let mut params = ConversationsParams {
        text: Some(args.words.join(" ")),
        labels: Some(BTreeMap::from_iter(args.label)),
        ..Default::default()
    };
    let mut found = Vec::new();
    loop {
        params.limit = Some(args.limit - found.len() as u64);
        let page = client.conversations(params.clone()).await?;
        found.extend(page.items);
        params.cursor = page.cursor;
        if params.cursor.is_none() || found.len() as u64 >= args.limit {
            break;
        }
    }
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&found))?;
    } else {
        found.iter().try_for_each(print)?;
    }
    if params.cursor.is_some() {
        writeln!(io::stderr(), "There are more than these {}; add a word, or raise --limit.", found.len())?;
    } else if found.is_empty() && !args.json {
        writeln!(io::stderr(), "No conversation has all these words.")?;
    }
    Ok(Exit::Done)
}

fn print(conversation: &ConversationInfo) -> io::Result<()> {
    let ConversationInfo { conversation_id, key, engine, title, matched, .. } = conversation;
    let turn = matched.as_ref().and_then(|it| it.turn_id.as_ref()).map(|id| format!("turn {id}"));
    let cells = [Some(engine), key.as_ref(), turn.as_ref(), Some(title)].into_iter().flatten();
    let about = sanitize::line(Vec::from_iter(cells.map(String::as_str)).join("  ").trim_end());
    let about = columns::cut(&about, columns::available().saturating_sub(conversation_id.len() + 2));
    let snippet = sanitize::line(matched.as_ref().map_or("", |it| &it.snippet));
    writeln!(anstream::stdout(), "{BOLD}{conversation_id}{BOLD:#}  {about}\n  {snippet}")
}
