//! The released runtime and TypeScript SDK, built from the repository's history for the tests of an upgrade.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::workspace::{self, npm};

/// The commit that was released last.
pub const COMMIT: &str = "0c97f3b";

const DIRECTORY: &str = "target/released";

/// Whether the checkout has that commit, which a shallow clone does not.
pub fn is_in_checkout(sh: &Shell) -> bool {
    cmd!(sh, "git cat-file -e {COMMIT}").quiet().ignore_stderr().run().is_ok()
}

/// Unpacks the commit in `target/released` and builds it there, unless that has been done.
pub fn build(sh: &Shell) -> Result<()> {
    let stamp = format!("{DIRECTORY}/.built");
    if sh.read_file(&stamp).is_ok_and(|built| built == COMMIT) {
        return Ok(());
    }
    sh.remove_path(DIRECTORY)?;
    let directory = sh.create_dir(DIRECTORY)?;
    let archive = directory.join("source.tar");
    cmd!(sh, "git archive --output {archive} {COMMIT}").run()?;
    cmd!(sh, "tar -xf {archive} -C {directory}").run()?;
    sh.remove_path(archive)?;

    // Dependencies are compiled once, in today's target directory; only the executable goes to the released one.
    let _shared = sh.push_env("CARGO_BUILD_BUILD_DIR", workspace::target(sh));
    // Cargo would take our own crates for today's, and overwrite them. A setting of their own keeps them apart.
    let apart =
        ["alwith-api", "alwith-runtime"].map(|name| format!("--config=profile.dev.package.{name}.codegen-units=16"));
    {
        let _dir = sh.push_dir(&directory);
        cmd!(sh, "cargo build --locked --workspace --bin alwith-runtime --target-dir target {apart...}").run()?;
    }
    // The SDK finds its dependencies in today's node_modules, further up.
    npm(sh)?.args(["exec", "--no", "--", "tsc", "--project"]).arg(directory.join("packages/api")).run()?;
    Ok(sh.write_file(stamp, COMMIT)?)
}
