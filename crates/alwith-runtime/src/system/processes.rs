//! The system's processes: which are below an agent, what they use, and how to end them.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
#[cfg(windows)]
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

#[cfg(windows)]
use super::windows;

/// Everything that an agent starts inherits this variable, which names its keeper.
pub const TAG_VARIABLE: &str = "ALWITH_AGENT_TAG";

#[cfg(windows)]
const DETACHED: u32 = CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW;

/// How hard to end a process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Force {
    /// SIGTERM. On Windows only a runtime can be asked.
    Ask,
    /// SIGKILL.
    Kill,
}

/// A reading of the process table.
pub struct Table {
    system: System,
    children: HashMap<u32, Vec<u32>>,
    /// Whether orphans leave the tree that is looked for, as on macOS or without a keeper. The next two find them then.
    loses_orphans: bool,
    by_tag: HashMap<OsString, Vec<u32>>,
    by_session: HashMap<u32, Vec<u32>>,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            system: system(),
            children: HashMap::new(),
            loses_orphans: cfg!(all(unix, not(target_os = "linux"))),
            by_tag: HashMap::new(),
            by_session: HashMap::new(),
        }
    }
}

fn system() -> System {
    System::new().expect("only systems that we do not build for have no process table")
}

/// The [`TAG_VARIABLE`] of a process with its value, if its environment was read.
fn tag_of(process: &Process) -> Option<&OsStr> {
    let is_tag = |variable: &&OsString| {
        variable.as_encoded_bytes().strip_prefix(TAG_VARIABLE.as_bytes()).is_some_and(|rest| rest.starts_with(b"="))
    };
    process.environ().iter().find(is_tag).map(OsString::as_os_str)
}

/// The process that began the terminal session of this one. What Windows calls a session is something else.
pub fn session_of(process: &Process) -> Option<u32> {
    process.session_id().filter(|_| cfg!(unix)).map(Pid::as_u32)
}

impl Table {
    /// The processes as they are now, with their memory.
    pub fn with_memory() -> Self {
        let mut table = Self::default();
        table.refresh(ProcessRefreshKind::nothing().with_memory());
        table
    }

    /// Reads the table again, with parents and whatever `details` asks for.
    pub fn refresh(&mut self, mut details: ProcessRefreshKind) {
        if self.loses_orphans {
            details = details.with_environ(UpdateKind::OnlyIfNotSet);
        }
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
        self.children.clear();
        self.by_tag.clear();
        self.by_session.clear();
        for (pid, process) in self.system.processes() {
            if let Some(parent) = process.parent() {
                self.children.entry(parent.as_u32()).or_default().push(pid.as_u32());
            }
            if !self.loses_orphans {
                continue;
            }
            if let Some(tag) = tag_of(process) {
                self.by_tag.entry(tag.to_owned()).or_default().push(pid.as_u32());
            }
            if let Some(session) = session_of(process) {
                self.by_session.entry(session).or_default().push(pid.as_u32());
            }
        }
    }

    /// Reads the command lines of these processes.
    pub fn read_commands(&mut self, pids: &HashSet<u32>) {
        let pids = Vec::from_iter(pids.iter().copied().map(Pid::from_u32));
        let details = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::OnlyIfNotSet);
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&pids), false, details);
    }

    pub fn process(&self, pid: u32) -> Option<&Process> {
        self.system.process(Pid::from_u32(pid))
    }

    /// The agent of `keeper` and all that it started, orphans included.
    #[cfg(unix)]
    pub fn kept_by(&self, keeper: u32) -> HashSet<u32> {
        let mut found = self.family(Some(keeper), self.process(keeper).and_then(tag_of));
        found.remove(&keeper);
        found
    }

    /// The agent of `keeper` and all that it started, orphans included.
    #[cfg(windows)]
    pub fn kept_by(&self, keeper: u32) -> HashSet<u32> {
        windows::job::members(keeper).into_iter().flatten().collect()
    }

    /// `root`, the processes that have `tag` or are in the session that `root` began, and all their descendants. It takes
    /// both to find the orphans: macOS hides the environment of its own shells, and a daemon leaves the session.
    fn family(&self, root: Option<u32>, tag: Option<&OsStr>) -> HashSet<u32> {
        let tagged = tag.and_then(|tag| self.by_tag.get(tag));
        let in_session = root.and_then(|root| self.by_session.get(&root));
        let mut next = Vec::from_iter(tagged.into_iter().chain(in_session).flatten().copied().chain(root));
        let mut found = HashSet::new();
        while let Some(pid) = next.pop() {
            if found.insert(pid) {
                let children = self.children.get(&pid).into_iter().flatten();
                #[cfg(windows)]
                let children = children.filter(|child| windows::process::can_be_parent(pid, **child));
                next.extend(children);
            }
        }
        found
    }

    /// Percent of a core and resident bytes of the processes that `keeper` keeps.
    pub fn usage_below(&self, keeper: u32) -> (f64, u64) {
        let below = self.kept_by(keeper).into_iter().filter_map(|pid| self.process(pid));
        below.fold((0.0, 0), |(cpu, memory), process| (cpu + f64::from(process.cpu_usage()), memory + process.memory()))
    }
}

/// The live processes below `root`, and with a `tag` also their orphans and all else that carries it; never the caller.
pub fn below(root: Option<u32>, tag: Option<&str>) -> Vec<u32> {
    let mut table = Table { loses_orphans: tag.is_some(), ..Table::default() };
    table.refresh(ProcessRefreshKind::nothing());
    let variable = tag.map(|tag| OsString::from(format!("{TAG_VARIABLE}={tag}")));
    let is_alive = |pid: &u32| table.process(*pid).is_some_and(|process| process.status() != ProcessStatus::Zombie);
    let family = table.family(root, variable.as_deref());
    family.into_iter().filter(|pid| *pid != std::process::id()).filter(is_alive).collect()
}

/// Kills all that carries `tag`, and what is below it.
pub fn sweep(tag: &str) {
    sweep_from(None, tag);
}

/// The same with all of `root` too, which must be a child that has not been waited for: then its id is nobody else's.
pub fn sweep_from(root: Option<u32>, tag: &str) {
    for _ in 0..50 {
        if !signal(&below(root, Some(tag)), Force::Kill) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// Signals each of `pids`, and tells whether there was any.
#[cfg(unix)]
pub fn signal(pids: &[u32], force: Force) -> bool {
    use rustix::process::{Pid, Signal, kill_process};
    for pid in pids.iter().filter_map(|pid| Pid::from_raw(*pid as i32)) {
        let _ = kill_process(pid, if force == Force::Kill { Signal::KILL } else { Signal::TERM });
    }
    !pids.is_empty()
}

/// Kills or asks each of `pids`, and tells whether there was any to kill, or any that heard.
#[cfg(windows)]
pub fn signal(pids: &[u32], force: Force) -> bool {
    match force {
        Force::Ask => pids.iter().filter(|pid| windows::end_request::send(**pid).is_ok()).count() > 0,
        Force::Kill => {
            for pid in pids {
                let _ = windows::process::kill(*pid);
            }
            !pids.is_empty()
        }
    }
}

/// What to take from a process's start so that it stays the same. Linux counts from the boot, whose time moves when the
/// clock is set.
pub fn start_offset() -> u64 {
    if cfg!(target_os = "linux") { System::boot_time().unwrap_or_default() } else { 0 }
}

/// When the process `pid` started, if it is alive. A reused id has another start.
pub fn start_time(pid: u32) -> Option<u64> {
    let system = system_with(pid);
    let process = system.process(Pid::from_u32(pid)).filter(|process| process.status() != ProcessStatus::Zombie)?;
    Some(process.start_time().saturating_sub(start_offset()))
}

/// The name of the process `pid`, which Linux cuts to 15 bytes.
pub fn name(pid: u32) -> Option<String> {
    Some(system_with(pid).process(Pid::from_u32(pid))?.name().to_string_lossy().into_owned())
}

fn system_with(pid: u32) -> System {
    let mut system = system();
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[Pid::from_u32(pid)]), true, details);
    system
}

/// On Windows, gives a child no console window and keeps the terminal's Ctrl-C from it.
pub fn detach(command: &mut Command) -> &mut Command {
    #[cfg(windows)]
    command.creation_flags(DETACHED);
    command
}

/// Starts a [detached](detach) process that is to outlive this one's terminal. On Windows that can end a whole job, as SSH
/// does, so the process leaves our job where that allows it.
pub fn spawn_daemon(command: &mut Command) -> std::io::Result<Child> {
    #[cfg(windows)]
    if let Ok(child) = command.creation_flags(DETACHED | CREATE_BREAKAWAY_FROM_JOB).spawn() {
        return Ok(child);
    }
    detach(command).spawn()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::Stdio;

    use super::*;

    /// The stand-in for a keeper is no subreaper, so its orphans leave its tree as they do on macOS.
    #[test]
    fn orphans_that_leave_the_tree_are_found_by_tag_or_by_session() {
        let script = r#"
            (setsid sh -c 'echo $$; exec sleep 60' &)
            (env -i /bin/sh -c 'echo $$; exec sleep 60' &)
            (env -i setsid /bin/sh -c 'echo -$$; exec sleep 60' &)
            echo 0; read line"#;
        let mut command = Command::new("setsid");
        command.args(["sh", "-c", script]).env(TAG_VARIABLE, format!("test-{}", std::process::id()));
        let mut keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(keeper.stdout.take().unwrap()).lines().take(4);
        let said = Vec::from_iter(lines.map(|line| line.unwrap().parse::<i32>().unwrap()));
        let orphans = HashSet::from_iter(said.iter().filter(|pid| **pid > 0).map(|pid| pid.unsigned_abs()));

        let found = |loses_orphans| {
            let mut table = Table { loses_orphans, ..Table::default() };
            table.refresh(ProcessRefreshKind::nothing());
            table.kept_by(keeper.id())
        };
        let by_parents = found(false);
        // A process has no environment to read for a moment while it begins another program.
        let are_found = (0..100).any(|_| found(true) == orphans);
        signal(&Vec::from_iter(said.iter().map(|pid| pid.unsigned_abs()).filter(|pid| *pid > 0)), Force::Kill);
        drop(keeper.stdin.take());
        keeper.wait().unwrap();
        assert_eq!((by_parents.len(), orphans.len(), are_found), (0, 2, true));
    }
}
