//! The system's processes: which are below an agent, what they use, and how to end them.

use std::collections::{HashMap, HashSet};
use std::process::Command;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Everything that an agent starts inherits this variable, which names its keeper.
pub const TAG_VARIABLE: &str = "ALWITH_AGENT_TAG";

/// How hard to end a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Force {
    /// SIGTERM. Windows has no such request.
    Ask,
    /// SIGKILL.
    Kill,
}

/// A reading of the process table.
pub struct Table {
    system: System,
    children: HashMap<u32, Vec<u32>>,
}

impl Default for Table {
    fn default() -> Self {
        Self { system: system(), children: HashMap::new() }
    }
}

fn system() -> System {
    System::new().expect("only systems that we do not build for have no process table")
}

impl Table {
    /// Reads the table again, with parents and whatever `details` asks for.
    pub fn refresh(&mut self, details: ProcessRefreshKind) {
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
        self.children.clear();
        for (pid, process) in self.system.processes() {
            if let Some(parent) = process.parent() {
                self.children.entry(parent.as_u32()).or_default().push(pid.as_u32());
            }
        }
    }

    /// `roots` and their descendants.
    pub fn trees(&self, roots: impl IntoIterator<Item = u32>) -> HashSet<u32> {
        let mut found = HashSet::new();
        let mut next = Vec::from_iter(roots);
        while let Some(pid) = next.pop() {
            if found.insert(pid) {
                next.extend(self.children.get(&pid).into_iter().flatten());
            }
        }
        found
    }

    /// Percent of a core and resident bytes of the processes below `root`.
    pub fn usage_below(&self, root: u32) -> (f64, u64) {
        let below = self.trees([root]).into_iter().filter(|pid| *pid != root);
        let below = below.filter_map(|pid| self.system.process(Pid::from_u32(pid)));
        below.fold((0.0, 0), |(cpu, memory), process| (cpu + f64::from(process.cpu_usage()), memory + process.memory()))
    }
}

/// The live processes below `root`, or that carry `tag`, or below one that does; never the caller.
pub fn below(root: Option<u32>, tag: Option<&str>) -> Vec<u32> {
    let mut table = Table::default();
    table.refresh(ProcessRefreshKind::nothing().with_environ(tag.map_or(UpdateKind::Never, |_| UpdateKind::Always)));
    let mark = format!("{TAG_VARIABLE}={}", tag.unwrap_or_default());
    let all = table.system.processes();
    let tagged = all.values().filter(|process| process.environ().iter().any(|variable| *variable == *mark));
    let alive =
        |pid: &u32| all.get(&Pid::from_u32(*pid)).is_some_and(|process| process.status() != ProcessStatus::Zombie);
    let trees = table.trees(tagged.map(|process| process.pid().as_u32()).chain(root));
    trees.into_iter().filter(|pid| *pid != std::process::id()).filter(alive).collect()
}

/// Ends what is left of an agent whose keeper is gone.
pub fn sweep(tag: &str) {
    for _ in 0..50 {
        if !signal(&below(None, Some(tag)), Force::Kill) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// Signals each of `pids`, and tells whether there was any.
pub fn signal(pids: &[u32], force: Force) -> bool {
    #[cfg(unix)]
    for pid in pids.iter().filter_map(|pid| rustix::process::Pid::from_raw(*pid as i32)) {
        use rustix::process::Signal;
        let _ = rustix::process::kill_process(pid, if force == Force::Kill { Signal::KILL } else { Signal::TERM });
    }
    #[cfg(windows)]
    if force == Force::Kill {
        let mut system = system();
        let pids = Vec::from_iter(pids.iter().copied().map(Pid::from_u32));
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), true, ProcessRefreshKind::nothing());
        for process in system.processes().values() {
            let _ = process.kill();
        }
    }
    !pids.is_empty()
}

/// When the process `pid` started, if it is alive. A reused id has another start.
pub fn start_time(pid: u32) -> Option<u64> {
    let mut system = system();
    let pid = Pid::from_u32(pid);
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let process = system.process(pid).filter(|process| process.status() != ProcessStatus::Zombie)?;
    Some(process.start_time().saturating_sub(System::boot_time().unwrap_or_default()))
}

/// On Windows, gives a child no console window and keeps the terminal's Ctrl-C from it.
pub fn detach(command: &mut Command) -> &mut Command {
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x0000_0200;
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW);
    }
    command
}
