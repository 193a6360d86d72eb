//! The command line, run as a user runs it: through pipes, and at a terminal.
#![cfg(target_os = "linux")]

mod acp;
mod archives;
mod background;
mod choices;
mod conversations;
mod daemon;
mod demo;
mod docs;
mod doctor;
mod editing;
mod installing;
mod listing;
mod packages;
mod registry;
mod run;
mod search;
mod shell;
mod tasks;
mod workspaces;
