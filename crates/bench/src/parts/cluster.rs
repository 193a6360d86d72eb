//! A gateway, a NATS server and a host, all on this machine.

use std::time::Duration;

use anyhow::Result;

use super::spaces::{FLOOD, LONE, through};
use super::streams::Outcome;
use super::{ROUNDS, SETTLE, micros, millis};
use crate::agent::Load;
use crate::peers::Relay::{Ours, Websocketd};
use crate::peers::Turn;
use crate::process::{self, clock};
use crate::report::Report;
use crate::server::Server;

/// Of the gateway, the host and NATS, in MiB. Pages of the executable are left out, since spaces share them.
fn memory(server: &Server) -> Result<Vec<f64>> {
    server.pids().into_iter().map(|pid| process::memory(&[pid], "Anonymous:")).collect()
}

fn add_each(report: &mut Report, rows: [&'static str; 3], figures: impl IntoIterator<Item = f64>) {
    rows.into_iter().zip(figures).for_each(|(row, figure)| report.add(row, Ours, figure));
}

pub fn streams(report: &mut Report) -> Result<()> {
    let server = Server::cluster(0)?;
    for _ in 0..ROUNDS {
        let row = "Flood through gateway and NATS (websocketd: directly), thousand frames/s";
        report.add(row, Ours, through(&server, FLOOD)?.thousands_per_second);
        server.stop_spaces()?;
        report.add(
            row,
            Websocketd,
            Outcome::of(&mut Websocketd.prompt(FLOOD, 1)?, Websocketd, FLOOD, 1)?.thousands_per_second,
        );
        let (relayed, direct) = (through(&server, LONE)?, Outcome::of(&mut Ours.prompt(LONE, 1)?, Ours, LONE, 1)?);
        report.add(
            "What gateway and NATS add to a lone frame, median, µs",
            Ours,
            relayed.delay(0.5) - direct.delay(0.5),
        );
        let large = Load { bytes: 30_000_000, ..Load::flood(1) };
        report.add("One 30 MB frame through gateway and NATS, ms", Ours, millis(through(&server, large)?.time));
        server.stop_spaces()?;
    }

    // On fresh processes, whose memory no flood has raised yet.
    let server = Server::cluster(0)?;
    let (socket, load) = (server.connect("stalled")?, Load::flood(500_000));
    let before = memory(&server)?;
    let mut turn = Turn::through(socket, load)?;
    std::thread::sleep(Duration::from_secs(10));
    let rows = [
        "A reader stalls before 100 MB: the gateway grows by, MiB",
        "A reader stalls before 100 MB: the host grows by, MiB",
        "A reader stalls before 100 MB: NATS grows by, MiB",
    ];
    add_each(report, rows, memory(&server)?.iter().zip(before).map(|(now, before)| now - before));
    Outcome::of(&mut turn, Ours, load, 1).map(drop)
}

pub fn costs(report: &mut Report) -> Result<()> {
    let server = Server::cluster(10_000)?;
    report.add("A host registers 10,000 spaces, ms", Ours, millis(server.start));
    std::thread::sleep(SETTLE);
    let rows = ["With those, the gateway, MiB", "With those, the host, MiB", "With those, NATS, MiB"];
    add_each(report, rows, memory(&server)?);

    let server = Server::cluster(0)?;
    let (spaces, connections) = (100, 900);
    let tokens = (0..spaces).map(|number| server.token(&format!("space-{number}"))).collect::<Result<Vec<_>>>()?;
    let empty = memory(&server)?;
    let mut sockets = tokens.iter().map(|token| server.connect_with(token)).collect::<Result<Vec<_>>>()?;
    let running = memory(&server)?;
    let sandboxes = process::memory(&process::descendants(server.pids()[1])?, "Pss:")?;
    report.add(
        "A host's cost for a running space with a client, MiB",
        Ours,
        (running[1] - empty[1] + sandboxes) / spaces as f64,
    );
    for token in tokens.iter().cycle().take(connections - spaces) {
        let began = clock();
        sockets.push(server.connect_with(token)?);
        report.add("A connection to a running space, until its first answer, ms", Ours, millis(clock() - began));
    }
    let rows = [
        "A quiet connection, in the gateway, KiB",
        "A quiet connection, in the host, KiB",
        "A quiet connection, in NATS, KiB",
    ];
    let grown = memory(&server)?.into_iter().zip(running).map(|(now, before)| now - before);
    add_each(report, rows, grown.map(|grown| grown * 1024.0 / (connections - spaces) as f64));

    let cpu = || Vec::from_iter(server.pids().into_iter().map(|pid| micros(process::cpu(&[pid]))));
    let (before, quiet) = (cpu(), Duration::from_secs(9));
    std::thread::sleep(quiet);
    let rows = [
        "A quiet connection, the gateway's CPU, µs/s",
        "A quiet connection, the host's CPU, µs/s",
        "A quiet connection, NATS's CPU, µs/s",
    ];
    add_each(
        report,
        rows,
        cpu().iter().zip(before).map(|(now, before)| (now - before) / quiet.as_secs_f64() / connections as f64),
    );
    sockets.iter_mut().try_for_each(|socket| socket.call("ping", serde_json::json!({})).map(drop))?;
    drop(sockets);
    server.stop_spaces()?;

    let (load, agents) = (Load::paced(50, 5), 40);
    let sockets = tokens[..agents].iter().map(|token| server.connect_with(token)).collect::<Result<Vec<_>>>()?;
    let before = cpu();
    for mut turn in sockets.into_iter().map(|socket| Turn::through(socket, load)).collect::<Result<Vec<_>>>()? {
        Outcome::of(&mut turn, Ours, load, 1)?;
    }
    let rows = [
        "40 spaces at 50 frames/s, the gateway's CPU, µs per frame",
        "40 spaces at 50 frames/s, the host's CPU, µs per frame",
        "40 spaces at 50 frames/s, NATS's CPU, µs per frame",
    ];
    add_each(
        report,
        rows,
        cpu().iter().zip(before).map(|(now, before)| (now - before) / (agents * load.frames) as f64),
    );
    Ok(())
}
