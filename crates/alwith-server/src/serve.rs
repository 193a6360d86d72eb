//! Puts the server's parts together, says `ready`, and serves until it is told to end. Spaces go on without it.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_runtime::embedding::{Limits, Webhook, install, logging, web, webhook};
use anyhow::{Context, Result, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, ValueEnum};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::cluster::{self, Member, Router};
use crate::gateway::{Gateway, Spaces};
use crate::host::Host;
use crate::link::Refusal;
use crate::sandbox::program::Program;
use crate::store::Store;
use crate::tokens::Verifier;
use crate::{host, sandbox, tokens};

pub const DIR_VARIABLE: &str = "ALWITH_SERVER_DIR";
const METRICS_TOKEN_VARIABLE: &str = "ALWITH_SERVER_METRICS_TOKEN";

/// How to run the server.
#[derive(Args)]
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
    /// With --nats, be only this [default: both]
    #[arg(long, value_name = "ROLE", help_heading = "Many hosts")]
    role: Option<Role>,
    /// How many NATS servers keep a bucket that this host makes [default: 3 in a NATS cluster, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=5), help_heading = "Many hosts")]
    nats_replicas: Option<u8>,
    #[command(flatten)]
    cluster: cluster::Options,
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Role {
    /// Takes clients, and keeps nothing
    Gateway,
    /// Keeps and runs spaces; --listen serves its probes and metrics
    Host,
}

/// Runs the server. `given` is what `options` were made of.
pub async fn run(options: Options, given: &ArgMatches) -> Result<()> {
    logging::start(&options.log, false);
    tokio::spawn(logging::keep_time());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    web::check_ui(options.ui.as_deref())?;
    ensure!(
        options.role.is_none() || options.cluster.is_given(),
        "--role needs --nats, the address of the NATS servers"
    );
    let store = open_store(&options)?;
    let _held = store.as_ref().map(|store| hold(&store.root)).transpose()?;
    let serve = async {
        let listener = listen(&options.listen, store.as_deref()).await?;
        let gateway = assemble(options, given, store).await?;
        let address = web::reachable(listener.local_addr()?);
        let (version, pid) = (env!("CARGO_PKG_VERSION"), std::process::id());
        let host = gateway.member.as_ref().map(|member| member.name.as_str());
        tracing::info!(version, pid, listen = format!("ws://{address}"), host, "server started");
        web::say_ready(address);
        anyhow::Ok(tokio::spawn(gateway.serve(listener)).await?)
    };
    tokio::select! {
        failed = serve => failed?,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    logging::count_left_out();
    tracing::info!("server ended");
    Ok(())
}

/// A gateway alone has no directory.
fn open_store(options: &Options) -> Result<Option<Arc<Store>>> {
    if options.role == Some(Role::Gateway) && options.dir.is_none() {
        return Ok(None);
    }
    let store = Store::create(options.dir.as_deref().context("--dir must name a directory for the spaces")?)?;
    if let Some(ui) = &options.ui {
        ensure!(!store.root.starts_with(ui.canonicalize()?), "--ui would serve the server's directory to anybody");
    }
    ensure!(
        options.cluster.is_given() || !cluster::is_member(&store),
        "{} is a host's in a cluster, where its spaces may have moved; give --nats",
        store.root.display()
    );
    Ok(Some(Arc::new(store)))
}

async fn assemble(options: Options, given: &ArgMatches, store: Option<Arc<Store>>) -> Result<Gateway> {
    let verifier = match options.role {
        Some(Role::Host) => None,
        _ => Some(Verifier::new(&options.tokens, store.as_deref()).await?),
    };
    let metrics_token = match std::env::var(METRICS_TOKEN_VARIABLE) {
        Ok(token) => Some(token),
        Err(_) => store.as_ref().map(|store| store.kept_secret("metrics-token")).transpose()?,
    };
    let store = store.filter(|_| options.role != Some(Role::Gateway));
    let host = store.map(|store| make_host(&options, given, store)).transpose()?.map(Arc::new);
    let mut killed = Vec::new();
    if let Some(host) = host.clone() {
        killed = host.adopt().await?;
        host.clone().keep_trying_sandboxes().await;
        tokio::task::spawn_blocking(move || host.store.clear_scratch().map_err(Refusal::storage));
    }
    let (mut member, mut spaces) = (None, host.clone().map(Spaces::Here));
    if options.cluster.is_given() {
        let nats = options.cluster.connect_patiently().await?;
        if let Some(host) = &host {
            member = Some(Member::join(nats.clone(), host.clone(), options.nats_replicas.map(usize::from)).await?);
        }
        spaces = if verifier.is_some() { Some(Spaces::Cluster(Router::start(nats).await?)) } else { None };
    }
    for space in killed {
        if let Some(member) = member.clone() {
            tokio::spawn(async move { member.wake(&space.name).await });
        } else if let Some(host) = host.clone() {
            tokio::spawn(async move { host.wake(&space.name).await });
        }
    }
    Ok(Gateway { clients: verifier.zip(spaces), host, member, metrics_token, ui: options.ui })
}

fn make_host(options: &Options, given: &ArgMatches, store: Arc<Store>) -> Result<Host> {
    options.install.check()?;
    let program = Program::install(&store)?;
    let mut plan = options.sandbox.plan(&store, &program)?;
    let webhook = Webhook::new(&options.webhook, &options.limits)?;
    plan.inside.flags.extend(given_limits(given));
    if let Some(webhook) = &webhook {
        plan.inside.flags.extend(["--webhook-outbox".into(), format!("--max-webhook-backlog={}", webhook.max_backlog)]);
    }
    plan.inside.environment.extend(options.install.variables().into_iter().map(|(name, value)| (name.into(), value)));
    Ok(Host::new(store, options.host.clone(), program, plan, webhook, options.limits.max_connections))
}

/// The runtime's limits that the operator has set, as flags for each space's runtime.
fn given_limits(given: &ArgMatches) -> Vec<String> {
    let limits = Limits::augment_args(clap::Command::new("limits"));
    let set = limits
        .get_arguments()
        .filter(|flag| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine));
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
    let named =
        url.strip_prefix("ws://").with_context(|| format!("cannot listen on {url:?}: expected ws://[host:port]"))?;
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
