//! Judges a permission request on a thread of its own, so that no command and no disk can take the runtime with it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::panics;
use crate::core::state::Case;
use crate::rules::STACK_BYTES;

const PATIENCE: Duration = Duration::from_secs(10);

/// Waits for the index of the rule that matches. If judging fails, none does, and so a person is asked.
pub(super) fn judge(case: Case) -> Option<usize> {
    let (sender, receiver) = mpsc::channel();
    let work = move || panics::guard(|| sender.send(case.judge()).unwrap_or_default());
    let started = thread::Builder::new().name("rules".into()).stack_size(STACK_BYTES).spawn(work);
    started.ok().and_then(|_| receiver.recv_timeout(PATIENCE).ok()).unwrap_or_else(|| {
        tracing::warn!("the rules could not judge a permission request, so it is left to a person");
        None
    })
}
