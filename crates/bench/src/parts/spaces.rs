//! The server on one machine: what a space costs, and what the gateway does to a stream.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use anyhow::{Context, Result};

use super::streams::Outcome;
use super::{ROUNDS, SETTLE, millis};
use crate::agent::Load;
use crate::peers::Relay::{Ours, Websocketd};
use crate::peers::Turn;
use crate::process::{self, clock};
use crate::report::Report;
use crate::server::Server;
use crate::tally;

pub const FLOOD: Load = Load::flood(100_000);
pub const LONE: Load = Load::paced(200, 2);

/// Reads a turn in a new space.
pub fn through(server: &Server, load: Load) -> Result<Outcome> {
    let socket = server.connect(&format!("space-{}", fastrand::u64(..)))?;
    Outcome::of(&mut Turn::through(socket, load)?, Ours, load, 1)
}

pub fn costs(report: &mut Report) -> Result<()> {
    let rows =
        [(0, "Server with no space, MiB (anonymous)"), (10_000, "Server with 10,000 stopped spaces, MiB (anonymous)")];
    for (stopped, row) in rows {
        let server = Server::alone(stopped)?;
        // A new space has them all counted.
        server.connect("new")?;
        server.stop_spaces()?;
        std::thread::sleep(SETTLE);
        report.add(row, Ours, process::memory(&server.pids(), "Anonymous:")?);
    }

    let server = Server::alone(0)?;
    through(&server, Load::flood(1))?;
    for round in 0..ROUNDS * 2 {
        let token = server.token(&format!("woken-{round}"))?;
        for row in ["A new space's first answer, ms", "A stopped space's first answer, ms"] {
            let began = clock();
            server.connect_with(&token)?;
            report.add(row, Ours, millis(clock() - began));
            server.stop_spaces()?;
        }
    }

    let mut sockets = Vec::new();
    for number in 0..300 {
        sockets.push(server.connect(&format!("running-{number}"))?);
        // The runtime drops a client that never answers a ping.
        if number % 50 == 49 {
            sockets.iter_mut().try_for_each(|socket| socket.call("ping", serde_json::json!({})).map(drop))?;
        }
    }
    let all = [server.pids(), process::descendants(server.pids()[0])?].concat();
    report.add(
        "Each of 300 running spaces, with its share of the server, MiB (PSS)",
        Ours,
        process::memory(&all, "Pss:")? / 300.0,
    );
    Ok(())
}

pub fn streams(report: &mut Report) -> Result<()> {
    let server = Server::alone(0)?;
    for _ in 0..ROUNDS {
        let row = "Flood without a server, thousand frames/s";
        for relay in [Ours, Websocketd] {
            report.add(row, relay, Outcome::of(&mut relay.prompt(FLOOD, 1)?, relay, FLOOD, 1)?.thousands_per_second);
        }
        report.add("Flood through the gateway, thousand frames/s", Ours, through(&server, FLOOD)?.thousands_per_second);
        server.stop_spaces()?;
    }
    for _ in 0..ROUNDS {
        let mut note = |rows: [&'static str; 2], outcome: Outcome| {
            report.add(rows[0], Ours, outcome.delay(0.5));
            report.add(rows[1], Ours, outcome.delay(0.99));
        };
        note(
            ["Delay through the gateway, median, µs", "Delay through the gateway, 99th percentile, µs"],
            through(&server, LONE)?,
        );
        let stalled = Turn::through(server.connect("stalled")?, FLOOD)?;
        note(
            ["Beside a stalled reader, median, µs", "Beside a stalled reader, 99th percentile, µs"],
            through(&server, LONE)?,
        );
        drop(stalled);
        note(
            ["Beside another's floods, median, µs", "Beside another's floods, 99th percentile, µs"],
            beside_floods(&server)?,
        );
        server.stop_spaces()?;
    }
    Ok(())
}

fn beside_floods(server: &Server) -> Result<Outcome> {
    let mut socket = server.connect("flooding")?;
    let (prompt, is_over) = (socket.start("flooding", FLOOD)?, AtomicBool::new(false));
    std::thread::scope(|scope| {
        let floods = scope.spawn(|| -> Result<()> {
            while !is_over.load(SeqCst) {
                socket.ask("prompt", prompt.clone())?;
                tally::read(&mut socket, FLOOD, 1)?;
            }
            Ok(())
        });
        let outcome = through(server, LONE);
        is_over.store(true, SeqCst);
        floods.join().ok().context("the floods' reader panicked")?.and(outcome)
    })
}
