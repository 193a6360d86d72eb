//! The parts that `alwith-server`, which holds a runtime, uses for itself too. They promise nothing to anybody else.

pub use crate::cli::columns::print_table;
pub use crate::config::engines::Engines;
pub use crate::config::limits::Limits;
pub use crate::config::state_dir::RESTORED;
pub use crate::core::word;
pub use crate::mutex::locked;
pub use crate::system::processes::Table as ProcessTable;
pub use crate::webhook::Webhook;

pub mod engines {
    pub use crate::config::engines::VARIABLE;
}

pub mod http_client {
    pub use crate::http_client::{Client, Url};
}

pub mod install {
    pub use crate::install::Options;
}

pub mod limits {
    pub use crate::config::limits::{duration, size};
}

pub mod logging {
    pub use crate::logging::{EVERY, Options, count_left_out, fatal, keep_time, start};
}

pub mod sanitize {
    pub use crate::text::sanitize::{json, line, text};
}

pub mod web {
    pub use crate::web::*;
}

pub mod webhook {
    pub use crate::webhook::Options;
}

/// Makes an empty setting mean none.
///
/// # Safety
///
/// There must be no other thread.
pub unsafe fn unset_empty_settings() {
    for (name, value) in std::env::vars_os() {
        if value.is_empty() && name.to_string_lossy().starts_with("ALWITH_") {
            // SAFETY: the caller has promised it.
            unsafe { std::env::remove_var(name) };
        }
    }
}
