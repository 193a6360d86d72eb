//! Agents and clients at work while sockets are cut, readers stall and the runtime is killed. Afterwards, what the
//! clients saw is compared with the journal, and the journal with what the agents themselves recorded.
//!
//! `CHAOS_KILLS` sets the length of the run and `CHAOS_SEED` its choices. The system's timing is not seeded.

// Only a debug build can be told to die at a step.
#![cfg(all(target_os = "linux", debug_assertions))]

mod audit;
mod caller;
mod killer;
mod link;
mod round;
mod talker;
mod turn_audit;
mod user;

use std::time::Duration;

use round::{Plan, Promise, Talk, Tally};

/// A long run is many rounds, each in a new state directory, so that a failure has a short way to repeat it.
const KILLS_PER_ROUND: u64 = 50;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Plays a round that must break no promise. With an even seed, conversations are deleted too.
fn play_well(seed: u64, kills: u64) -> Tally {
    println!("CHAOS_SEED={seed} CHAOS_KILLS={kills}");
    let talk = if seed.is_multiple_of(2) { Talk::Deleting } else { Talk::Keeping };
    let (tally, broken) =
        round::play(Plan { seed, kills, talk, patience: testkit::DEADLINE, acknowledge_early: false });
    let list: String = broken.iter().take(20).map(|(promise, how)| format!("\n{promise:?}: {how}")).collect();
    assert!(broken.is_empty(), "with CHAOS_SEED={seed} CHAOS_KILLS={kills}:{list}");
    tally
}

#[test]
fn the_promises_hold_whatever_dies() {
    let (mut left, mut seed) = (setting("CHAOS_KILLS", 21), setting("CHAOS_SEED", 1));
    let mut total = Tally::new();
    while left > 0 {
        let kills = left.min(KILLS_PER_ROUND);
        play_well(seed, kills).into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
        (left, seed) = (left - kills, seed.wrapping_add(1));
    }
    total.iter().for_each(|(what, count)| println!("{count:>10} {what}"));
}

#[test]
fn acknowledging_before_the_commit_is_caught() {
    // A lost answer also makes a request hang. That is not the evidence wanted here, so it is not waited out.
    let patience = Duration::from_secs(2);
    let caught = (1..=10).find_map(|seed| {
        let (_, broken) = round::play(Plan { seed, kills: 14, talk: Talk::Silent, patience, acknowledge_early: true });
        broken.into_iter().find(|(promise, how)| *promise == Promise::Once && how.starts_with(audit::FROM_AGENT))
    });
    println!("{}", caught.expect("no frame was missed").1);
}

#[test]
fn deleting_conversations_breaks_no_promise() {
    play_well(2, 14);
}

#[test]
fn a_prompt_that_runs_twice_and_a_stray_agent_are_caught() {
    let patience = Duration::from_secs(2);
    let (_, broken) = round::play(Plan { seed: 1, kills: 1, talk: Talk::Careless, patience, acknowledge_early: false });
    for evidence in [turn_audit::RAN_TWICE, turn_audit::STRAY] {
        assert!(broken.iter().any(|(_, how)| how.contains(evidence)), "{evidence:?} is not in {broken:?}");
    }
}
