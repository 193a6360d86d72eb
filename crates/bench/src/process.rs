//! Starting a program apart from the user's environment, and reading what it costs.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

fn read_clock(id: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(id, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// A clock that all processes share.
pub fn clock() -> Duration {
    read_clock(libc::CLOCK_MONOTONIC)
}

/// The CPU time of all threads of these processes, past ones included.
pub fn cpu(pids: &[u32]) -> Duration {
    let of = |pid: &u32| {
        let mut id = 0;
        // SAFETY: the pointer is to a live `clockid_t`.
        assert_eq!(unsafe { libc::clock_getcpuclockid(*pid as i32, &mut id) }, 0, "process {pid} is gone");
        read_clock(id)
    };
    pids.iter().map(of).sum()
}

/// The sum over these processes of a line of `smaps_rollup`, such as `Pss:`, in MiB.
pub fn memory(pids: &[u32], name: &str) -> Result<f64> {
    let of = |pid: &u32| -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{pid}/smaps_rollup"))?;
        let line = text.lines().find_map(|line| line.strip_prefix(name)).context("no such line")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    };
    pids.iter().map(of).sum()
}

pub fn children(pid: u32) -> Result<Vec<u32>> {
    let mut children = Vec::new();
    for task in fs::read_dir(format!("/proc/{pid}/task"))? {
        let text = fs::read_to_string(task?.path().join("children")).unwrap_or_default();
        children.extend(text.split_whitespace().filter_map(|pid| pid.parse::<u32>().ok()));
    }
    Ok(children)
}

pub fn descendants(pid: u32) -> Result<Vec<u32>> {
    let children = children(pid)?;
    let below = children.iter().map(|child| descendants(*child)).collect::<Result<Vec<_>>>()?;
    Ok([children, below.concat()].concat())
}

/// A process in a group of its own, which ends with this value.
pub struct Process(pub Child);

impl Process {
    /// A command with a scratch home and nothing inherited.
    pub fn command(program: impl AsRef<Path>, home: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin").current_dir(home).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Starts a runtime or a server, and gives the port in its ready line.
    pub fn start_listening(command: &mut Command) -> Result<(Self, u16)> {
        let mut process = Self(command.stdout(Stdio::piped()).stderr(Stdio::inherit()).spawn()?);
        let mut ready = String::new();
        BufReader::new(process.0.stdout.take().context("no stdout")?).read_line(&mut ready)?;
        let port = serde_json::from_str::<Value>(&ready).ok().and_then(|ready| ready["port"].as_u64());
        Ok((process, port.context("it did not start")? as u16))
    }

    /// Signals the group and waits for the process.
    pub fn end(&mut self, signal: i32) {
        if let Ok(None) = self.0.try_wait() {
            // SAFETY: the group is that of a child which has not been reaped.
            unsafe { libc::kill(-(self.0.id() as i32), signal) };
            let _ = self.0.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(libc::SIGKILL);
    }
}
