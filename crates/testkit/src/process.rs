//! Looks at processes, and signals them by id.

use std::fs;

pub use libc::{SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM};

/// Sends a signal; a process that is already gone is no error.
pub fn signal(pid: u32, signal: i32) {
    assert!(pid > 1, "{pid} is not a process that a test started");
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid as i32, signal) };
}

/// Ends it at once.
pub fn kill(pid: u32) {
    signal(pid, SIGKILL);
}

/// Makes every write of a live process fail that goes past this many bytes of a file; `None` lifts that.
#[cfg(target_os = "linux")]
pub fn limit_file_size(pid: u32, bytes: Option<u64>) {
    limit(pid, libc::RLIMIT_FSIZE, bytes);
}

/// Makes every allocation fail that takes a live process, or one that it starts from now on, past this many bytes.
#[cfg(target_os = "linux")]
pub fn limit_memory(pid: u32, bytes: u64) {
    limit(pid, libc::RLIMIT_DATA, Some(bytes));
}

#[cfg(target_os = "linux")]
fn limit(pid: u32, resource: libc::__rlimit_resource_t, bytes: Option<u64>) {
    let limit = libc::rlimit { rlim_cur: bytes.unwrap_or(libc::RLIM_INFINITY), rlim_max: libc::RLIM_INFINITY };
    // SAFETY: it reads `limit`, and is given no place to write to.
    let status = unsafe { libc::prlimit(pid as i32, resource, &limit, std::ptr::null_mut()) };
    assert_eq!(status, 0, "{}", std::io::Error::last_os_error());
}

fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(String::from)
}

/// Whether the process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    status(pid, "State").is_some_and(|state| state != "Z" && state != "X")
}

/// The parent of a live process. An agent's parent is its keeper.
pub fn parent(pid: u32) -> u32 {
    status(pid, "PPid").expect("the process is alive").parse().unwrap()
}

/// The most memory that a live process has had resident, in MiB.
pub fn peak_memory(pid: u32) -> u64 {
    status(pid, "VmHWM").expect("the process is alive").parse::<u64>().unwrap() / 1024
}

/// The live processes that inherited `variable`, given as `NAME=value`.
pub(crate) fn tagged(variable: &str) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes())
    })
    .collect()
}
