//! The journal at work: its upkeep, a reader that falls behind, pages of history and a restart.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::streams::Outcome;
use super::{ROUNDS, millis};
use crate::agent::Load;
use crate::ours::{Runtime, SDK_EVENTS};
use crate::peers::Relay::{self, Ours};
use crate::peers::Turn;
use crate::process::{clock, memory};
use crate::report::Report;
use crate::socket::Socket;
use crate::tally;

/// Frames large enough, and a history small enough, that checkpoints and retention run throughout.
pub fn upkeep(report: &mut Report) -> Result<()> {
    let load = Load { bytes: 16 * 1024, is_noise: true, ..Load::paced(200, 5) };
    for relay in Relay::ALL.repeat(3) {
        let (probe, mut turn) = match relay {
            Ours => {
                let runtime = Runtime::start(&["--max-session-history", "4MiB"])?;
                (Some(runtime.connect(&[])?), Turn::ours(runtime, load, 1, 1)?)
            }
            peer => (None, peer.prompt(load, 1)?),
        };
        let outcome = Outcome::of(&mut turn, relay, load, 1)?;
        if let Some(mut probe) = probe {
            let session = probe.call("sessions", json!({}))?[0]["sessionId"].take();
            let oldest = probe.call("sessionEvents", json!({"sessionId": session, "limit": 1}))?;
            ensure!(oldest[0]["sequence"].as_u64() > Some(0), "retention has removed nothing");
        }
        report.add("With checkpoints and retention, 99th percentile of delay, ms", relay, outcome.delay(0.99) / 1e3);
        report.add("With checkpoints and retention, longest delay, ms", relay, outcome.delay(1.0) / 1e3);
    }
    Ok(())
}

pub fn stall(report: &mut Report) -> Result<()> {
    let load = Load::flood(1_000_000);
    for _ in 0..3 {
        let runtime = Runtime::start(&[])?;
        let (mut owner, mut stalled) = (runtime.connect(&[])?, runtime.connect(SDK_EVENTS)?);
        let prompt = owner.start("agent", load)?;
        let (pids, mut peak) = (runtime.pids()?, 0.0);
        let got = std::thread::scope(|scope| {
            let reader = scope.spawn(|| owner.call("prompt", prompt).and_then(|_| tally::read(&mut stalled, load, 1)));
            while !reader.is_finished() {
                peak = memory(&pids, "Pss:")?.max(peak);
                std::thread::sleep(Duration::from_millis(20));
            }
            reader.join().expect("the reader does not panic")
        })?;
        ensure!(got.frames == load.frames, "the stalled reader got {} frames", got.frames);
        report.add("A reader stalls through 1,000,000 frames and catches up, peak MiB (PSS)", Ours, peak);
    }
    Ok(())
}

fn fill(client: &mut Socket, id: &str, frames: usize) -> Result<Value> {
    let prompt = client.start(id, Load::flood(frames))?;
    client.call("prompt", prompt.clone())?;
    Ok(prompt["sessionId"].clone())
}

/// How long `pages` full pages take to arrive. They are checked once the clock has stopped.
fn read_pages(client: &mut Socket, session: &Value, after: usize, pages: usize) -> Result<f64> {
    const PAGE: usize = 2000;
    let (began, mut responses) = (clock(), Vec::new());
    for page in 0..pages {
        client.ask("sessionEvents", json!({"sessionId": session, "afterSequence": after + page * PAGE}))?;
        responses.push(client.response()?.to_vec());
    }
    let time = clock() - began;
    for response in responses {
        let entries = serde_json::from_slice::<Value>(&response)?["result"].as_array().map(Vec::len);
        ensure!(entries == Some(PAGE), "a page held {entries:?} entries");
    }
    Ok(millis(time))
}

pub fn pages(report: &mut Report) -> Result<()> {
    let runtime = Runtime::start(&[])?;
    let mut client = runtime.connect(&[])?;
    let (short, long) = (fill(&mut client, "short", 10_000)?, fill(&mut client, "long", 1_000_000)?);
    std::thread::sleep(super::COMPRESSION);
    for round in 0..ROUNDS {
        report.add("Reading a history of 10,000 frames, ms", Ours, read_pages(&mut client, &short, 0, 5)?);
        report.add("One page of it, ms", Ours, read_pages(&mut client, &short, round * 2000, 1)?);
        report.add("One page among 1,000,000 frames, ms", Ours, read_pages(&mut client, &long, round * 240_000, 1)?);
    }
    Ok(())
}

pub fn restart(report: &mut Report) -> Result<()> {
    const AGENTS: usize = 20;
    let mut runtime = Runtime::start(&[])?;
    let mut client = runtime.connect(&[])?;
    for id in 0..AGENTS {
        fill(&mut client, &id.to_string(), (1_usize << 30).div_ceil(AGENTS * 200))?;
    }
    for _ in 0..ROUNDS {
        runtime.process.end(libc::SIGKILL);
        let began = clock();
        runtime.start_again()?;
        let states = runtime.connect(SDK_EVENTS)?.call("runStates", Value::Null)?;
        report.add("Serving after kill -9, with 20 agents and 1 GiB of history, ms", Ours, millis(clock() - began));
        let agents = runtime.connect(&[])?.call("agents", Value::Null)?;
        for list in [states, agents] {
            ensure!(list.as_array().map(Vec::len) == Some(AGENTS), "not every agent was adopted");
        }
    }
    Ok(())
}
