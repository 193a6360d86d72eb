//! The runtime as a client sees it: real processes, raw frames, no SDK.
#![cfg(target_os = "linux")]

mod adoption;
mod announcements;
mod capped;
mod containment;
mod deaf_keepers;
mod engines;
mod environment;
mod erasure;
mod formats;
mod full_disk;
mod history;
mod limits;
mod listeners;
mod lost_journal;
mod lost_responses;
mod modules;
mod nesting;
mod offers;
mod owners;
mod pipe;
mod processes;
mod questions;
mod raw;
mod requests;
mod resume;
mod retention;
mod run_states;
mod scene;
mod secrets;
mod sessions;
mod slow_lines;
mod stopping;
mod store;
mod turns;
mod versions;
