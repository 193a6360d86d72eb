//! Runs `git` in one of the user's checkouts, where their hooks and configuration apply, and so anything may hang.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alwith_api::ResponseError;

use super::{Folder, folders, git};
use crate::mutex::locked;
use crate::system::processes::{self, Force, TAG_VARIABLE};

/// An error has this many of the last bytes of each of git's outputs.
const MAX_COMPLAINT: usize = 4000;

/// A command that writes more than this is ended.
const MAX_OUTPUT: u64 = 256 << 20;

/// How long git has to remove its lock files when it is ended.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Checkout {
    /// Where its commands run.
    pub top: PathBuf,
    /// The index to use in place of the checkout's own.
    index: Option<PathBuf>,
    /// Finds the processes of its commands, also after a restart.
    tag: String,
    timeout: Duration,
}

/// Git's two letters for a file, of the index and of the disk, and its path from the top.
pub type Status = ([u8; 2], Vec<u8>);

/// What a command that has ended by itself has left.
pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Output {
    /// The end of what it said. Git gives some of its reasons on stdout.
    pub fn complaint(&self) -> String {
        let end = |all: &[u8]| String::from_utf8_lossy(&all[all.len().saturating_sub(MAX_COMPLAINT)..]).into_owned();
        match format!("{}{}", end(&self.stdout), end(&self.stderr)).trim() {
            "" => format!("it gave no reason ({})", self.status),
            said => said.to_owned(),
        }
    }

    fn line(&self) -> String {
        let text = String::from_utf8_lossy(&self.stdout);
        text.strip_suffix('\n').unwrap_or(&text).to_owned()
    }
}

impl Checkout {
    pub fn at(top: impl Into<PathBuf>, conversation: &str, timeout: Duration) -> Self {
        Self { top: top.into(), index: None, tag: format!("git-{conversation}"), timeout }
    }

    pub fn with_index(&self, index: PathBuf) -> Self {
        Self { index: Some(index), ..self.clone() }
    }

    /// The checkout that `folder` lies in, and the way from its top to there, which is empty or ends in `/`.
    pub fn around(folder: &Folder, timeout: Duration) -> Result<(Self, String), ResponseError> {
        folders::read(&folder.cwd)?;
        let here = Self::at(&folder.cwd, &folder.conversation, timeout);
        let top = here.attempt(&["rev-parse", "--show-toplevel"], b"")?;
        if !top.status.success() {
            return Err(git::failed(match folders::is_in_repository(Path::new(&folder.cwd)) {
                true => format!("git cannot work in {}: {}", folder.cwd, top.complaint()),
                false => format!("{} is not in a git repository; `git init` makes one", folder.cwd),
            }));
        }
        let prefix = here.line(&["rev-parse", "--show-prefix"])?;
        Ok((Self { top: Path::new(&top.line()).components().collect(), ..here }, prefix))
    }

    /// The output of a command that has to succeed.
    pub fn run(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, ResponseError> {
        Ok(self.succeed(args, input)?.stdout)
    }

    /// The same, for one that prints a line.
    pub fn line(&self, args: &[&str]) -> Result<String, ResponseError> {
        Ok(self.succeed(args, b"")?.line())
    }

    /// The line of a command that fails to say that there is none.
    pub fn line_if_any(&self, args: &[&str]) -> Result<Option<String>, ResponseError> {
        let output = self.attempt(args, b"")?;
        Ok(output.status.success().then(|| output.line()))
    }

    /// The id of the commit that `name` stands for.
    pub fn commit_of(&self, name: &str) -> Result<Option<String>, ResponseError> {
        let resolve = |name: &str| self.line_if_any(&["rev-parse", "--verify", "--quiet", "--end-of-options", name]);
        // In two steps, since a name such as `:/text` would take the suffix for a part of itself.
        let Some(object) = resolve(name)?.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())) else {
            return Ok(None);
        };
        resolve(&format!("{object}^{{commit}}"))
    }

    /// The directory that all checkouts of its repository share.
    pub fn common_dir(&self) -> Result<PathBuf, ResponseError> {
        let path = self.top.join(self.line(&["rev-parse", "--git-common-dir"])?);
        Ok(path.canonicalize().unwrap_or(path))
    }

    /// What differs between `HEAD`, the index and the files under `path`.
    pub fn status(&self, path: &str) -> Result<Vec<Status>, ResponseError> {
        let everything = ["--untracked-files=all", "--ignore-submodules=none", "--no-renames"];
        let listed = self.run(&[&["status", "--porcelain", "-z"][..], &everything, &["--", path]].concat(), b"")?;
        Ok(records(&listed).filter_map(|record| Some((*record.first_chunk()?, record.get(3..)?.to_vec()))).collect())
    }

    fn succeed(&self, args: &[&str], input: &[u8]) -> Result<Output, ResponseError> {
        match self.attempt(args, input)? {
            output if output.status.success() => Ok(output),
            output => Err(git::failed(format!("git {} failed: {}", args[0], output.complaint()))),
        }
    }

    /// Runs a command to its end. Its streams are files, since what a hook leaves running would hold a pipe open.
    pub fn attempt(&self, args: &[&str], input: &[u8]) -> Result<Output, ResponseError> {
        let (stdin, stdout, stderr) = (file_of(input), file_of(b""), file_of(b""));
        let (stdout, stderr) = (stdout.map_err(git::cannot_run)?, stderr.map_err(git::cannot_run)?);
        let mut command = self.command(args);
        command.stdin(stdin.map_err(git::cannot_run)?);
        command
            .stdout(stdout.try_clone().map_err(git::cannot_run)?)
            .stderr(stderr.try_clone().map_err(git::cannot_run)?);
        let mut child = command.spawn().map_err(git::unstarted)?;
        let is_flooding = || [&stdout, &stderr].iter().any(|it| it.metadata().is_ok_and(|it| it.len() > MAX_OUTPUT));
        let Some(status) = wait(&mut child, self.timeout, is_flooding) else {
            self.end_processes(Some(child.id()));
            let _ = child.kill();
            let _ = child.wait();
            let timeout = humantime::format_duration(self.timeout);
            return Err(git::failed(match is_flooding() {
                true => format!("git {} was ended, since it or a hook wrote without end", args[0]),
                false => format!(
                    "git {} was ended after {timeout} (--git-timeout); a hook, a filter or a signing program may hang",
                    args[0]
                ),
            }));
        };
        Ok(Output {
            status,
            stdout: content(stdout).map_err(git::cannot_run)?,
            stderr: content(stderr).map_err(git::cannot_run)?,
        })
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = git::command();
        match args[0] {
            // Hooks inherit the setting, and their own patterns have to work.
            "commit" | "worktree" => command.arg("--no-literal-pathspecs"),
            _ => command.arg("--no-optional-locks"),
        };
        command.args(args).current_dir(&self.top).env(TAG_VARIABLE, &self.tag);
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        // Without a terminal, a prompt for a passphrase fails at once.
        #[cfg(unix)]
        // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || Ok(rustix::process::setsid().map(drop)?));
        }
        processes::detach(&mut command);
        command
    }

    /// Ends the tree of `root`, and all that this conversation's commands have left running, in any runtime.
    pub fn end_processes(&self, root: Option<u32>) {
        let mut left = processes::below(root, Some(&self.tag));
        processes::signal(&left, Force::Ask);
        let began = Instant::now();
        while !left.is_empty() && began.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(20));
            left = processes::below(root, Some(&self.tag));
        }
        if processes::signal(&left, Force::Kill) {
            processes::sweep(&self.tag);
        }
    }
}

/// The parts of an output that was asked for with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Does `work` once no other thread does any under this `name`. Git's own locks fail instead of waiting.
pub fn one_at_a_time<T>(name: &Path, work: impl FnOnce() -> T) -> T {
    static LOCKS: Mutex<BTreeMap<PathBuf, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let mutex = {
        let mut locks = locked(&LOCKS);
        locks.retain(|_, mutex| Arc::strong_count(mutex) > 1);
        locks.entry(name.to_owned()).or_default().clone()
    };
    let _held = locked(&mutex);
    work()
}

fn wait(child: &mut Child, timeout: Duration, gives_up: impl Fn() -> bool) -> Option<ExitStatus> {
    let began = Instant::now();
    while began.elapsed() < timeout && !gives_up() {
        if let Some(status) = child.try_wait().ok()? {
            return Some(status);
        }
        std::thread::sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
    None
}

fn file_of(content: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

fn content(mut file: File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT).read_to_end(&mut content)?;
    Ok(content)
}
