//! The runtime's own source files, as far as they do no I/O, so that the runtime exports nothing for the targets.

#[path = "../../crates/alwith-runtime/src/core/mod.rs"]
pub mod core;
#[path = "../../crates/alwith-runtime/src/entry.rs"]
pub mod entry;
#[path = "../../crates/alwith-runtime/src/frame.rs"]
pub mod frame;
#[path = "../../crates/alwith-runtime/src/keeper"]
pub mod keeper {
    pub mod protocol;
}
#[path = "../../crates/alwith-runtime/src/limits.rs"]
pub mod limits;
#[path = "../../crates/alwith-runtime/src/lines.rs"]
pub mod lines;
#[path = "../../crates/alwith-runtime/src/server/request.rs"]
pub mod request;

const VERSION: &str = env!("CARGO_PKG_VERSION");
