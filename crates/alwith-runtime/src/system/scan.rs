//! Lists what runs below a keeper: each process, and the ports that they listen on.

use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus};

use super::ports::Listeners;
use super::processes::{Table, session_of, start_offset};

/// What one keeper kept at one moment.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Scan {
    pub processes: Vec<ScannedProcess>,
    pub ports: Vec<u16>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ScannedProcess {
    pub pid: u32,
    /// Tells it from a later process with the same id.
    pub started: u64,
    pub parent: Option<u32>,
    /// Whether it has left the agent's terminal session, as most agents have their shell commands do.
    pub is_detached: bool,
    /// It may hold secrets.
    pub command: Vec<String>,
}

/// One reading of the machine.
pub struct Scanner {
    table: Table,
    listeners: Listeners,
    start_offset: u64,
}

impl Scanner {
    pub fn read() -> Option<Self> {
        let listeners = Listeners::read()?;
        let mut table = Table::default();
        let start_offset = start_offset();
        table.refresh(ProcessRefreshKind::nothing());
        Some(Self { table, listeners, start_offset })
    }

    pub fn below(&mut self, keeper: u32) -> Scan {
        let pids = self.table.kept_by(keeper);
        self.table.read_commands(&pids);
        let processes = pids.iter().filter_map(|pid| self.table.process(*pid));
        let processes = processes.filter(|process| process.status() != ProcessStatus::Zombie);
        let processes = processes.map(|process| ScannedProcess {
            pid: process.pid().as_u32(),
            started: process.start_time().saturating_sub(self.start_offset),
            parent: process.parent().map(Pid::as_u32),
            is_detached: session_of(process).is_some_and(|session| session != keeper),
            command: process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        });
        Scan { processes: processes.collect(), ports: self.listeners.ports_of(&pids) }
    }
}
