//! Asks the operator's program for a space's own variables, such as a key for a model. They are never stored.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const TIMEOUT: Duration = Duration::from_secs(10);

pub fn find(program: &str) -> Result<PathBuf, &'static str> {
    which::which(program).map_err(|_| "there is no such program, or it is not executable")
}

/// The name goes to stdin, since any string is one: as an argument it could be taken for a flag.
pub async fn ask(program: &Path, space: &str) -> Result<BTreeMap<String, String>> {
    let mut command = Command::new(program);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
    let mut stdin = child.stdin.take().context("it has no stdin")?;
    let converse = async move {
        // A program that gives every space the same need not read it.
        let _ = stdin.write_all(space.as_bytes()).await;
        drop(stdin);
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIMEOUT, converse).await.context("it took more than 10 s")??;
    ensure!(output.status.success(), "it ended with {}", output.status);
    // The parser's error could quote a key.
    let variables: BTreeMap<String, String> =
        serde_json::from_slice(&output.stdout).ok().context("it did not print a JSON object of strings")?;
    let is_fit =
        |(name, value): (&String, &String)| !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    ensure!(variables.iter().all(is_fit), "a variable's name is empty or has = in it, or it holds a NUL character");
    Ok(variables)
}
