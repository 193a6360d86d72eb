//! Conversations as a client sees them: real processes, raw frames, no SDK.
#![cfg(target_os = "linux")]

mod commits;
mod deleting;
mod events;
mod finding;
mod formats;
mod full_disk;
mod history;
mod hosting;
mod importing;
mod lasting;
mod logins;
mod logs;
mod metrics;
mod opening;
mod options;
mod owners;
mod places;
mod questions;
mod repository;
mod restarts;
mod rewinding;
mod rules;
#[allow(dead_code, unused_imports)] // The tests of the lower levels use the rest.
#[path = "../wire/scene.rs"]
mod scene;
mod search;
mod sleep;
mod stage;
mod stuck_agents;
mod switching;
mod turns;
mod waking;
mod watching;
mod webhooks;
mod worktrees;
