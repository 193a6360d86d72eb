//! The Rust SDK, against the real runtime and against peers that a test plays by hand.
#![cfg(target_os = "linux")]

mod agents;
mod conversations;
mod hand_port;
mod inherited;
mod ledger;
mod lines;
mod long_history;
mod module;
mod resume;
mod samples;
mod scene;
mod tokens;
mod turn_ends;
mod turns;
mod workspaces;
