//! `alwith-server` gives each of many users a whole runtime, in a sandbox. docs/architecture.md is the map.
//!
//! This library is the inside of the binary, and promises nothing.

#![cfg(target_os = "linux")]

mod cli;
mod clock;
mod cluster;
mod gateway;
mod host;
mod link;
mod metrics;
mod sandbox;
mod serve;
mod store;
mod tokens;

use std::path::Path;
use std::process::ExitCode;

use sandbox::{init, program, supervisor};

const NAME: &str = "alwith-server";

/// Runs the program with this process's arguments. Under the runtime's name, it is the runtime.
#[doc(hidden)]
pub fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let invoked_as = arguments.next().unwrap_or_default();
    if Path::new(&invoked_as).ends_with(program::RUNTIME) {
        return alwith_runtime::main();
    }
    // These two run for each space, so they never pay for the memory of the parser.
    let ended = match arguments.next() {
        Some(command) if command == supervisor::COMMAND => supervisor::run(),
        Some(command) if command == init::COMMAND => init::run(),
        _ => cli::run(),
    };
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            alwith_runtime::embedding::logging::fatal(NAME, &error);
            ExitCode::FAILURE
        }
    }
}
