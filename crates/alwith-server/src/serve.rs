//! Puts the server's parts together, says `ready`, and serves until it is told to end. Spaces go on without it.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_runtime::embedding::{self, Limits, Webhook, install, logging, web, webhook};
use anyhow::{Context, Result, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::gateway::{Gateway, Spaces};
use crate::host::Host;
use crate::sandbox::program::Program;
use crate::store::Store;
use crate::tokens::Verifier;
use crate::{host, sandbox, tokens};

pub const DIR_VARIABLE: &str = "ALWITH_SERVER_DIR";
const METRICS_TOKEN_VARIABLE: &str = "ALWITH_SERVER_METRICS_TOKEN";

/// How to run the server.
#[derive(Debug, Args)]
pub struct Options {
    /// The directory that holds the spaces
    #[arg(long, env = DIR_VARIABLE, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Where to listen: ws://[host:port]
    #[arg(long, value_name = "URL", default_value = "ws://")]
    listen: String,
    /// Serve this built UI from the same port
    #[arg(long, value_name = "DIR")]
    ui: Option<PathBuf>,
    #[command(flatten)]
    tokens: tokens::Options,
    #[command(flatten)]
    sandbox: sandbox::Options,
    #[command(flatten)]
    host: host::Options,
    #[command(flatten)]
    install: install::Options,
    #[command(flatten)]
    log: logging::Options,
    #[command(flatten)]
    webhook: webhook::Options,
    #[command(flatten)]
    limits: Limits,
}

/// Runs the server. `given` is what `options` were made of.
pub async fn run(options: Options, given: &ArgMatches) -> Result<()> {
    logging::start(&options.log, false);
    tokio::spawn(logging::keep_time());
    raise_open_file_limit();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    if let Some(ui) = options.ui.as_ref().filter(|ui| !ui.is_dir()) {
        bail!("cannot serve the UI in {}: there is no such directory; build it first", ui.display());
    }
    let store = Arc::new(Store::create(options.dir.as_deref().context("--dir must name a directory for the spaces")?)?);
    if let Some(ui) = &options.ui {
        ensure!(!store.root.starts_with(ui.canonicalize()?), "--ui would serve the server's directory to anybody");
    }
    let _held = hold(&store.root)?;
    let verifier = Verifier::new(&options.tokens, Some(&store)).await?;
    let metrics_token = std::env::var(METRICS_TOKEN_VARIABLE).or_else(|_| store.kept_secret("metrics-token"))?;
    let listener = listen(&options.listen, Some(&store)).await?;
    let ui = options.ui.clone();
    let host = Arc::new(make_host(options, given, store.clone())?);

    let address = web::reachable(listener.local_addr()?);
    let (version, pid) = (env!("CARGO_PKG_VERSION"), std::process::id());
    tracing::info!(version, pid, listen = format!("ws://{address}"), dir = %store.root.display(), "server started");
    for killed in host.adopt().await? {
        let host = host.clone();
        tokio::spawn(async move { host.wake(&killed.name).await });
    }
    tokio::task::spawn_blocking(move || store.clear_scratch().map_err(crate::link::Refusal::storage));
    let spaces = Spaces::Here(host.clone());
    tokio::spawn(Gateway { verifier, spaces, host: Some(host), metrics_token: Some(metrics_token), ui }.serve(listener));
    web::say_ready(address);

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    logging::count_left_out();
    tracing::info!("server ended");
    Ok(())
}

fn make_host(options: Options, given: &ArgMatches, store: Arc<Store>) -> Result<Host> {
    options.install.check()?;
    let program = Program::install(&store)?;
    let mut plan = options.sandbox.plan(&store, &program)?;
    let webhook = Webhook::new(&options.webhook, &options.limits)?;
    plan.inside.flags.extend(given_limits(given));
    if let Some(webhook) = &webhook {
        plan.inside.flags.extend(["--webhook-outbox".into(), format!("--max-webhook-backlog={}", webhook.max_backlog)]);
    }
    plan.inside.environment.extend(options.install.variables().into_iter().map(|(name, value)| (name.into(), value)));
    Ok(Host::new(store, options.host, program, plan, webhook, options.limits.max_connections))
}

/// The runtime's limits that the operator has set, as flags for each space's runtime.
fn given_limits(given: &ArgMatches) -> Vec<String> {
    let limits = embedding::Limits::augment_args(clap::Command::new("limits"));
    let set = limits.get_arguments().filter(|flag| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine));
    set.filter_map(|flag| {
        let value = given.get_raw(flag.get_id().as_str())?.next()?;
        Some(format!("--{}={}", flag.get_long()?, value.display()))
    })
    .collect()
}

/// One server has a directory at a time. One that was just killed holds it until the system has torn it down.
fn hold(root: &Path) -> Result<File> {
    let directory = File::open(root)?;
    for _ in 0..100 {
        if directory.try_lock().is_ok() {
            return Ok(directory);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    bail!("another server has the directory {}; end it, or give this one its own --dir", root.display())
}

/// Port 0 takes the last port again, so that clients find a server that was restarted.
async fn listen(url: &str, store: Option<&Store>) -> Result<TcpListener> {
    let named = url.strip_prefix("ws://").with_context(|| format!("cannot listen on {url:?}: expected ws://[host:port]"))?;
    let address: SocketAddr = web::resolve(named, "127.0.0.1:0")?;
    let file = store.map(|store| store.root.join("port"));
    let last = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
    let listener = web::bind(address, last).await.with_context(|| format!("cannot listen on {address}"))?;
    if let Some(file) = file {
        // On a full disk, a server that can be reached is better than none.
        let _ = std::fs::write(file, listener.local_addr()?.port().to_string());
    }
    Ok(listener)
}

/// Each connection takes two descriptors, and each running space one or two.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}
