//! The runtime's own source files, as far as they do no I/O, so that the runtime exports nothing for the targets.

#[path = "../../crates/alwith-runtime/src/config"]
pub mod config {
    pub mod limits;
}
#[path = "../../crates/alwith-runtime/src/core/mod.rs"]
pub mod core;
#[path = "../../crates/alwith-runtime/src/framing/mod.rs"]
pub mod framing;
#[path = "../../crates/alwith-runtime/src/keeper"]
pub mod keeper {
    pub mod protocol;
}
#[path = "../../crates/alwith-runtime/src/server/request.rs"]
pub mod request;
#[path = "../../crates/alwith-runtime/src/workspace/requests.rs"]
pub mod workspace;

const VERSION: &str = env!("CARGO_PKG_VERSION");
