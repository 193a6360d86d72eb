//! What it costs to start a relay, and to leave it running.

use std::time::Duration;

use anyhow::Result;

use super::{IDLE_MEMORY, ROUNDS, SETTLE, START, millis};
use crate::agent::Load;
use crate::ours::Runtime;
use crate::peers::Peer;
use crate::peers::Relay::{Ours, SandboxAgent, Websocketd};
use crate::process::{clock, cpu, memory};
use crate::report::Report;

/// Each start is on a journal that holds a flood and lasts until a first response. The idle memory is read after it.
pub fn start(report: &mut Report) -> Result<()> {
    let mut runtime = Runtime::start(&[])?;
    let mut client = runtime.connect(&[])?;
    let prompt = client.start("agent", Load::flood(100_000))?;
    client.call("prompt", prompt)?;
    drop(client);
    for _ in 0..ROUNDS {
        runtime.process.end(libc::SIGTERM);
        let began = clock();
        runtime.start_again()?;
        runtime.connect(&[])?;
        report.add(START, Ours, millis(clock() - began));
        let (websocketd, sandbox) =
            (Peer::start(Websocketd, Load::flood(0))?, Peer::start(SandboxAgent, Load::flood(0))?);
        report.add(START, Websocketd, millis(websocketd.start));
        report.add(START, SandboxAgent, millis(sandbox.start));
        std::thread::sleep(SETTLE);
        for (relay, process) in
            [(Ours, &runtime.process), (Websocketd, &websocketd.process), (SandboxAgent, &sandbox.process)]
        {
            report.add(IDLE_MEMORY, relay, memory(&[process.0.id()], "Pss:")?);
            report.add("Idle, MiB resident", relay, memory(&[process.0.id()], "Rss:")?);
        }
    }
    Ok(())
}

pub fn idle(report: &mut Report) -> Result<()> {
    const AGENTS: usize = 200;
    const WATCH: Duration = Duration::from_secs(6);
    let runtime = Runtime::start(&[])?;
    let mut client = runtime.connect(&[])?;
    let before = memory(&runtime.pids()?, "Pss:")?;
    for id in 0..AGENTS {
        let prompt = client.start(&id.to_string(), Load::flood(100))?;
        client.call("prompt", prompt)?;
    }
    std::thread::sleep(SETTLE);
    let pids = runtime.pids()?;
    report.add("For each of 200 idle agents, MiB (PSS)", Ours, (memory(&pids, "Pss:")? - before) / AGENTS as f64);
    for _ in 0..3 {
        let before = cpu(&pids);
        std::thread::sleep(WATCH);
        report.add("200 idle agents, % of a core", Ours, 100.0 * (cpu(&pids) - before).div_duration_f64(WATCH));
    }
    Ok(())
}
