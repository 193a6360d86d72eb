//! The Rust SDK of `alwith-runtime`, a daemon that hosts ACP agents and keeps their sessions.

#[cfg(feature = "client")]
mod agent;
#[cfg(feature = "client")]
mod client;
#[cfg(feature = "client")]
mod conversation;
pub mod process;
mod protocol;
pub mod session;

#[cfg(feature = "acp")]
pub use agent_client_protocol_schema as acp;
pub use protocol::*;
#[cfg(feature = "client")]
pub use {agent::*, client::*, conversation::*};
