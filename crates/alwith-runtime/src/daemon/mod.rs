//! Puts the parts together, says `ready`, and ends in order.

mod modules;

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::RuntimeEvent;
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::task::{LocalSet, spawn_local};

use self::modules::Modules;
use crate::config::engines::Engines;
use crate::config::limits::{self, Limits};
use crate::config::state_dir::{self, ENDPOINT, Endpoint, JOURNAL, StateDir};
use crate::core::{Config, Input, to_json};
use crate::hub::{Event, Hub};
use crate::journal::{Journal, Reader};
use crate::link::Setting;
use crate::server::Server;
use crate::server::http::{self, Site};
use crate::server::request::Peer;
use crate::system::{ports, processes};

const WEBSOCKET_LINGER: Duration = Duration::from_secs(10 * 60);
const PORT_SCAN: Duration = Duration::from_millis(1500);
const PARENT_CHECK: Duration = Duration::from_millis(250);

/// How to run the daemon.
#[derive(Debug, Args)]
pub struct Options {
    /// Where to listen: stdio:// or ws://[host:port]
    #[arg(long, value_name = "URL", default_value = "stdio://")]
    listen: String,
    /// The engine table, as JSON [default: the JSON in ALWITH_RUNTIME_ENGINES, else demo and the agents on PATH]
    #[arg(long, value_name = "FILE")]
    engines: Option<PathBuf>,
    /// The WebSocket token; other users can see a flag, so prefer the variable [default: a random one, kept]
    #[arg(long, env = "ALWITH_RUNTIME_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The address when ws:// names none
    #[arg(long, env = "ALWITH_RUNTIME_ADDR", value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    addr: String,
    /// The state directory [default: the user's data directory for ws://, a temporary one for stdio://]
    #[arg(long, env = "ALWITH_RUNTIME_JOURNAL", value_name = "DIR")]
    journal: Option<PathBuf>,
    /// End in order when this process is gone
    #[arg(long, env = "ALWITH_RUNTIME_PARENT_PID", value_name = "PID")]
    parent_pid: Option<u32>,
    /// Where modules are found
    #[arg(long, env = "ALWITH_MODULES_DIR", value_name = "DIR")]
    modules_dir: Option<PathBuf>,
    /// Accepted, without effect: run states live in the state directory
    #[arg(long, env = "ALWITH_RUNTIME_ATTENTION", value_name = "PATH")]
    attention: Option<PathBuf>,
    /// On an orderly end, leave the agents to the next runtime (ws:// only)
    #[arg(long)]
    keep_agents: bool,
    /// How long agents wait for a runtime that is gone [default: 10min for ws://, 0 for stdio://]
    #[arg(long, value_name = "TIME", value_parser = limits::duration)]
    linger: Option<Duration>,
    /// Serve this built UI from the same port (ws:// only)
    #[arg(long, value_name = "DIR")]
    ui: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

impl Options {
    /// Where to listen for WebSockets; `None` for stdio.
    fn address(&self) -> Result<Option<SocketAddr>> {
        if self.listen == "stdio://" {
            ensure!(!self.keep_agents && self.ui.is_none(), "--keep-agents and --ui need --listen ws://");
            return Ok(None);
        }
        let Some(named) = self.listen.strip_prefix("ws://") else {
            bail!("cannot listen on {:?}: --listen takes stdio:// or ws://[host:port]", self.listen)
        };
        let address = Some(named.trim_end_matches('/')).filter(|named| !named.is_empty()).unwrap_or(&self.addr);
        let found =
            address.to_socket_addrs().with_context(|| format!("cannot listen on {address:?}: expected host:port"))?;
        found
            .min_by_key(SocketAddr::is_ipv6)
            .with_context(|| format!("cannot listen on {address:?}: it has no address"))
            .map(Some)
    }
}

/// Runs the daemon until it is told to end.
pub fn run(options: Options) -> Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    #[cfg(unix)]
    raise_open_file_limit(&options.limits);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let ended = LocalSet::new().block_on(&runtime, serve(options));
    // A read of stdin or a write to stdout may block for ever.
    runtime.shutdown_background();
    ended
}

async fn serve(options: Options) -> Result<()> {
    let (address, executable, base_dir) = (options.address()?, std::env::current_exe()?, std::env::current_dir()?);
    let engines = Engines::load(options.engines.as_deref(), &executable)?;
    let (ui, modules_dir) =
        (options.ui.map(|ui| base_dir.join(ui)), options.modules_dir.map(|modules| base_dir.join(modules)));
    if let Some(ui) = ui.as_ref().filter(|ui| !ui.is_dir()) {
        bail!("cannot serve the UI in {}: there is no such directory; build it first", ui.display());
    }
    let path = options.journal.map(Ok).or_else(|| address.map(|_| state_dir::default_path())).transpose()?;
    let state = StateDir::hold(path.as_deref())?;
    let end = end_signals(address.is_none())?;
    let web = match address {
        Some(address) => Some(listen(address, options.token, &state).await?),
        None => None,
    };

    // Keepers' sockets are named from here, since their whole paths may be too long for a socket.
    std::env::set_current_dir(&state.path)?;
    let (limits, file) = (options.limits, state.path.join(JOURNAL));
    let opened = Journal::open(&file, state.is_durable(), &limits).and_then(|journal| {
        let offers = engines.0.iter().map(|(name, engine)| (name.clone(), engine.offer())).collect();
        let config = Config {
            limits: limits.clone(),
            engines: offers,
            base_dir: base_dir.clone(),
            journal: journal_name(&journal.store),
        };
        let linger = options.linger.unwrap_or(if web.is_some() { WEBSOCKET_LINGER } else { Duration::ZERO });
        Hub::new(
            journal,
            config,
            Setting { executable, engines, base_dir: base_dir.clone(), limits: limits.clone(), linger },
        )
    });
    let (mut hub, events) = opened.map_err(|error| explain(error, &file))?;
    hub.adopt().await?;
    let hub = spawn_local(hub.run(options.keep_agents));
    let server = Arc::new(Server::new(events, Reader::new(file), limits));
    let host = if web.is_none() { Some(server.seat("stdio".into(), None).await?) } else { None };
    let modules = match modules_dir {
        Some(directory) => Modules::start(&directory, &server).await,
        None => Modules::default(),
    };

    if let Some((listener, token)) = web {
        announce(listener.local_addr()?, &token, &state)?;
        tokio::spawn(Site { server: server.clone(), token, ui }.serve(listener));
    } else if let Some(seat) = host {
        say(&RuntimeEvent::Ready { transport: "stdio".into(), url: None, port: None });
        let server = server.clone();
        spawn_local(async move { server.serve_pipes(seat, Peer::Host, tokio::io::stdin(), tokio::io::stdout()).await });
        tokio::task::spawn_blocking(state_dir::remove_abandoned);
    }
    spawn_local(scan_ports(server.clone()));
    spawn_local(async move {
        tokio::select! {
            () = end => {}
            () = parent_gone(options.parent_pid) => {}
        }
        server.tell(Event::End).await;
    });
    let ended = hub.await?;
    modules.end().await;
    let _ = std::fs::remove_file(state.path.join(ENDPOINT));
    let _ = std::env::set_current_dir(base_dir);
    ended.context("the journal can be neither written nor read")
}

fn explain(error: anyhow::Error, file: &std::path::Path) -> anyhow::Error {
    use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase, Unknown};
    // An error without a code of its own means that a table, a row or a value is not what the format says.
    let damaged = match error.downcast_ref::<rusqlite::Error>() {
        Some(error) => matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase | Unknown) | None),
        None => error.is::<serde_json::Error>(),
    };
    let advice = if damaged {
        " (it is damaged, and was left as it is; restore it, or move it away with its -wal file to start afresh)"
    } else {
        ""
    };
    error.context(format!("cannot open the journal {}{advice}", file.display()))
}

/// Positions can repeat only in another store, or after a reboot has taken the last commits.
fn journal_name(store: &str) -> String {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .unwrap_or_else(|_| (sysinfo::System::boot_time().unwrap_or_default() / 60).to_string());
    format!("{:.32x}", Sha256::digest(format!("{store} {boot}")))
}

async fn listen(address: SocketAddr, token: Option<String>, state: &StateDir) -> Result<(TcpListener, String)> {
    let token = match token.or_else(|| state.read("token")) {
        Some(token) => token,
        None => {
            let token = uuid::Uuid::new_v4().simple().to_string();
            state.write("token", &token).map(|()| token)?
        }
    };
    ensure!(
        http::is_sendable(&token),
        "a browser cannot send this token as a subprotocol: use only letters, digits and !#$%&'*+-.^_`|~"
    );
    ensure!(
        address.ip().is_loopback() || token.len() >= 16,
        "listening on {address}, beyond loopback, needs a token of 16 characters or more"
    );
    let listener = http::bind(address, state.read("port").and_then(|port| port.parse().ok())).await;
    Ok((listener.with_context(|| format!("cannot listen on {address}"))?, token))
}

fn announce(mut address: SocketAddr, token: &str, state: &StateDir) -> Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    let (url, port) = (format!("ws://{address}"), address.port());
    let endpoint = to_json(&Endpoint { url: url.clone(), token: token.into(), pid: std::process::id() });
    // On a full disk, a runtime that can be reached to stop agents and erase sessions is better than none.
    if let Err(error) = state.write(ENDPOINT, &endpoint).and_then(|()| state.write("port", &port.to_string())) {
        tracing::error!("{error:#}");
    }
    say(&RuntimeEvent::Ready { transport: "ws".into(), url: Some(url), port: Some(port) });
    Ok(())
}

fn say(event: &RuntimeEvent) {
    let _ = writeln!(std::io::stdout(), "{}", to_json(event));
}

async fn scan_ports(server: Arc<Server>) {
    let mut scanner = ports::Scanner::default();
    while let Some(keepers) = server.keepers().await {
        if !keepers.is_empty() {
            let Ok((back, found)) = tokio::task::spawn_blocking(move || (scanner.scan(keepers), scanner))
                .await
                .map(|(found, back)| (back, found))
            else {
                return;
            };
            scanner = back;
            for (agent, ports) in found.into_iter().flatten() {
                server.tell(Event::Core(Input::Ports(agent, ports))).await;
            }
        }
        tokio::time::sleep(PORT_SCAN).await;
    }
}

async fn parent_gone(pid: Option<u32>) {
    let Some(pid) = pid else { return std::future::pending().await };
    let started = processes::start_time(pid);
    while started.is_some() && processes::start_time(pid) == started {
        tokio::time::sleep(PARENT_CHECK).await;
    }
}

/// A stdio runtime goes with its host's terminal. For a WebSocket runtime SIGHUP is left as it is, so `nohup` works.
#[cfg(unix)]
fn end_signals(stdio: bool) -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a handler, passing a limit on file size fails the write and does not end the process.
    let _ = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = stdio.then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn end_signals(_stdio: bool) -> Result<impl Future<Output = ()> + use<>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

/// The usual limit of 1,024 open files is less than the agents and connections that are allowed.
#[cfg(unix)]
fn raise_open_file_limit(limits: &Limits) {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    let needed = limits.max_agents.saturating_mul(3).saturating_add(limits.max_connections).saturating_add(1024) as u64;
    limit.current = limit.current.map(|current| current.max(needed.min(limit.maximum.unwrap_or(u64::MAX))));
    let _ = setrlimit(Resource::Nofile, limit);
}
