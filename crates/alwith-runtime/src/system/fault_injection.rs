//! Faults that the chaos test injects. Release builds hold none of this.

/// Kills the runtime if `ALWITH_RUNTIME_CRASH_AT=<step>:<n>` names this passing of `step`.
#[cfg(all(debug_assertions, unix))]
pub fn pass(step: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicI64, Ordering};

    static PLAN: LazyLock<Option<(String, AtomicI64)>> = LazyLock::new(|| {
        let plan = std::env::var("ALWITH_RUNTIME_CRASH_AT").ok()?;
        let (step, count) = plan.split_once(':')?;
        Some((step.to_owned(), AtomicI64::new(count.parse().ok()?)))
    });
    if PLAN.as_ref().is_some_and(|(planned, left)| planned == step && left.fetch_sub(1, Ordering::Relaxed) <= 1) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}

/// Does nothing in this build.
#[cfg(not(all(debug_assertions, unix)))]
pub fn pass(_step: &str) {}

/// Whether to break the order of commit and acknowledgement, to show that the chaos test notices.
pub fn acknowledges_early() -> bool {
    cfg!(debug_assertions) && std::env::var_os("ALWITH_RUNTIME_ACK_EARLY").is_some()
}

/// Whether history is compressed as soon as it is stored, for a runtime that will not live to do it later.
pub fn compresses_at_once() -> bool {
    cfg!(debug_assertions) && std::env::var_os("ALWITH_RUNTIME_COMPRESS_AT_ONCE").is_some()
}
