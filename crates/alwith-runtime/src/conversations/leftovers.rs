//! Finding the processes that a cancelled turn has left running, and following them until they end.

use alwith_api::LeftProcess;

use super::driver::Driver;
use super::footprint::file_name;
use super::rows::Leftovers;
use super::sleep::read_scan;
use crate::core::Outcome;
use crate::core::state::Millis;
use crate::system::scan::ScannedProcess;

/// An agent has this long to end its commands itself. Each later look waits as long as all before it, up to a minute.
const FIRST_LOOK: Millis = 1000;
const LONGEST_PAUSE: Millis = 60_000;

/// Every change of a conversation repeats the list, so it is bounded.
const MAX_PROCESSES: usize = 16;

fn describe(process: &ScannedProcess) -> LeftProcess {
    // A program may put its whole command line in the place of its name.
    let path = process.command.first().and_then(|name| name.split_whitespace().next()).unwrap_or("?");
    LeftProcess { pid: process.pid, program: format!("{:.100}", file_name(path)) }
}

impl Driver<'_> {
    /// A turn has ended by a cancel. Without the agent's footprint, its own helpers could not be told from a command.
    pub fn watch_for_leftovers(&mut self) {
        let own = self.it.own_processes.as_ref().filter(|own| !own.footprint.is_empty());
        let Some(agent) = own.map(|own| own.agent) else { return };
        let found = self.it.leftovers.take().map(|former| former.found).unwrap_or_default();
        let since = self.now();
        self.it.leftovers = Some(Leftovers { agent, since, next_look: since + FIRST_LOOK, scan: None, found });
    }

    pub fn advance_leftovers(&mut self) {
        self.it.leftovers.take_if(|left| !self.core.state.agents.contains_key(&left.agent));
        let Some(left) = &mut self.it.leftovers else { return };
        if self.it.running.is_some() {
            // The commands of a running turn are no leftovers, so the look waits for its end.
            left.scan = None;
        } else if left.scan.is_none() && self.layer.clock.is_due(left.next_look) {
            let agent = left.agent;
            let request = self.ask_for_scan(agent);
            if let Some(left) = &mut self.it.leftovers {
                left.scan = Some(request);
            }
        }
    }

    pub fn leftovers_scanned(&mut self, outcome: Outcome) {
        let Some(left) = self.it.leftovers.take() else { return };
        let (Some(scan), Some(own)) = (read_scan(outcome), &self.it.own_processes) else { return };
        let Some(agent) = self.core.state.agents.get(&left.agent) else { return };
        let mut others = own.footprint.others(&scan, agent.pid, &self.mcp_servers().unwrap_or_default());
        let is_first_look = left.next_look == left.since + FIRST_LOOK;
        others.retain(|process| is_first_look || left.found.iter().any(|known| known.pid == process.pid));
        others.sort_by_key(|process| (process.started, process.pid));
        if !others.is_empty() {
            let found = others.into_iter().take(MAX_PROCESSES).map(describe).collect();
            let next_look = self.now() + self.now().saturating_sub(left.since).clamp(FIRST_LOOK, LONGEST_PAUSE);
            self.it.leftovers = Some(Leftovers { next_look, scan: None, found, ..left });
        }
    }
}
