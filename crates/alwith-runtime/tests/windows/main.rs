//! What the runtime does in a way of its own on Windows. `cargo xtask test windows` runs these under Wine.
#![cfg(windows)]

mod commands;
mod engines;
mod restarts;
mod rules;
#[allow(dead_code, unused_imports)] // The tests for Linux use the rest.
#[path = "../wire/scene.rs"]
mod scene;
#[allow(dead_code)]
#[path = "../conversations/stage.rs"]
mod stage;
mod steps;
mod trees;
