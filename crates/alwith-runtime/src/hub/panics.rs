//! A panic ends the runtime, and its successor adopts the agents. But a frame that causes one would come again, and end
//! every successor too. So while the core reads an agent's output, a panic costs only that agent.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use crate::logging;

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const, which clippy misses there"))]
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Makes every panic outside [`guard`] end the process, on whichever thread or task.
pub fn abort_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if logging::has_started() && std::env::var_os("RUST_BACKTRACE").is_none() {
            // A message that was put together may quote a frame.
            let cause = panic.payload().downcast_ref::<&str>();
            let at = panic.location().map(ToString::to_string);
            tracing::error!(at, cause, "panicked; please report this as a bug");
        } else {
            report(panic);
        }
        if !IS_GUARDED.get() {
            std::process::abort();
        }
    }));
}

/// Runs `work`, and tells whether it came to its end. If not, whatever it changed must be thrown away.
pub fn guard(work: impl FnOnce()) -> bool {
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(false);
    outcome.is_ok()
}
