//! Whether the runtime is in use, for `--exit-when-idle`.

use tokio::sync::watch;

use super::Hub;
use crate::core::state::Peer;

impl Hub {
    /// From now on, tells whether the runtime is in use.
    pub fn watch_usage(&mut self) -> watch::Receiver<bool> {
        self.usage.insert(watch::Sender::new(true)).subscribe()
    }

    pub(super) fn publish_usage(&self) {
        if let Some(usage) = &self.usage {
            let is_in_use = self.is_in_use();
            usage.send_if_modified(|was| std::mem::replace(was, is_in_use) != is_in_use);
        }
    }

    /// The cheapest questions come first, since this is asked after every commit.
    fn is_in_use(&self) -> bool {
        let state = &self.machines.core.state;
        !state.agents.is_empty()
            || !state.work.is_empty()
            || state.clients.count(Peer::Web) > 0
            || self.machines.has_work()
            || self.journal.has_undelivered_events()
    }
}
