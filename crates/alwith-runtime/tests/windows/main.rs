//! What the runtime does in a way of its own on Windows. `cargo xtask test windows` runs these under Wine.
#![cfg(windows)]

mod commands;
mod engines;
mod restarts;
mod rules;
mod scene;
mod trees;
