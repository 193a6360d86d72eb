//! `search`: finds conversations by their words.

use std::io::{self, Write};

use alwith_api::{ConversationInfo, ConversationsParams, RuntimeClient};
use anyhow::Result;

use super::connect::{Listen, Running};
use super::filter::{Filter, Subject};
use super::style::BOLD;
use super::{Exit, columns, lookup, sanitize};

#[derive(clap::Args)]
pub struct Args {
    /// The words that a conversation must all have, in any case
    #[arg(required = true, value_name = "WORD")]
    words: Vec<String>,
    /// Show at most this many, the newest
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// Print an array of conversations as JSON, each with its `match`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
    #[command(flatten)]
    filter: Filter,
}

pub async fn run(args: Args) -> Result<Exit> {
    let client = args.runtime.connect(Listen::Exits).await?;
    let limit = args.limit as usize;
    let mut found = find(&client, args.words.join(" "), &args.filter, limit.saturating_add(1)).await?;
    let has_more = found.len() > limit;
    found.truncate(limit);
    if args.json {
        writeln!(io::stdout(), "{}", sanitize::json(&found))?;
    } else {
        found.iter().try_for_each(print)?;
    }
    if has_more {
        writeln!(io::stderr(), "There are more than these {}; add a word, or raise --limit.", found.len())?;
    } else if found.is_empty() && !args.json {
        let within = if args.filter.is_empty() { "" } else { " that the filters pick" };
        writeln!(io::stderr(), "No conversation{within} has all these words.")?;
    }
    Ok(Exit::Done)
}

/// The newest matches that `filter` takes: at least `wanted`, if there are that many.
async fn find(client: &RuntimeClient, text: String, filter: &Filter, wanted: usize) -> Result<Vec<ConversationInfo>> {
    let mut params = ConversationsParams { text: Some(text), labels: Some(filter.labels()), ..Default::default() };
    let mut found = Vec::new();
    let mut page_size = wanted;
    loop {
        params.limit = Some(page_size.min(lookup::LARGEST_PAGE) as u64);
        let page = client.conversations(params.clone()).await?;
        found.extend(page.items.into_iter().filter(|info| filter.takes(&Subject::of(info))));
        params.cursor = page.cursor;
        if params.cursor.is_none() || found.len() >= wanted {
            return Ok(found);
        }
        // The runtime filters only by labels, and each page costs it a search.
        page_size = page_size.saturating_mul(4);
    }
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
