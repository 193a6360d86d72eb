//! `cargo xtask bench`.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{released, workspace};

/// The parts that are measured in Node or a browser. `crates/bench` has the others.
const SCRIPTS: [(&str, &str); 6] = [
    ("sdk", "e2e/bench/sdk.mjs"),
    ("tools", "e2e/bench/tools.mjs"),
    ("history", "e2e/bench/history.mjs"),
    ("history", "e2e/bench/traffic.mjs"),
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
    // Alone, so that the runtime is built exactly as `cargo xtask dist` builds it.
    cmd!(sh, "cargo build --release -p alwith-runtime").run()?;
    cmd!(sh, "cargo build --release -p bench -p testkit").run()?;
    let built = |name| workspace::executable(&sh, "release", name);
    sh.set_var("ALWITH_TEST_RUNTIME", built("alwith-runtime"));
    sh.set_var("ALWITH_TEST_AGENT", built("scripted-agent"));
    sh.set_var("ALWITH_BENCH", built("bench"));

    let native: Vec<_> = arguments.iter().filter(|argument| SCRIPTS.iter().all(|(part, _)| part != argument)).collect();
    let all = arguments.is_empty() || matches!(arguments, [flag, _] if flag == "--chart");
    if all || arguments.iter().any(|argument| argument == "history") {
        prepare_real_traffic(&sh)?;
    }
    if all || !native.is_empty() {
        sh.cmd(built("bench")).args(native).run()?;
    }
    for (_, script) in SCRIPTS.iter().filter(|(part, _)| all || arguments.iter().any(|a| a == part)) {
        cmd!(sh, "node {script}").run()?;
    }
    Ok(())
}

/// Installs the real agents, and builds the released runtime unless the environment names one.
fn prepare_real_traffic(sh: &Shell) -> Result<()> {
    const VARIABLE: &str = "ALWITH_RELEASED_RUNTIME";
    workspace::install(sh, "e2e/agents", "package.json", &["install", "--ignore-scripts", "--no-package-lock"])?;
    if sh.var_os(VARIABLE).is_none() {
        ensure!(released::is_in_checkout(sh), "the released commit is not in this checkout; run git fetch --unshallow");
        released::build(sh)?;
        sh.set_var(VARIABLE, sh.current_dir().join("target/released/target/debug/alwith-runtime"));
    }
    Ok(())
}
