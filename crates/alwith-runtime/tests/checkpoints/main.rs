//! The store of checkpoints as a client sees it: a real runtime, real git, and real files.
#![cfg(target_os = "linux")]

mod changes;
mod keeping;
mod obstacles;
mod project;
mod random_trees;
mod rewinds;
#[allow(dead_code, unused_imports)] // The tests of the lower levels use the rest.
#[path = "../wire/scene.rs"]
mod scene;
