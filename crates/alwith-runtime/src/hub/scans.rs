//! Scans agents' processes on another thread. A scan reads the whole machine, so all who ask meanwhile share the next.

use alwith_api::{Reason, ResponseError};
use tokio::sync::mpsc::Sender;

use super::Event;
use super::keepers::Keepers;
use crate::core::state::{AgentKey, WorkKey};
use crate::core::to_json;
use crate::system::scan::Scanner;

pub(super) struct Scans {
    hub: Sender<Event>,
    wanted: Vec<(WorkKey, AgentKey)>,
    is_under_way: bool,
}

impl Scans {
    pub fn new(hub: Sender<Event>) -> Self {
        Self { hub, wanted: Vec::new(), is_under_way: false }
    }

    pub fn add(&mut self, key: WorkKey, agent: AgentKey) {
        self.wanted.push((key, agent));
    }

    /// Begins the next scan if one is wanted. An agent whose keeper has yet to be reached waits for a later one.
    pub fn begin(&mut self, keepers: &Keepers) {
        if self.is_under_way {
            return;
        }
        let ready = self.wanted.extract_if(.., |(_, agent)| keepers.pid(*agent).is_some() || keepers.has_ended(*agent));
        let ready = Vec::from_iter(ready.map(|(key, agent)| (key, keepers.pid(agent))));
        if ready.is_empty() {
            return;
        }
        self.is_under_way = true;
        let hub = self.hub.clone();
        tokio::task::spawn_blocking(move || {
            let mut scanner = Scanner::read();
            let mut scan = |keeper: Option<u32>| Some(to_json(&scanner.as_mut()?.below(keeper?)));
            let failed = || ResponseError::refused(Reason::NoAgent, "the agent's processes cannot be listed");
            let outcomes = ready.into_iter().map(|(key, keeper)| (key, scan(keeper).ok_or_else(failed)));
            hub.blocking_send(Event::Scanned(outcomes.collect())).is_ok()
        });
    }

    pub fn ended(&mut self) {
        self.is_under_way = false;
    }
}
