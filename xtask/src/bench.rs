//! `cargo xtask bench`.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{released, workspace};

/// The parts that are measured in Node or a browser. `crates/bench` has the others.
const SCRIPTS: [(&str, &str); 7] = [
    ("sdk", "e2e/bench/sdk.mjs"),
    ("tools", "e2e/bench/tools.mjs"),
    ("history", "e2e/bench/history.mjs"),
    ("history", "e2e/bench/traffic.mjs"),
    ("wake", "e2e/bench/wake.mjs"),
    ("session", "packages/api/bench/session.mjs"),
    ("app", "e2e/bench/app.mjs"),
];

pub fn run(arguments: &[String]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it runs on Linux only");
    let sh = workspace::shell()?;
    workspace::page(&sh)?;
    workspace::install(
        &sh,
        "crates/bench/peers",
        "package.json",
        &["install", "--ignore-scripts", "--no-package-lock"],
    )?;
    crate::dist::build(&sh)?;
    cmd!(sh, "cargo build --release -p bench -p testkit").run()?;
    let built = |name| workspace::executable(&sh, "release", name);
    sh.set_var("ALWITH_TEST_RUNTIME", built("alwith-runtime"));
    sh.set_var("ALWITH_TEST_AGENT", built("scripted-agent"));
    sh.set_var("ALWITH_BENCH", built("bench"));

    let native: Vec<_> = arguments.iter().filter(|argument| SCRIPTS.iter().all(|(part, _)| part != argument)).collect();
    let all = arguments.is_empty() || matches!(arguments, [flag, _] if flag == "--chart");
    let wants = |part: &str| all || arguments.iter().any(|argument| argument == part);
    if wants("history") || wants("wake") {
        crate::agents::install_from_npm(&sh)?;
    }
    if wants("history") {
        prepare_released(&sh)?;
    }
    if all || !native.is_empty() {
        sh.cmd(built("bench")).args(native).run()?;
    }
    for (_, script) in SCRIPTS.iter().filter(|(part, _)| wants(part)) {
        cmd!(sh, "node {script}").run()?;
    }
    Ok(())
}

/// Builds the released runtime unless the environment names one.
fn prepare_released(sh: &Shell) -> Result<()> {
    const VARIABLE: &str = "ALWITH_RELEASED_RUNTIME";
    if sh.var_os(VARIABLE).is_none() {
        ensure!(released::is_in_checkout(sh), "the released commit is not in this checkout; run git fetch --unshallow");
        released::build(sh)?;
        sh.set_var(VARIABLE, sh.current_dir().join("target/released/target/debug/alwith-runtime"));
    }
    Ok(())
}
