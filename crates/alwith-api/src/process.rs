//! What a desktop application needs to launch the runtime: where it is, the user's real PATH, and no console window.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

/// Keeps a child of a GUI program from opening a console window.
pub trait HideConsoleExt {
    /// On Windows, sets the creation flags to `CREATE_NO_WINDOW`. Elsewhere it does nothing.
    fn hide_console(&mut self) -> &mut Self;
}

impl HideConsoleExt for Command {
    fn hide_console(&mut self) -> &mut Self {
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(self, 0x0800_0000);
        self
    }
}

#[cfg(feature = "client")]
impl HideConsoleExt for tokio::process::Command {
    fn hide_console(&mut self) -> &mut Self {
        self.as_std_mut().hide_console();
        self
    }
}

/// Keeps a runtime from inheriting the settings of another one: of this process's `ALWITH_RUNTIME_*` variables, it gets
/// only `ALWITH_RUNTIME_ENGINES`. What `command` sets itself stays. `RuntimeClient::spawn` does this for you.
///
/// A stdio runtime that opened a daemon's state directory would adopt its agents, and end them when it exits.
pub fn isolate_runtime(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let uppercase = name.to_string_lossy().to_ascii_uppercase();
        let is_of_another = uppercase.starts_with("ALWITH_RUNTIME_") && uppercase != "ALWITH_RUNTIME_ENGINES";
        if is_of_another && !command.get_envs().any(|(chosen, _)| chosen.eq_ignore_ascii_case(&name)) {
            command.env_remove(name);
        }
    }
}

/// Finds the program `name` beside the running executable, where bundlers put sidecars.
pub fn sidecar(name: &str) -> io::Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(format!("{name}{}", std::env::consts::EXE_SUFFIX));
    if path.is_file() {
        return Ok(path);
    }
    Err(io::Error::new(io::ErrorKind::NotFound, format!("cannot find the sidecar {name} at {}", path.display())))
}

/// Asks the user's login shell for its PATH, and blocks for at most 5 s.
///
/// A program started from a dock or a menu has a bare PATH, without the folders that agents are installed in.
/// Gives `None` if the shell does not answer, and on Windows, where PATH is whole already.
pub fn login_shell_path() -> Option<OsString> {
    const MARK: &str = "alwith-path-follows";
    if cfg!(windows) {
        return None;
    }
    let mut command = Command::new(std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into()));
    // Start-up files may print anything, and shells disagree on how to expand PATH.
    command.args(["-i", "-l", "-c", &format!("echo; echo {MARK}; /usr/bin/printenv PATH")]);
    // An interactive shell would take the terminal of this process, unless it is in a session of its own.
    #[cfg(unix)]
    // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        });
    }
    let mut shell = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let output = BufReader::new(shell.stdout.take()?.take(1 << 20));
    let (sender, receiver) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut lines = output.split(b'\n').map_while(Result::ok).skip_while(|line| line != MARK.as_bytes());
        sender.send(lines.nth(1))
    });
    let path = receiver.recv_timeout(Duration::from_secs(5));
    let _ = shell.kill();
    let _ = shell.wait();
    String::from_utf8(path.ok()??).ok().map(OsString::from)
}
