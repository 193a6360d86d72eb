//! Finds modules and runs them, each as a client on its own stdio.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::ModuleInfo;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;

use crate::core::state::{Grant, Peer};
use crate::logging::EVERY;
use crate::server::Server;
use crate::system::processes::{self, TAG_VARIABLE};

const MANIFEST: &str = "alwith-module.json";

/// How long a module has to leave once its stdin is closed.
const AFTER_EOF: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
struct Manifest {
    name: String,
    version: String,
    entry: BTreeMap<String, PathBuf>,
    runtime: Option<String>,
    persistent: Option<bool>,
    capabilities: Option<Value>,
}

/// The running modules.
#[derive(Default)]
pub struct Modules {
    tasks: JoinSet<()>,
    tags: Vec<String>,
}

fn subdirectories(directory: &Path) -> Vec<PathBuf> {
    let mut found =
        Vec::from_iter(std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()));
    found.sort();
    found
}

impl Modules {
    /// Starts the modules in `directory`, or one scope below it. One that cannot be started is logged and skipped.
    pub async fn start(directory: &Path, server: &Arc<Server>) -> Self {
        if !directory.is_dir() {
            tracing::warn!("the modules directory {} does not exist", directory.display());
        } else if directory.join(MANIFEST).exists() {
            tracing::warn!("{} is a module itself; the modules directory is the one above it", directory.display());
        }
        let is_scope = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('@'));
        let homes = subdirectories(directory)
            .into_iter()
            .flat_map(|path| if is_scope(&path) { subdirectories(&path) } else { vec![path] });
        let mut modules = Self::default();
        let mut names = Vec::new();
        for home in homes.filter(|home| home.join(MANIFEST).exists()) {
            if let Err(error) = modules.start_one(&home, server, &mut names).await {
                tracing::warn!(target: EVERY, "skipping the module in {}: {error:#}", home.display());
            }
        }
        modules
    }

    async fn start_one(&mut self, home: &Path, server: &Arc<Server>, names: &mut Vec<String>) -> Result<()> {
        let text = std::fs::read_to_string(home.join(MANIFEST)).context(MANIFEST)?;
        let manifest: Manifest = serde_json::from_str(text.trim_start_matches('\u{feff}')).context(MANIFEST)?;
        ensure!(!manifest.name.is_empty(), "it has no name");
        ensure!(!names.contains(&manifest.name), "another module is named {}", manifest.name);
        if let Some(wanted) = &manifest.runtime {
            let suits = semver::VersionReq::parse(wanted).context("runtime")?.matches(&crate::VERSION.parse()?);
            ensure!(suits, "it needs runtime {wanted}, and this is {}", crate::VERSION);
        }
        let tag = format!("module-{}", uuid::Uuid::new_v4().simple());
        let mut child = spawn(home, &manifest, &tag)?;
        let (output, input) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let Manifest { name, version, persistent, capabilities, .. } = manifest;
        tracing::info!(target: EVERY, module = name, version, pid = child.id(), "module started");
        names.push(name.clone());
        self.tags.push(tag.clone());
        let capabilities = capabilities.unwrap_or(Value::Array(Vec::new()));
        let info = ModuleInfo {
            name: name.clone(),
            version,
            persistent: persistent.unwrap_or(false),
            capabilities,
            alive: true,
        };
        let admission = server.admit(format!("module:{name}"), Peer::Module, Grant::Full, Some(info)).await?;
        let server = server.clone();
        self.tasks.spawn(async move {
            let sweep = || {
                let tag = tag.clone();
                tokio::task::spawn_blocking(move || processes::sweep(&tag))
            };
            let mut serving = std::pin::pin!(server.serve_pipes(admission, Peer::Module, input, output));
            let status = tokio::select! {
                () = &mut serving => tokio::time::timeout(AFTER_EOF, child.wait()).await.ok().and_then(Result::ok),
                // What it left behind may hold its stdout open.
                status = child.wait() => (status.ok(), tokio::join!(serving, sweep())).0,
            };
            if let Some(status) = status.filter(|status| !status.success()) {
                tracing::warn!(target: EVERY, "module {name} ended: {status}");
            } else {
                tracing::info!(target: EVERY, module = name, "module ended");
            }
            let _ = sweep().await;
            let _ = child.kill().await;
        });
        Ok(())
    }

    /// Gives the modules a moment to leave, and ends what has not.
    pub async fn end(mut self) {
        let left = async { while self.tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(2 * AFTER_EOF, left).await.is_err() {
            for tag in &self.tags {
                processes::sweep(tag);
            }
        }
    }
}

fn spawn(home: &Path, manifest: &Manifest, tag: &str) -> Result<Child> {
    const TARGET: &str = env!("ALWITH_TARGET");
    let entry = manifest.entry.get(TARGET).or(manifest.entry.get("default"));
    let entry = home.join(entry.with_context(|| format!("it has no entry for {TARGET} and no default"))?);
    let mut command = Command::new(&entry);
    processes::detach(command.as_std_mut());
    command
        .current_dir(home)
        .env_clear()
        .envs(crate::config::environment::inherited(home, None))
        .env("ALWITH_MODULE_NAME", &manifest.name)
        .env(TAG_VARIABLE, tag);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot run {}", entry.display()))
}
