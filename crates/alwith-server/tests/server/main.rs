//! The server with real sandboxes, NATS servers and network namespaces. `cargo xtask test server` runs these.

#![cfg(target_os = "linux")]

mod chaos;
mod cluster;
mod harness;
mod isolation;
mod lifetime;
mod nats;
mod network;
mod operator;
mod tokens;
mod worker;
