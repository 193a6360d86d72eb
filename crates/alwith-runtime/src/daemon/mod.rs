//! Puts the parts together, says `ready`, and ends in order.

pub mod background;
mod ending;
mod keeper_copy;
mod listening;
mod modules;
mod offers;
mod options;
#[cfg(unix)]
mod unix_socket;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_local};

use self::listening::Address;
use self::modules::Modules;
pub use self::options::Options;
use crate::config::engines::Engines;
use crate::config::offer::Offer;
use crate::config::state_dir::{self, ENDPOINT, JOURNAL, StateDir};
use crate::core::state::{Grant, Peer};
use crate::core::{Config, Input};
use crate::hub::{Event, Hub};
use crate::install::Installer;
use crate::journal::{Journal, Reader};
use crate::link::Setting;
use crate::logging;
use crate::server::Server;
use crate::server::http::Site;
use crate::system::{self, ports};
use crate::webhook::{self, Webhook};
use crate::workspace::Workspaces;

const WEBSOCKET_LINGER: Duration = Duration::from_secs(10 * 60);
const PORT_SCAN: Duration = Duration::from_millis(1500);

/// Runs the daemon until it is told to end.
pub fn run(options: Options) -> Result<()> {
    logging::start(&options.log, options.is_stdio());
    let address = options.address()?;
    #[cfg(unix)]
    raise_open_file_limit(&options.limits);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    // It is held until all tasks are gone, since Windows removes no temporary directory in which a file is open.
    let mut state = None;
    let ended = LocalSet::new().block_on(&runtime, serve(options, address, &mut state));
    // A read of stdin or a write to stdout may block for ever.
    runtime.shutdown_background();
    ended
}

async fn serve(options: Options, address: Option<Address>, held: &mut Option<StateDir>) -> Result<()> {
    let webhook = Webhook::new(&options.webhook, &options.limits)?;
    let path = options.journal.map(Ok).or_else(|| address.as_ref().map(|_| state_dir::default_path())).transpose()?;
    let linger = options.linger.unwrap_or(if address.is_some() { WEBSOCKET_LINGER } else { Duration::ZERO });
    let installed = std::env::current_exe()?;
    let copy_in = path.as_deref().filter(|_| cfg!(windows) && !linger.is_zero());
    let copy = copy_in.map(|directory| keeper_copy::make(&installed, directory)).transpose()?;
    let executable = copy.clone().unwrap_or(installed);
    let base_dir = std::env::current_dir()?;
    let table = Engines::load(options.engines.as_deref(), &executable)?;
    let is_fixed = Engines::is_fixed(options.engines.as_deref());
    let engines = Arc::new(Offer::new(table, is_fixed, options.install.allow_install));
    let installer = Installer::new(options.install, engines.clone())?;
    let ui = options.ui.map(|ui| base_dir.join(ui));
    let modules_dir = options.modules_dir.map(|modules| base_dir.join(modules));
    crate::web::check_ui(ui.as_deref())?;
    let state = held.insert(StateDir::hold(path.as_deref())?);
    if let Some(copy) = copy {
        keeper_copy::remove_others(&copy);
    }
    let end = ending::signals(address.is_none())?;
    let web = match address {
        Some(address) => Some(address.bind(options.token, state).await?),
        None => None,
    };

    // Keepers' sockets are named from here, since their whole paths may be too long for a socket.
    std::env::set_current_dir(&state.path)?;
    let limits = options.limits;
    let file = state.path.join(JOURNAL);
    let reader = Arc::new(Reader::new(file.clone()));
    let workspaces = Arc::new(Workspaces::new(state, &limits));
    let restored = state.restored_copy()?;
    let opened = Journal::open(&file, state.is_durable(), &limits).and_then(|mut journal| {
        journal.share_limit_with(workspaces.disk_use());
        let copy = restored.or(journal.copy()?);
        let config = Config {
            limits: limits.clone(),
            engines: engines.clone(),
            base_dir: base_dir.clone(),
            home: std::env::home_dir(),
            journal: journal_name(&journal.store, copy),
            copy,
            store: journal.store.clone(),
            find_command: crate::config::environment::find_command,
            panic_on: std::env::var("ALWITH_RUNTIME_PANIC_ON").ok(),
        };
        Hub::new(
            journal,
            reader.clone(),
            workspaces.clone(),
            config,
            Setting { executable, engines, base_dir: base_dir.clone(), limits: limits.clone(), linger },
        )
    });
    let (mut hub, events) = opened.map_err(|error| explain(error, &file))?;
    let url = web.as_ref().and_then(|listening| listening.url());
    tracing::info!(
        version = crate::VERSION,
        pid = std::process::id(),
        listen = url.unwrap_or(options.listen),
        state = %state.path.display(),
        // An orderly end removes this file.
        after_crash = state.read(ENDPOINT).is_some(),
        "runtime started"
    );
    spawn_local(logging::keep_time());
    if let Some(webhook) = webhook {
        hub.post_to(webhook, reader.clone(), events.clone())?;
    }
    let outbox = options.webhook_outbox.then(|| Arc::new(Notify::new()));
    if let Some(added) = &outbox {
        hub.keep_outbox(options.webhook.max_backlog(&limits), webhook::Sender::Collectors(added.clone()));
    }
    let idle = options.exit_when_idle.map(|time| (time, hub.watch_usage()));
    hub.adopt().await?;
    let hub = spawn_local(hub.run(options.keep_agents));
    let server = Arc::new(Server::new(events, reader, installer.clone(), workspaces, limits));
    let host =
        if web.is_none() { Some(server.admit("stdio".into(), Peer::Host, Grant::Full, None).await?) } else { None };
    let modules = match modules_dir {
        Some(directory) => Modules::start(&directory, &server).await,
        None => Modules::default(),
    };

    if let Some(listening) = web {
        listening.serve(Site { server: server.clone(), token: None, outbox, ui }, state)?;
    } else if let Some(admission) = host {
        crate::web::say_ready_on("stdio", None, None);
        let server = server.clone();
        spawn_local(
            async move { server.serve_pipes(admission, Peer::Host, tokio::io::stdin(), tokio::io::stdout()).await },
        );
        tokio::task::spawn_blocking(state_dir::remove_abandoned);
    }
    spawn_local(scan_ports(server.clone()));
    let installs = installer.clone();
    let told_to_end = spawn_local(async move {
        let cause = tokio::select! {
            () = end => "signal",
            () = ending::parent_gone(options.parent_pid) => "parent_gone",
            () = ending::idle(idle, &installs) => "idle",
        };
        server.tell(Event::End).await;
        cause
    });
    let ended = hub.await?;
    installer.end().await;
    modules.end().await;
    logging::count_left_out();
    if ended.is_ok() {
        let cause = if told_to_end.is_finished() { told_to_end.await? } else { "client" };
        tracing::info!(cause, "runtime ended");
    }
    state.remove_endpoint();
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

/// Positions can repeat only in another store or another copy of it, or after a reboot has taken the last commits.
fn journal_name(store: &str, copy: Option<u64>) -> String {
    let boot = system::boot_id();
    let copy = copy.map(|copy| format!(" {copy}")).unwrap_or_default();
    format!("{:.32x}", Sha256::digest(format!("{store} {boot}{copy}")))
}

async fn scan_ports(server: Arc<Server>) {
    let mut scanner = ports::Scanner::default();
    while let Some(keepers) = server.keepers().await {
        if !keepers.is_empty() {
            let keepers = keepers.into_iter().map(|(agent, pid)| (agent.0, pid)).collect();
            let scan = tokio::task::spawn_blocking(move || (scanner.scan(keepers), scanner));
            let Ok((found, returned)) = scan.await else { return };
            scanner = returned;
            for (agent, ports) in found.into_iter().flatten() {
                server.tell(Event::Core(Input::Ports(agent.into(), ports))).await;
            }
        }
        tokio::time::sleep(PORT_SCAN).await;
    }
}

/// The usual limit of 1,024 open files is less than the agents and connections that are allowed.
#[cfg(unix)]
fn raise_open_file_limit(limits: &crate::config::limits::Limits) {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut limit = getrlimit(Resource::Nofile);
    let needed = limits.max_agents.saturating_mul(3).saturating_add(limits.max_connections).saturating_add(1024) as u64;
    limit.current = limit.current.map(|current| current.max(needed.min(limit.maximum.unwrap_or(u64::MAX))));
    let _ = setrlimit(Resource::Nofile, limit);
}
