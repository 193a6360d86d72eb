//! Installs the real agents of the tests, and the Node and Python that some of them need.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::workspace::{install, skip};

/// Where `e2e/agents/engines.mjs` looks for what is not from npm.
const DIRECTORY: &str = "target/agents";

const NODE: &str = "nodejs=22.22.3";
const PYTHON: &str = "python=3.13.16";

/// Installs the agents that are npm packages.
pub fn install_from_npm(sh: &Shell) -> Result<()> {
    install(sh, "e2e/agents", "package.json", &["install", "--ignore-scripts", "--no-package-lock"])
}

/// Installs every agent that can run on this machine, and names the others.
pub fn install_all(sh: &Shell) -> Result<Vec<&'static str>> {
    install_from_npm(sh)?;
    let mut skipped = Vec::new();
    if !has_node_22(sh)? && from_conda_forge(sh, "node", NODE)?.is_none() {
        skip("the tests of Qwen Code", "they need Node 22 or later, or micromamba on PATH")?;
        skipped.push("qwen");
    }
    if !install_vibe(sh)? {
        skip("the tests of Mistral Vibe", "they need python3.13 with venv, or micromamba on PATH")?;
        skipped.push("vibe");
    }
    Ok(skipped)
}

fn has_node_22(sh: &Shell) -> Result<bool> {
    let major: u32 = cmd!(sh, "node --print parseInt(process.versions.node)").quiet().read()?.parse()?;
    Ok(major >= 22)
}

/// Gives false if there is no Python for it.
fn install_vibe(sh: &Shell) -> Result<bool> {
    let requirements = "e2e/agents/requirements.txt";
    let environment = sh.current_dir().join(DIRECTORY).join("vibe");
    let stamp = environment.join("installed");
    if sh.read_file(&stamp).ok() == Some(sh.read_file(requirements)?) {
        return Ok(true);
    }
    let python = if cmd!(sh, "python3.13 -c 'import ensurepip'").quiet().ignore_stderr().run().is_ok() {
        PathBuf::from("python3.13")
    } else if let Some(prefix) = from_conda_forge(sh, "python", PYTHON)? {
        prefix.join("bin/python")
    } else {
        return Ok(false);
    };
    cmd!(sh, "{python} -m venv --clear {environment}").run()?;
    cmd!(sh, "{environment}/bin/pip install --quiet --disable-pip-version-check -r {requirements}").run()?;
    sh.copy_file(requirements, stamp)?;
    Ok(true)
}

/// Installs `package` unless it is there, and says where it is. Gives nothing if that takes a missing micromamba.
fn from_conda_forge(sh: &Shell, name: &str, package: &str) -> Result<Option<PathBuf>> {
    let prefix = sh.current_dir().join(DIRECTORY).join(name);
    let stamp = prefix.join("installed");
    if sh.read_file(&stamp).ok().as_deref() != Some(package) {
        if which::which("micromamba").is_err() {
            return Ok(None);
        }
        sh.remove_path(&prefix)?;
        cmd!(sh, "micromamba create --yes --quiet -c conda-forge -p {prefix} {package}").run()?;
        sh.write_file(stamp, package)?;
    }
    Ok(Some(prefix))
}
