//! Looks at processes on Windows, and ends them by id.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

fn table(details: ProcessRefreshKind) -> System {
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    system
}

/// Ends it at once; a process that is already gone is no error.
pub fn kill(pid: u32) {
    if let Some(process) = table(ProcessRefreshKind::nothing()).process(Pid::from_u32(pid)) {
        let _ = process.kill();
    }
}

/// Whether the process exists.
pub fn is_alive(pid: u32) -> bool {
    table(ProcessRefreshKind::nothing()).process(Pid::from_u32(pid)).is_some()
}

/// The parent of a live process. An agent's parent is its keeper.
pub fn parent(pid: u32) -> u32 {
    let system = table(ProcessRefreshKind::nothing());
    system.process(Pid::from_u32(pid)).expect("the process is alive").parent().unwrap().as_u32()
}

/// The live processes that inherited `variable`, given as `NAME=value`.
pub(crate) fn tagged(variable: &str) -> Vec<u32> {
    let system = table(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    let tagged = system.processes().values().filter(|process| process.environ().iter().any(|entry| entry == variable));
    tagged.map(|process| process.pid().as_u32()).collect()
}
