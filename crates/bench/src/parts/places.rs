//! Many conversations that share a few agents' places.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::agent::Load;
use crate::ours::Runtime;
use crate::peers::Relay::Ours;
use crate::process::{clock, cpu, memory};
use crate::report::Report;
use crate::socket::Socket;

const PLACES: usize = 8;

/// The agent processes that are alive at one moment. All are found first and then checked, so that one which has left
/// is not counted beside the one that took its place.
fn count_agents(runtime: &Runtime) -> usize {
    let keepers = crate::process::children(runtime.process.0.id()).unwrap_or_default();
    let children = keepers.iter().filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).ok());
    let agents = Vec::from_iter(children.flat_map(|pids| Vec::from_iter(pids.split_whitespace().map(String::from))));
    agents.iter().filter(|pid| fs::exists(format!("/proc/{pid}")).unwrap_or(false)).count()
}

/// Sends each of `count` new conversations a turn at once, and checks that each got its one answer.
fn give_turns(client: &mut Socket, count: usize) -> Result<()> {
    let launch = json!({"engine": "bench", "cwd": "/", "args": Load::flood(1).arguments()});
    let conversations =
        client.call_all("conversationOpen", vec![json!({"launch": launch, "checkpoints": false}); count])?;
    let turns = Vec::from_iter(conversations.iter().map(|conversation| {
        json!({"conversationId": conversation["conversationId"], "id": "t", "prompt": "go", "turnId": "t", "wait": true})
    }));
    client.call_all("conversationSend", turns.clone())?;
    for turn in turns {
        let turn = client.call("conversationTurn", turn)?;
        let chunks = turn["text"].as_str().unwrap_or_default().matches('#').count();
        ensure!(turn["state"] == "completed" && chunks == 1, "a turn ended as {turn}");
    }
    Ok(())
}

pub fn crowd(report: &mut Report) -> Result<()> {
    let sizes = [
        (100, "100 conversations through 8 places, the runtime's CPU ms for each"),
        (1000, "1,000 conversations through 8 places, the runtime's CPU ms for each"),
    ];
    for (count, name) in sizes {
        let runtime = Runtime::start(&["--max-awake", &PLACES.to_string()])?;
        let mut client = runtime.connect(&[])?;
        let own = [runtime.process.0.id()];
        let (began, is_done) = (clock(), AtomicBool::new(false));
        let (given, most) = std::thread::scope(|scope| {
            let counter = scope.spawn(|| {
                let mut most = 0;
                while !is_done.load(Ordering::Relaxed) {
                    most = most.max(count_agents(&runtime));
                    std::thread::sleep(Duration::from_millis(1));
                }
                most
            });
            let given = give_turns(&mut client, count);
            is_done.store(true, Ordering::Relaxed);
            (given, counter.join().expect("counting does not panic"))
        });
        given?;
        ensure!(most == PLACES, "at most {most} agents were alive at once, with {PLACES} places");
        report.add(name, Ours, super::millis(cpu(&own)) / count as f64);
        if count == 1000 {
            report.add("All 1,000 have their answer after, s", Ours, (clock() - began).as_secs_f64());
            report.add("Most agent processes at once, counted every ms", Ours, most as f64);
            report.add("The runtime afterwards, MiB resident", Ours, memory(&own, "Rss:")?);
        }
    }
    Ok(())
}
