//! Runs the `git` program.

use std::io::{ErrorKind, Write};
use std::process::{Command, Stdio};

use alwith_api::{Reason, ResponseError};

/// An error has this many characters of what git said.
const MAX_COMPLAINT: usize = 2000;

/// A `git` that takes no repository from the runtime's environment, reads no path as a pattern, and asks nobody.
pub fn command() -> Command {
    let mut git = Command::new("git");
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX"] {
        git.env_remove(name);
    }
    git.env("GIT_TERMINAL_PROMPT", "0").arg("--literal-pathspecs");
    git
}

/// Gives `git` its input, and waits for its output.
pub fn run(git: &mut Command, input: &[u8]) -> Result<Vec<u8>, ResponseError> {
    let mut child =
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(unstarted)?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let output = std::thread::scope(|scope| {
        // If git stops reading, its exit says why.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    });
    let output = output.map_err(unstarted)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(failed(format!("git failed ({}): {:.MAX_COMPLAINT$}", output.status, complaint.trim())))
}

pub fn unstarted(error: std::io::Error) -> ResponseError {
    match error.kind() {
        ErrorKind::NotFound => failed("git is not on the runtime's PATH; install it".into()),
        _ => cannot_run(error),
    }
}

pub fn cannot_run(error: std::io::Error) -> ResponseError {
    failed(format!("cannot run git: {error}"))
}

pub fn failed(message: String) -> ResponseError {
    ResponseError::refused(Reason::GitFailed, message)
}
