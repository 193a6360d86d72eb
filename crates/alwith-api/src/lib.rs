//! The Rust SDK of `alwith-runtime`, a daemon that hosts ACP agents and keeps their sessions.

pub mod protocol;

#[cfg(feature = "acp")]
pub use agent_client_protocol_schema as acp;
pub use protocol::*;
