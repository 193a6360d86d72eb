//! A scratch directory that takes its processes with it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{DEADLINE, Launcher, agent_binary, process};

/// Every process of a sandbox inherits this variable, which finds it again after its parent was killed.
const TAG: &str = "TESTKIT_SANDBOX";

/// A scratch directory. Declare it before whatever runs in it, so that it is dropped last.
pub struct Sandbox {
    directory: TempDir,
}

impl Sandbox {
    /// An empty one.
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        Self { directory: TempDir::with_prefix("testkit-").unwrap() }
    }

    /// The directory itself.
    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    /// A path inside it. A runtime's state is in `state`, and its stderr in `runtime.log`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    /// Writes a file, with the directories that lead to it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// What its runtimes have written to stderr.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("runtime.log")).unwrap_or_default()).into_owned()
    }

    /// An engine table with `v1` and `v2`: the scripted agent, keeping its conversations in `conversations`.
    pub fn engines(&self) -> Value {
        let store = self.path("conversations");
        let engine = |acp| json!({"command": agent_binary(), "args": ["--acp", acp, "--store", store]});
        json!({"v1": engine("1"), "v2": engine("2")})
    }

    /// The variables for a runtime that a test starts by other means: the engines, the state directory, and the
    /// tag by which its processes are ended.
    pub fn variables(&self) -> Vec<(String, String)> {
        vec![
            (TAG.into(), self.root().display().to_string()),
            ("ALWITH_RUNTIME_ENGINES".into(), self.engines().to_string()),
            ("ALWITH_RUNTIME_JOURNAL".into(), self.path("state").display().to_string()),
        ]
    }

    /// A command that runs here, with [`Self::variables`], a home of its own, and nothing inherited but `PATH`
    /// and what Windows needs.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables()).current_dir(self.root());
        command.env("PATH", env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.root()).env("TMPDIR", self.root());
        if cfg!(windows) {
            command.envs(["USERPROFILE", "LOCALAPPDATA", "TEMP"].map(|name| (name, self.root())));
            command.envs(["SystemRoot", "PATHEXT"].map(|name| (name, env::var_os(name).unwrap_or_default())));
        }
        command
    }

    /// Prepares a runtime. One started later finds the state of one started earlier.
    pub fn runtime(&self) -> Launcher {
        Launcher::new(self)
    }

    /// The live processes that descend from its commands.
    pub fn processes(&self) -> Vec<u32> {
        process::tagged(&format!("{TAG}={}", self.root().display()))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let deadline = Instant::now() + DEADLINE;
        loop {
            let left = self.processes();
            if left.is_empty() || Instant::now() > deadline {
                break;
            }
            left.into_iter().for_each(process::kill);
            thread::sleep(Duration::from_millis(5));
        }
        if thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("the runtime's last lines:\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
        }
    }
}
