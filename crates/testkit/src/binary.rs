//! Finds the executables that tests run. Cargo does not build the workspace's own for the tests of another package.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// The scripted agent, built first if it is missing or older than its sources.
pub fn agent_binary() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| find("testkit", "scripted-agent"));
    &PATH
}

/// The runtime, built first if it is missing or older than its sources.
pub fn runtime_binary() -> &'static Path {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| find("alwith-runtime", "alwith-runtime"));
    &PATH
}

fn find(package: &str, name: &str) -> PathBuf {
    if let Some(path) = env::var_os(format!("CARGO_BIN_EXE_{name}")) {
        return std::path::absolute(path).unwrap();
    }
    // A test runs as `<target>/<profile>/deps/<test>`.
    let test = env::current_exe().unwrap();
    let target = test.ancestors().nth(3).expect("a test lies in a target directory");
    let path = target.join("debug").join(name).with_extension(env::consts::EXE_EXTENSION);
    // Asking Cargo every time would make each test queue for the build lock.
    if is_fresh(&path) != Some(true) {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--package", package, "--bin", name, "--target-dir"]).arg(target);
        assert!(cargo.current_dir(env!("CARGO_MANIFEST_DIR")).status().unwrap().success(), "cannot build {name}");
    }
    path
}

/// Compares a binary with the sources that Cargo lists beside it.
fn is_fresh(binary: &Path) -> Option<bool> {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let built = modified(binary)?;
    let rule = fs::read_to_string(binary.with_extension("d")).ok()?;
    let mut sources = rule.split_once(": ")?.1.split_whitespace();
    Some(sources.all(|source| modified(source.as_ref()).is_some_and(|changed| changed <= built)))
}

/// The NATS server. Debian keeps it where a user's PATH does not look.
pub fn nats_binary() -> Option<PathBuf> {
    which::which("nats-server").or_else(|_| which::which("/usr/sbin/nats-server")).ok()
}
