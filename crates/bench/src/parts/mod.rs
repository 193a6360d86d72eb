//! What is measured.

mod checkpoints;
mod cluster;
mod conversations;
mod footprint;
mod journal;
mod places;
mod search;
mod sessions;
mod spaces;
mod streams;

use std::time::Duration;

use anyhow::Result;

use crate::report::Report;

type Part = fn(&mut Report) -> Result<()>;

pub const ALL: [(&str, Part); 22] = [
    ("flood", streams::flood),
    ("fanout", streams::fanout),
    ("steady", streams::steady),
    ("delay", streams::delay),
    ("large", streams::large),
    ("crowd", streams::crowd),
    ("start", footprint::start),
    ("idle", footprint::idle),
    ("upkeep", journal::upkeep),
    ("stall", journal::stall),
    ("pages", journal::pages),
    ("restart", journal::restart),
    ("unread", sessions::unread),
    ("deletion", sessions::deletion),
    ("conversations", conversations::list),
    ("awake", places::crowd),
    ("search", search::search),
    ("checkpoints", checkpoints::checkpoints),
    ("spaces", spaces::costs),
    ("gateway", spaces::streams),
    ("cluster", cluster::streams),
    ("capacity", cluster::costs),
];

const FLOOD_RATE: &str = "Flood to 1 client, thousand frames/s";
const FLOOD_CPU: &str = "Flood, CPU µs per frame";
const FANOUT_RATE: &str = "Flood to 8 clients, thousand frames/s each";
const DELAY: &str = "Median delay at 200 frames/s, µs";
const START: &str = "Start to ready, ms";
const IDLE_MEMORY: &str = "Idle, MiB (PSS)";

/// The measures that are charted.
pub const HEADLINES: [&str; 6] = [FLOOD_RATE, FLOOD_CPU, FANOUT_RATE, DELAY, START, IDLE_MEMORY];

/// How often a measure is taken, with the relays in turn.
const ROUNDS: usize = 5;

/// Long enough for the runtime to let go of what it holds for readers that are a little behind.
const SETTLE: Duration = Duration::from_secs(2);

/// Long enough for the runtime to compress a few hundred MiB that it has just stored.
const COMPRESSION: Duration = Duration::from_secs(12);

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
