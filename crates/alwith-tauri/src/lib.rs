//! Runs `alwith-runtime` as the sidecar of a Tauri 2 application, for `TauriRuntimeClient` of `@alwith/api/tauri`.
//!
//! The runtime starts with the first connection and ends with the application. Each webview is an owner of its own,
//! and a reload is a new connection.
//!
//! ```no_run
//! # fn host<R: tauri::Runtime>(builder: tauri::Builder<R>) -> tauri::Builder<R> {
//! builder
//!     .plugin(alwith_tauri::init())
//!     .invoke_handler(tauri::generate_handler![alwith_tauri::runtime_start, alwith_tauri::runtime_send])
//! # }
//! ```

#![warn(missing_docs)]

mod commands;
mod outbox;
mod plugin;
mod relay;
mod router;
mod sidecar;

pub use commands::{Started, runtime_send, runtime_start};
pub use plugin::{command, init, init_with, shutdown};

/// The event whose payload is an array of the runtime's lines.
pub const LINES_EVENT: &str = "runtime:lines";
/// The event whose payload is a [`RuntimeExit`]. It follows the runtime's last line.
pub const EXIT_EVENT: &str = "runtime:exit";

/// How the runtime's process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct RuntimeExit {
    /// Its exit code.
    pub code: Option<i32>,
    /// The number of the signal that ended it.
    pub signal: Option<i32>,
}
