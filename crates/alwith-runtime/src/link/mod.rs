//! The runtime's end of one keeper: starts or finds it, passes orders down and records up.

mod watchdog;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::{Launch, Reason, ResponseError};
use anyhow::{Context, Result, anyhow, ensure};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, Sender, UnboundedReceiver, UnboundedSender};
use watchdog::{Opening, STOP_PATIENCE, Watchdog};

use crate::config::engines::Resolved;
use crate::config::installed::IN_USE_VARIABLE;
use crate::config::limits::Limits;
use crate::config::offer::Offer;
use crate::keeper::protocol::{HEADER, Hello, Message, Order, Program, Record};
use crate::keeper::{LISTENING, socket};
use crate::system::fault_injection;
use crate::system::processes::{self, TAG_VARIABLE};

/// What all links share.
pub struct Setting {
    /// This program, which is the keeper's too.
    pub executable: PathBuf,
    /// The engines on offer.
    pub engines: Arc<Offer>,
    /// The directory that the runtime was started in.
    pub base_dir: PathBuf,
    /// The limits.
    pub limits: Limits,
    /// How long keepers wait for a successor.
    pub linger: Duration,
}

impl Setting {
    /// How to run `launch` for a login.
    pub fn program(&self, mut launch: Launch) -> Result<crate::login::Program, ResponseError> {
        let name = launch.engine.clone();
        let unknown = || ResponseError::refused(Reason::UnknownEngine, self.engines.unknown(&name));
        let offer = self.engines.acp_version(&name).ok_or_else(unknown)?;
        let failed =
            |error| ResponseError::refused(Reason::SpawnFailed, format!("cannot start engine {name}: {error}"));
        let (engine, in_use) = self.engines.open(&name).map_err(failed)?;
        let cwd = self.base_dir.join(launch.cwd.unwrap_or_default());
        launch.cwd = Some(cwd.to_string_lossy().into_owned());
        let command = engine.resolve(&launch, &self.base_dir).map_err(failed)?;
        let in_use = in_use.map(Arc::new);
        Ok(crate::login::Program { engine: name, keeper: self.executable.clone(), command, cwd, offer, in_use })
    }
}

/// What a link tells its owner.
#[derive(Debug)]
pub enum Report {
    /// The agent is being started with this PATH.
    SearchPath(OsString),
    /// The keeper answered.
    Reached(Hello),
    /// A record, with its number and weight.
    Record(u64, usize, Record),
    /// There is no keeper any more, nor anything that was below it.
    Lost(String),
}

/// Where a link's reports go: into its owner's queue, each marked with the owner's name for that keeper.
pub struct Reporter<Name, Event> {
    name: Name,
    queue: Sender<Event>,
}

impl<Name: Copy, Event: From<(Name, Report)>> Reporter<Name, Event> {
    pub fn new(name: Name, queue: Sender<Event>) -> Self {
        Self { name, queue }
    }

    async fn send(&self, report: Report) -> Result<()> {
        self.queue.send((self.name, report).into()).await.ok().context("nobody takes its reports")
    }
}

/// How a link comes by its keeper.
pub enum Origin {
    /// Start a new one.
    Launch(Box<Launch>),
    /// Find the one whose records are stored up to this number.
    Adopt(u64),
}

/// Serves the keeper with this tag until it is gone. One that leaves a start, an adoption or a stop unanswered is killed.
pub async fn run<Name: Copy, Event: From<(Name, Report)>>(
    setting: &Setting,
    tag: String,
    origin: Origin,
    orders: UnboundedReceiver<Order>,
    reporter: Reporter<Name, Event>,
) {
    let mut child = None;
    let watchdog = Watchdog::default();
    let (unwritten, to_write) = mpsc::unbounded_channel();
    let serving = async {
        let (record, program) = match origin {
            Origin::Launch(launch) => {
                watchdog.expect_opening(Opening::FirstRecord, setting.limits.handshake_timeout);
                let (program, path) = spawn(setting, &tag, &launch, &mut child).await?;
                reporter.send(Report::SearchPath(path)).await?;
                (0, Some(program))
            }
            Origin::Adopt(record) => {
                watchdog.expect_opening(Opening::Greeting, setting.limits.handshake_timeout);
                (record, None)
            }
        };
        let (reader, writer) = socket::connect(&tag).await.context("it ended while no runtime was there")?;
        let attach = Order::Attach { record, linger: setting.linger, program };
        tokio::select! {
            read = read_records(reader, &reporter, &watchdog) => read.context("its keeper was killed"),
            never = write_orders(writer, attach, to_write) => never,
        }
    };
    let served = tokio::select! {
        biased;
        never = take_orders(orders, unwritten, &watchdog) => never,
        served = serving => served,
        () = watchdog.expired() => Err(anyhow!("its keeper stopped answering")),
    };
    if let Err(error) = served {
        // The runtime has stopped listening, and leaves the keeper to its successor.
        if reporter.queue.is_closed() {
            return;
        }
        clear_away(tag, child.as_ref().and_then(Child::id)).await;
        let _ = reporter.send(Report::Lost(error.to_string())).await;
    }
    if let Some(mut child) = child {
        let _ = child.wait().await;
    }
}

/// Sends away a keeper that no stored agent belongs to.
pub async fn dismiss(tag: String) {
    let Ok((mut reader, mut writer)) = socket::connect(&tag).await else { return socket::remove(&tag) };
    if tokio::time::timeout(STOP_PATIENCE, receive(&mut reader)).await.is_err() {
        return clear_away(tag, None).await;
    }
    let _ = send(&mut writer, Order::Attach { record: 0, linger: Duration::ZERO, program: None }).await;
}

/// Kills whatever is left of a keeper and its tree. `child` is its id, if this runtime has started it.
async fn clear_away(tag: String, child: Option<u32>) {
    socket::remove(&tag);
    let _ = tokio::task::spawn_blocking(move || processes::sweep_from(child, &tag)).await;
}

/// Starts a keeper, and gives what it is to run, with the PATH of that.
async fn spawn(
    setting: &Setting,
    tag: &str,
    launch: &Launch,
    child: &mut Option<Child>,
) -> Result<(Program, OsString)> {
    let (engine, in_use) = setting.engines.open(&launch.engine)?;
    let Resolved { argv, env } = engine.resolve(launch, &setting.base_dir)?;
    let path = env.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let mut command = Command::new(&setting.executable);
    processes::detach(command.as_std_mut());
    command.args(["keeper", tag]).env_clear().envs(env).env(TAG_VARIABLE, tag);
    // The keeper has a hold of its own by the time that it listens.
    command.envs(in_use.as_ref().map(|in_use| (IN_USE_VARIABLE, &in_use.path)));
    let keeper = child.insert(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?);
    fault_injection::pass("spawned");
    let mut said = String::new();
    BufReader::new(keeper.stdout.take().context("its keeper has no stdout")?).read_line(&mut said).await?;
    ensure!(said == LISTENING, "its keeper did not start: {}", said.trim());
    let Limits { max_frame, max_stderr_line, .. } = setting.limits;
    Ok((Program { max_frame, max_stderr_line, cwd: launch.cwd.clone().unwrap_or_default(), argv }, path))
}

/// Ends well when the keeper has left after its last record.
async fn read_records<Name: Copy, Event: From<(Name, Report)>>(
    reader: impl AsyncRead + Unpin,
    reporter: &Reporter<Name, Event>,
    watchdog: &Watchdog,
) -> Result<()> {
    let mut reader = BufReader::with_capacity(4096, reader);
    let hello = Hello::decode(&receive(&mut reader).await?).context("no greeting")?;
    watchdog.heard_greeting();
    watchdog.while_reporting(reporter.send(Report::Reached(hello))).await?;
    let mut ended = false;
    loop {
        let message = match receive(&mut reader).await {
            Ok(message) => message,
            Err(_) if ended => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        let number = message.number;
        let weight = message.weight();
        let record = Record::decode(message);
        ended |= record.is_last();
        watchdog.heard_record(ended);
        watchdog.while_reporting(reporter.send(Report::Record(number, weight, record))).await?;
    }
}

/// Takes orders apart from writing them, so that a stop is seen even behind a write that the keeper does not take.
async fn take_orders<T>(
    mut orders: UnboundedReceiver<Order>,
    unwritten: UnboundedSender<Order>,
    watchdog: &Watchdog,
) -> T {
    while let Some(order) = orders.recv().await {
        match order {
            Order::Stop => watchdog.expect_end(),
            Order::Grace(grace) => watchdog.allow_grace(grace),
            _ => {}
        }
        let _ = unwritten.send(order);
    }
    std::future::pending().await
}

/// A failed write shows as the end of the records, after those that are still on their way.
async fn write_orders<T>(mut writer: impl AsyncWrite + Unpin, first: Order, mut orders: UnboundedReceiver<Order>) -> T {
    let mut next = Some(first);
    while let Some(order) = next {
        let step = match order {
            Order::Input(..) => "written",
            Order::Acknowledge(_) => "acknowledged",
            _ => "",
        };
        if send(&mut writer, order).await.is_err() {
            break;
        }
        fault_injection::pass(step);
        next = orders.recv().await;
    }
    std::future::pending().await
}

async fn receive(reader: &mut (impl AsyncRead + Unpin)) -> std::io::Result<Message> {
    let mut header = [0; HEADER];
    reader.read_exact(&mut header).await?;
    let mut message = Message::from_header(header)?;
    reader.read_exact(&mut message.payload).await?;
    Ok(message)
}

async fn send(writer: &mut (impl AsyncWrite + Unpin), order: Order) -> std::io::Result<()> {
    let message = order.encode();
    writer.write_all_buf(&mut bytes::Buf::chain(&message.header()[..], &message.payload[..])).await
}
