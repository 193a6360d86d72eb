//! `cargo xtask test`: every check, in stages that can be run alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::ahead::Ahead;
use crate::workspace::{self, install, npm, skip};
use crate::{agents, released, windows};

type Stage = fn(&Shell) -> Result<()>;

const STAGES: [(&str, Stage); 10] = [
    ("rust", rust),
    ("cross", |_| crate::cross::run()),
    ("sdk", sdk),
    ("e2e", e2e),
    ("server", server),
    ("upgrade", upgrade),
    ("packages", packages),
    ("tauri", tauri),
    ("windows", windows::test),
    ("lint", lint),
];

pub fn run(wanted: &[String]) -> Result<()> {
    let names = STAGES.map(|(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no stage {unknown:?}; the stages are {}", names.join(", "));
    }
    let sh = workspace::shell()?;
    workspace::page(&sh)?;
    let chosen = Vec::from_iter(names.into_iter().filter(|name| wanted.is_empty() || wanted.iter().any(|w| w == name)));
    let ahead = |stages: &[&str]| {
        let wanted = Vec::from_iter(stages.iter().copied().filter(|stage| chosen.contains(stage)));
        chosen.contains(&"e2e").then(|| Ahead::start(&wanted))
    };
    let (_apart, mut others) = (ahead(&["tauri", "windows"]), None);
    let mut outcomes = Vec::new();
    for (name, stage) in STAGES.iter().filter(|(name, _)| chosen.contains(name)) {
        eprintln!("\n=== {name} ===");
        let started = Instant::now();
        match *name {
            // These hold the lock of the target directory, for which no earlier stage should wait.
            "e2e" if build_programs(&sh).is_ok() => others = ahead(&["upgrade", "packages", "lint"]),
            "server" => {}
            _ => drop(others.take()),
        }
        outcomes.push((name, stage(&sh), started.elapsed().as_secs()));
    }
    eprintln!();
    for (name, outcome, seconds) in &outcomes {
        let outcome = outcome.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        eprintln!("{name:<9} {seconds:>4} s  {outcome}");
    }
    workspace::repeat_skips();
    ensure!(outcomes.iter().all(|(_, outcome, _)| outcome.is_ok()), "not every check passed");
    Ok(())
}

fn lint(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo fmt --all --check").run()?;
    npm(sh)?.args(["exec", "--no", "--", "biome", "check", "--error-on-warnings"]).run()?;
    npm(sh)?.args(["run", "--silent", "typecheck", "-w", "apps/workbuddy"]).run()?;
    cmd!(sh, "cargo fmt --manifest-path fuzz/Cargo.toml -p alwith-fuzz --check").run()?;
    clippy(sh)
}

pub fn clippy(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    cmd!(sh, "cargo clippy --locked --workspace --test server -- -D warnings").run()?;
    // This crate has no tests. Those of the runtime's modules that it includes build only in the runtime.
    Ok(cmd!(sh, "cargo clippy --locked --manifest-path fuzz/Cargo.toml --lib --bins -- -D warnings").run()?)
}

fn rust(sh: &Shell) -> Result<()> {
    cmd!(sh, "cargo test --locked --workspace --no-fail-fast").run()?;
    if ["uv", "python3"].iter().all(|program| cmd!(sh, "{program} --version").quiet().ignore_stdout().run().is_ok()) {
        cmd!(sh, "cargo test --locked --workspace --test cli -- --ignored with_uv").run()?;
    } else {
        skip("the install of a Python agent", "it needs uv and python3")?;
    }
    Ok(cmd!(sh, "cargo test --locked -p alwith-api --no-default-features --features typescript --lib").run()?)
}

/// Builds what the TypeScript tests run. That is done once, since asking Cargo again could mean waiting for [`Ahead`].
fn build_programs(sh: &Shell) -> Result<()> {
    static IS_BUILT: AtomicBool = AtomicBool::new(false);
    if !IS_BUILT.load(Ordering::Relaxed) {
        cmd!(sh, "cargo build --locked --workspace --bins --examples").run()?;
        IS_BUILT.store(true, Ordering::Relaxed);
    }
    Ok(())
}

fn vitest(sh: &Shell, dir: &str, arguments: &[&str]) -> Result<()> {
    build_programs(sh)?;
    let _dir = sh.push_dir(dir);
    Ok(npm(sh)?.args(["exec", "--no", "--", "vitest", "run"]).args(arguments).run()?)
}

fn sdk(sh: &Shell) -> Result<()> {
    vitest(sh, "packages/api", &[])?;
    // The example's tests find the runtime on PATH, as a user's do.
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let directories = [workspace::target(sh).join("debug")].into_iter().chain(std::env::split_paths(&inherited));
    let _path = sh.push_env("PATH", std::env::join_paths(directories)?);
    Ok(cmd!(sh, "node --test examples/issue-bot/bot.test.mjs").run()?)
}

fn e2e(sh: &Shell) -> Result<()> {
    let _skipped = sh.push_env("ALWITH_TEST_SKIPPED_AGENTS", agents::install_all(sh)?.join(","));
    install(sh, "e2e/cli/acpx", "package.json", &["install", "--no-package-lock"])?;
    vitest(sh, "e2e", &["--exclude", "{packages,server,tauri,upgrade}/**"])
}

fn server(sh: &Shell) -> Result<()> {
    let needed = ["bwrap", "slirp4netns", "nats-server", "ip", "unshare", "openssl"];
    if let Some(missing) = needed.iter().find(|name| workspace::system_program(name).is_none()) {
        return skip("the tests of the server", &format!("they need Linux, and {missing} on PATH"));
    }
    agents::install_from_npm(sh)?;
    build_programs(sh)?;
    let with_agents = {
        let _dir = sh.push_dir("e2e");
        cmd!(sh, "sh server/isolated.sh npm exec --no -- vitest run server/").run()
    };
    // They mostly wait, for leases and elections.
    cmd!(sh, "cargo test --locked --workspace --test server -- --test-threads 5").run()?;
    Ok(with_agents?)
}

fn upgrade(sh: &Shell) -> Result<()> {
    if !released::is_in_checkout(sh) {
        let why =
            format!("the released commit {} is not in this checkout; run git fetch --unshallow", released::COMMIT);
        return skip("the upgrade from the released runtime", &why);
    }
    released::build(sh)?;
    vitest(sh, "e2e", &["upgrade/"])
}

/// A release build takes a quarter of an hour on two cores, which a run under a time limit may not have.
pub fn packs_debug_build() -> bool {
    std::env::var_os("ALWITH_TEST_PACK_DEBUG").is_some()
}

fn packages(sh: &Shell) -> Result<()> {
    if packs_debug_build() {
        eprintln!("ALWITH_TEST_PACK_DEBUG is set: no release build is made, and dist/ gets the debug build");
        crate::dist::run_with_debug_build()?;
    } else {
        crate::dist::run()?;
    }
    vitest(sh, "e2e", &["packages/"])
}

/// Has clippy compile a workspace's own crates. `cargo clippy` would go through all of Tauri's dependencies a second time.
const WITH_CLIPPY: [(&str, &str); 2] = [("RUSTC_WORKSPACE_WRAPPER", "clippy-driver"), ("CLIPPY_ARGS", "-Dwarnings")];

fn cargo_for_tauri<'a>(sh: &'a Shell, command: &str) -> Cmd<'a> {
    let place = ["--manifest-path", "crates/alwith-tauri/Cargo.toml", "--target-dir", "target/tauri"];
    cmd!(sh, "cargo {command} --locked --workspace {place...}").envs(WITH_CLIPPY)
}

pub fn build_tauri(sh: &Shell) -> Result<()> {
    Ok(cargo_for_tauri(sh, "build").arg("--all-targets").run()?)
}

fn tauri(sh: &Shell) -> Result<()> {
    if cmd!(sh, "pkg-config --exists webkit2gtk-4.1").quiet().run().is_err() {
        return skip("the Tauri crate and app", "they need libwebkit2gtk-4.1-dev");
    }
    cmd!(sh, "cargo fmt --manifest-path crates/alwith-tauri/Cargo.toml -p alwith-tauri -p workbuddy --check").run()?;
    build_tauri(sh)?;
    cargo_for_tauri(sh, "test").run()?;
    if which::which("dpkg-shlibdeps").is_err() {
        skip("the Debian package", "it needs dpkg-dev")?;
        return vitest(sh, "e2e", &["tauri/app"]);
    }
    // A release build of Tauri takes too long, so the package has the debug builds.
    build_programs(sh)?;
    let runtime = workspace::executable(sh, "debug", "alwith-runtime");
    crate::dist::deb::pack(sh, "target/tauri/debug/workbuddy".as_ref(), &runtime)?;
    vitest(sh, "e2e", &["tauri/"])
}
