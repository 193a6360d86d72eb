//! `daemon`: starts a runtime in the background, tells how it is, and ends it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use alwith_api::{ConversationState, ConversationsParams, RuntimeClient};
use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use serde_json::{Map, Value, json};

use super::connect::{self, Listen, Running};
use super::{Exit, lookup, sanitize};
use crate::config::state_dir::{self, Endpoint};
use crate::core::word;
use crate::daemon::Options;
use crate::daemon::background::{self, LOG};
use crate::system::processes::{self, Force};

/// How long a runtime may take to end, or one that somebody else started to become ready.
const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(20);

/// Held while a runtime is being started, so that of two commands the second finds the first one's.
const START_LOCK: &str = "start.lock";

#[derive(Subcommand)]
pub enum Action {
    /// Start a runtime in the background, unless one is running
    Start(Box<Start>),
    /// Tell whether a runtime is running, and what it is doing
    Status(Status),
    /// End the running runtime in order, with its agents
    Stop(Stop),
}

#[derive(clap::Args)]
#[command(mut_arg("listen", |listen| listen.default_value("ws://").help("Where to listen: ws://[host:port]")))]
pub struct Start {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Be the daemon that the same command has started
    #[arg(long, hide = true)]
    pub be_daemon: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Status {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    runtime: Running,
}

#[derive(clap::Args)]
pub struct Stop {
    /// End it even if conversations are at work
    #[arg(long, short)]
    force: bool,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// The runtime's state directory [default: the user's data directory]
    #[arg(long, env = "ALWITH_RUNTIME_JOURNAL", value_name = "DIR")]
    journal: Option<PathBuf>,
}

pub async fn run(action: Action) -> Result<Exit> {
    match action {
        Action::Start(args) => start(&args),
        Action::Status(args) => status(args).await,
        Action::Stop(args) => stop(args).await,
    }
}

/// What the child of `daemon start` does.
pub fn be_daemon(args: Start) -> Result<Exit> {
    let log = connect::state_directory(args.options.journal.as_deref())?.join(LOG);
    background::run(args.options, log).map(|()| Exit::Done)
}

fn start(args: &Start) -> Result<Exit> {
    if !args.options.listen.starts_with("ws://") {
        return Err(Exit::Usage.because("a runtime in the background needs --listen ws://[host:port]"));
    }
    let directory = connect::state_directory(args.options.journal.as_deref())?;
    let _lock =
        lock_start(&directory).with_context(|| format!("cannot use the state directory {}", directory.display()))?;
    let started = !wait_for_holder(&directory)?;
    if started {
        spawn(&directory)?;
    }
    let Endpoint { url, pid, .. } = state_dir::live_endpoint(&directory)
        .with_context(|| format!("the runtime has left no address in {}; see its {LOG}", directory.display()))?;
    let log = log_in(&directory);
    let words = match &log {
        Some(log) if started => format!("Started at {url} (pid {pid}). Its log is {log}"),
        _ => format!("Already running at {url} (pid {pid}), with the flags that it was started with."),
    };
    print(args.json, &json!({"running": true, "started": started, "pid": pid, "url": url, "log": log}), &words)
}

fn lock_start(directory: &Path) -> io::Result<File> {
    state_dir::make(directory)?;
    let lock = state_dir::private_file().open(directory.join(START_LOCK))?;
    lock.lock().map(|()| lock)
}

/// Whether a runtime holds the directory. One that does not listen is starting or ending, and is given time for that.
fn wait_for_holder(directory: &Path) -> Result<bool> {
    let deadline = Instant::now() + PATIENCE;
    while state_dir::is_held(directory) {
        if state_dir::live_endpoint(directory).is_some() {
            return Ok(true);
        }
        let directory = directory.display();
        ensure!(
            Instant::now() < deadline,
            "a runtime that listens on no WebSocket holds {directory}; choose another --journal"
        );
        std::thread::sleep(POLL);
    }
    Ok(false)
}

/// Runs this command again as the daemon, and waits until that is ready or has ended.
fn spawn(directory: &Path) -> Result<()> {
    let path = directory.join(LOG);
    let log = state_dir::private_file().read(true).append(true).open(&path);
    let log = log.with_context(|| format!("cannot write {}", path.display()))?;
    let earlier = log.metadata()?.len();
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["daemon", "start", "--be-daemon"]).args(std::env::args_os().skip(3));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log);
    let mut child = processes::spawn_daemon(&mut command).context("cannot start the runtime")?;
    let stdout = child.stdout.take().context("the runtime has no stdout")?;
    if BufReader::new(stdout).read_line(&mut String::new())? > 0 {
        return Ok(());
    }
    let status = child.wait()?;
    let mut log = File::open(&path)?;
    let mut words = Vec::new();
    log.seek(io::SeekFrom::Start(earlier))?;
    log.read_to_end(&mut words)?;
    match String::from_utf8_lossy(&words).trim() {
        "" => bail!("the runtime did not start: it ended with {status}"),
        words => bail!("the runtime did not start: {}", words.strip_prefix("alwith-runtime: ").unwrap_or(words)),
    }
}

fn log_in(directory: &Path) -> Option<String> {
    Some(directory.join(LOG)).filter(|log| log.exists()).map(|log| log.display().to_string())
}

async fn status(args: Status) -> Result<Exit> {
    let client = match args.runtime.connect(Listen::Exits).await {
        Ok(client) => client,
        Err(error) => {
            let exit = Exit::report(&error);
            if args.json && exit == Exit::NoRuntime {
                writeln!(io::stdout(), "{}", json!({"running": false}))?;
            }
            return Ok(exit);
        }
    };
    let (version, agents, engines) = tokio::try_join!(client.version(), client.agents(), client.engines())?;
    let directory = args.runtime.directory()?;
    let endpoint = directory.as_deref().and_then(state_dir::live_endpoint);
    let pid = endpoint.as_ref().map(|endpoint| endpoint.pid);
    let url = endpoint.map(|endpoint| endpoint.url).or(args.runtime.url).unwrap_or_default();
    let log = directory.as_deref().and_then(log_in);
    let memory = agents.iter().map(|agent| agent.mem_mb).sum::<f64>().round() as u64;
    let engines = Vec::from_iter(engines.into_iter().map(|engine| engine.name));
    let awake = count_awake(&client).await?;

    let mut lines = vec![format!("Running at {url}"), format!("version        {}", version.version)];
    lines.extend(pid.map(|pid| format!("pid            {pid}")));
    lines.extend(directory.iter().map(|directory| format!("state          {}", directory.display())));
    lines.extend(log.iter().map(|log| format!("log            {log}")));
    lines.push(format!("engines        {}", engines.join(", ")));
    lines.push(format!("agents         {} ({memory} MiB)", agents.len()));
    let counts = Vec::from_iter(awake.iter().map(|(state, count)| format!("{count} {state}")));
    lines.push(format!("conversations  {}", counts.join(", ")));
    let report = json!({
        "running": true,
        "pid": pid,
        "url": url,
        "version": version.version,
        "journal": directory.map(|directory| directory.display().to_string()),
        "log": log,
        "engines": engines,
        "agents": agents.len(),
        "memMb": memory,
        "conversations": awake,
    });
    print(args.json, &report, &lines.join("\n"))
}

/// How many conversations are in each state but `asleep`.
async fn count_awake(client: &RuntimeClient) -> Result<Map<String, Value>> {
    use ConversationState::{Idle, RequiresAction, Running, Starting};
    let mut counts = Map::new();
    for state in [Starting, Running, RequiresAction, Idle] {
        let found = lookup::conversations(client, ConversationsParams { state: Some(state), ..Default::default() });
        counts.insert(word(&state), found.await?.len().into());
    }
    Ok(counts)
}

async fn stop(args: Stop) -> Result<Exit> {
    let directory = connect::state_directory(args.journal.as_deref())?;
    if !wait_for_holder(&directory)? {
        return print(args.json, &json!({"running": false, "stopped": false}), "No runtime is running.");
    }
    let Endpoint { pid, .. } = state_dir::live_endpoint(&directory).context("the runtime is ending already")?;
    // The directory may be shared with a container, where process ids mean other processes.
    let name = processes::name(pid).unwrap_or_default();
    ensure!(
        name.starts_with("alwith-runtime") || Some(&name) == processes::name(std::process::id()).as_ref(),
        "the runtime in {} is no process that can be seen from here; end it where it was started",
        directory.display()
    );
    if !args.force {
        spare_work(&directory).await.context("the runtime was left running, which --force overrules")?;
    }
    let started = processes::start_time(pid);
    ensure!(
        processes::signal(&[pid], Force::Ask),
        "the runtime (pid {pid}) cannot be asked to end from here; if an administrator started it, run this as one"
    );
    let deadline = Instant::now() + PATIENCE;
    while started.is_some() && processes::start_time(pid) == started {
        ensure!(Instant::now() < deadline, "the runtime (pid {pid}) was told to end, and has not ended yet");
        tokio::time::sleep(POLL).await;
    }
    print(args.json, &json!({"running": false, "stopped": true, "pid": pid}), &format!("Stopped (pid {pid})."))
}

async fn spare_work(directory: &Path) -> Result<()> {
    let client = Running::at(directory).connect(Listen::Exits).await?;
    let awake = count_awake(&client).await?;
    let busy = awake.iter().filter(|(state, _)| *state != "idle").filter_map(|(_, count)| count.as_u64());
    match busy.sum() {
        0u64 => Ok(()),
        1 => bail!("a conversation is at work; `alwith-runtime ps` shows it"),
        count => bail!("{count} conversations are at work; `alwith-runtime ps` lists them"),
    }
}

fn print(as_json: bool, report: &Value, words: &str) -> Result<Exit> {
    writeln!(io::stdout(), "{}", if as_json { sanitize::json(report) } else { sanitize::text(words) })?;
    Ok(Exit::Done)
}
