//! Frames on their way from an agent to clients.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::{DELAY, FANOUT_RATE, FLOOD_CPU, FLOOD_RATE, ROUNDS, SETTLE, micros, millis};
use crate::agent::Load;
use crate::ours::Runtime;
use crate::peers::Relay::{self, Ours, Pipe, SandboxAgent, Websocketd};
use crate::peers::Turn;
use crate::report::{Report, quantile};
use crate::{process, tally};

/// How a turn went.
pub struct Outcome {
    pub time: Duration,
    cpu_per_frame: f64,
    /// What an average client got.
    pub thousands_per_second: f64,
    lost_percent: f64,
    delays: Vec<f64>,
}

impl Outcome {
    /// Reads the turn to its end. Only sandbox-agent may lose frames, and only in a flood, whose loss is reported.
    pub fn of(turn: &mut Turn, relay: Relay, load: Load, agents: usize) -> Result<Self> {
        let tallies = tally::read_all(&mut turn.feeds, load, agents)?;
        let cpu = process::cpu(&turn.pids) - turn.cpu_before;
        let time = tallies.iter().map(|tally| tally.ended_at).max().unwrap_or_default() - turn.began_at;
        let sent = (load.frames * agents) as f64;
        let got = tallies.iter().map(|tally| tally.frames).sum::<usize>() as f64 / tallies.len() as f64;
        let may_lose = relay == SandboxAgent && load.rate == 0 && load.frames > 1;
        ensure!(got == sent || may_lose, "{} delivered {got} frames of {sent}", relay.name());
        Ok(Self {
            time,
            cpu_per_frame: micros(cpu) / sent,
            thousands_per_second: got / millis(time),
            lost_percent: 100.0 * (1.0 - got / sent),
            delays: tallies.iter().flat_map(|tally| &tally.delays).copied().map(micros).collect(),
        })
    }

    pub fn delay(&self, share: f64) -> f64 {
        quantile(&self.delays, share).unwrap_or(f64::NAN)
    }
}

fn compare(relays: &[Relay], load: Load, clients: usize, mut note: impl FnMut(Relay, Outcome)) -> Result<()> {
    for &relay in relays.repeat(ROUNDS).iter() {
        note(relay, Outcome::of(&mut relay.prompt(load, clients)?, relay, load, 1)?);
    }
    Ok(())
}

pub fn flood(report: &mut Report) -> Result<()> {
    compare(&Relay::ALL, Load::flood(100_000), 1, |relay, outcome| {
        report.add(FLOOD_RATE, relay, outcome.thousands_per_second);
        if relay != Pipe {
            report.add(FLOOD_CPU, relay, outcome.cpu_per_frame);
        }
        report.add("Flood, frames lost, %", relay, outcome.lost_percent);
    })
}

pub fn fanout(report: &mut Report) -> Result<()> {
    compare(&[Ours, SandboxAgent], Load::flood(100_000), 8, |relay, outcome| {
        report.add(FANOUT_RATE, relay, outcome.thousands_per_second);
        report.add("Flood to 8 clients, frames lost, %", relay, outcome.lost_percent);
    })
}

pub fn steady(report: &mut Report) -> Result<()> {
    compare(&[Ours, Websocketd, SandboxAgent], Load::paced(10_000, 2), 1, |relay, outcome| {
        report.add("10,000 frames/s, CPU µs per frame", relay, outcome.cpu_per_frame);
        report.add("10,000 frames/s, median delay, µs", relay, outcome.delay(0.5));
    })
}

pub fn delay(report: &mut Report) -> Result<()> {
    compare(&Relay::ALL, Load::paced(200, 2), 1, |relay, outcome| {
        report.add(DELAY, relay, outcome.delay(0.5));
        report.add("99th percentile of that delay, µs", relay, outcome.delay(0.99));
    })
}

pub fn large(report: &mut Report) -> Result<()> {
    let load = Load { bytes: 30_000_000, ..Load::flood(1) };
    for relay in Relay::ALL.repeat(ROUNDS) {
        let mut turn = relay.prompt(load, 1)?;
        report.add("One 30 MB frame, ms", relay, millis(Outcome::of(&mut turn, relay, load, 1)?.time));
        if relay != Pipe {
            std::thread::sleep(SETTLE);
            report.add("2 s after that frame, MiB (PSS)", relay, process::memory(&turn.pids, "Pss:")?);
        }
    }
    Ok(())
}

pub fn crowd(report: &mut Report) -> Result<()> {
    let load = Load::paced(50, 10);
    let sizes = [
        (20, "20 agents at 50 frames/s to 8 clients, CPU µs per frame"),
        (200, "200 agents at 50 frames/s to 8 clients, CPU µs per frame"),
    ];
    for (agents, name) in sizes.repeat(3) {
        let mut turn = Turn::ours(Runtime::start(&[])?, load, agents, 8)?;
        report.add(name, Ours, Outcome::of(&mut turn, Ours, load, agents)?.cpu_per_frame);
    }
    Ok(())
}
