//! How long a search among many conversations takes.

use std::thread::sleep;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{COMPRESSION, ROUNDS, millis};
use crate::ours::Runtime;
use crate::peers::Relay::Ours;
use crate::process::clock;
use crate::report::Report;
use crate::socket::Socket;

const CONVERSATIONS: usize = 10_000;
const TURNS: usize = 3;
const PER_AGENT: usize = 100;
const PAGE: usize = 50;
/// This many, the oldest, have the rare words.
const RARE: usize = 5;

/// Made-up words and Chinese characters, of which a few are common and most are rare, as in a language.
fn prose(random: &mut fastrand::Rng, words: usize) -> String {
    let mut rank = |kinds: f64| kinds.powf(random.f64()) as u32;
    let latin = Vec::from_iter((0..words).map(|_| format!("w{:x}", rank(50_000.0)))).join(" ");
    let chinese = String::from_iter((0..words / 5).filter_map(|_| char::from_u32(0x7000 + rank(3000.0))));
    format!("{latin} {chinese}")
}

/// The conversations share agents, since starting 10,000 would take minutes.
fn fill(client: &mut Socket) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for first in (0..CONVERSATIONS).step_by(PER_AGENT) {
        client.call("start", json!({"agentId": "old", "launch": {"engine": "bench", "args": ["echo"]}}))?;
        let sessions = client.call_all("sessionNew", vec![json!({"agentId": "old", "cwd": "/"}); PER_AGENT])?;
        let opens = sessions.iter().map(|session| json!({"sessionId": session["sessionId"], "checkpoints": false}));
        let conversations = client.call_all("conversationOpen", opens.collect())?;
        for turn in 0..TURNS {
            let turns = Vec::from_iter(conversations.iter().zip(first..).map(|(conversation, number)| {
                let rare = if number < RARE && turn == 0 { "walrus 北极海象" } else { "" };
                let half = if number % 2 == 0 { "even" } else { "odd" };
                json!({
                    "conversationId": conversation["conversationId"],
                    "id": turn.to_string(),
                    "turnId": turn.to_string(),
                    "wait": true,
                    "prompt": format!("Fix the failing test {}", prose(&mut random, 20)),
                    "meta": {"answer": format!("{} {rare} {half} 数据库 passes", prose(&mut random, 150))},
                })
            }));
            client.call_all("conversationSend", turns.clone())?;
            for turn in client.call_all("conversationTurn", turns)? {
                ensure!(turn["state"] == "completed", "a turn ended as {turn}");
            }
        }
        client.call("stop", json!({"agentId": "old"}))?;
    }
    Ok(())
}

pub fn search(report: &mut Report) -> Result<()> {
    let mut runtime = Runtime::start(&[])?;
    let mut client = runtime.connect(&[])?;
    fill(&mut client)?;
    // The oldest are indexed last.
    let began = clock();
    let count = |client: &mut Socket, text: &str| -> Result<usize> {
        Ok(client.call("conversations", json!({"text": text}))?["items"].as_array().map_or(0, Vec::len))
    };
    while count(&mut client, "walrus")? < RARE {
        ensure!((clock() - began).as_secs() < 600, "the index does not catch up");
    }
    sleep(COMPRESSION);
    runtime.process.end(libc::SIGTERM);
    runtime.start_again()?;
    let mut client = runtime.connect(&[])?;
    // A search waits a few seconds for an index that is behind, and that is not what is measured here.
    loop {
        let asked = clock();
        count(&mut client, "absent")?;
        if (clock() - asked).as_secs() < 1 {
            break;
        }
        ensure!((clock() - began).as_secs() < 600, "the index does not catch up");
    }
    let searches = [
        ("Searching 10,000 conversations for a word that the oldest 5 have, ms", "walrus", RARE),
        ("For a word that all have, ms", "passes", PAGE),
        ("For two words, one in the prompts and one in half of the answers, ms", "failing even", PAGE),
        ("For a word that all have and one that the oldest 5 have, ms", "passes walrus", RARE),
        ("For two common words that none has both of, ms", "even odd", 0),
        ("For a Chinese word that all have, ms", "数据", PAGE),
        ("For a Chinese word that the oldest 5 have, ms", "极海象", RARE),
    ];
    for _ in 0..ROUNDS {
        for (name, text, expected) in searches {
            let began = clock();
            let found = count(&mut client, text)?;
            report.add(name, Ours, millis(clock() - began));
            ensure!(found == expected, "{text} gave {found} conversations, not {expected}");
        }
    }
    Ok(())
}
