//! What many stored conversations cost: the runtime's memory, and a page of their list.

use std::thread::sleep;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{ROUNDS, SETTLE, millis};
use crate::agent::Load;
use crate::ours::Runtime;
use crate::peers::Relay::Ours;
use crate::process::{clock, memory};
use crate::report::Report;
use crate::socket::Socket;

const CONVERSATIONS: usize = 10_000;
const PER_AGENT: usize = 100;
const PAGE: usize = 50;
/// This many, the oldest, have the rare label.
const RARE: usize = 5;

/// Leaves labelled conversations that each had a turn. They share agents, since starting 10,000 would take minutes.
fn fill(client: &mut Socket) -> Result<()> {
    for first in (0..CONVERSATIONS).step_by(PER_AGENT) {
        client.call(
            "start",
            json!({"agentId": "old", "launch": {"engine": "bench", "args": Load::flood(0).arguments()}}),
        )?;
        let sessions = client.call_all("sessionNew", vec![json!({"agentId": "old", "cwd": "/"}); PER_AGENT])?;
        let opens = sessions.iter().zip(first..).map(|(session, number)| {
            let user = if number < RARE { "rare".into() } else { format!("user{}", number % 500) };
            let labels = json!({"team": format!("team{}", number % 2), "user": user});
            json!({"sessionId": session["sessionId"], "labels": labels, "checkpoints": false})
        });
        let conversations = client.call_all("conversationOpen", opens.collect())?;
        let turns = Vec::from_iter(conversations.iter().map(|conversation| {
            let id = &conversation["conversationId"];
            json!({"conversationId": id, "id": "first", "prompt": "Fix the failing test", "turnId": "first", "wait": true})
        }));
        client.call_all("conversationSend", turns.clone())?;
        for turn in client.call_all("conversationTurn", turns)? {
            ensure!(turn["state"] == "completed", "a turn ended as {turn}");
        }
        client.call("stop", json!({"agentId": "old"}))?;
    }
    Ok(())
}

/// The cursor that leads to the last page.
fn last_cursor(client: &mut Socket) -> Result<Value> {
    let mut cursor = Value::Null;
    for _ in 1..CONVERSATIONS / PAGE {
        cursor = client.call("conversations", json!({"cursor": cursor}))?["cursor"].take();
        ensure!(cursor.is_string(), "the list ends early");
    }
    Ok(cursor)
}

pub fn list(report: &mut Report) -> Result<()> {
    let mut runtime = Runtime::start(&[])?;
    fill(&mut runtime.connect(&[])?)?;
    sleep(SETTLE);
    report.add("Having made 10,000 conversations, MiB resident", Ours, memory(&runtime.pids()?, "Rss:")?);

    runtime.process.end(libc::SIGTERM);
    runtime.start_again()?;
    let mut client = runtime.connect(&[])?;
    let pages = [
        ("The first page of their list, ms", json!({}), PAGE),
        ("The last page, ms", json!({"cursor": last_cursor(&mut client)?}), PAGE),
        ("A page by a label that half of them have, ms", json!({"labels": {"team": "team0"}}), PAGE),
        ("A page by a label that the oldest 5 have, ms", json!({"labels": {"user": "rare"}}), RARE),
        ("A page by both labels, ms", json!({"labels": {"team": "team0", "user": "rare"}}), RARE.div_ceil(2)),
        ("A page by the state that all have, ms", json!({"state": "asleep"}), PAGE),
        ("A page by a state that none has, ms", json!({"state": "running"}), 0),
    ];
    for _ in 0..ROUNDS {
        for (name, params, expected) in &pages {
            let began = clock();
            let page = client.call("conversations", params.clone())?;
            report.add(name, Ours, millis(clock() - began));
            let found = page["items"].as_array().map_or(0, Vec::len);
            ensure!(found == *expected, "{params} gave {found} conversations, not {expected}");
        }
    }
    report.add("After a restart and reading the whole list, MiB resident", Ours, memory(&runtime.pids()?, "Rss:")?);
    Ok(())
}
