//! The keeper: one small process per agent, which holds its pipes, outlives the runtime and ends the agent's whole
//! tree. It never parses JSON and has no async runtime.

pub mod login;
mod pipes;
pub mod protocol;
pub mod socket;
mod spool;
mod state;
mod tree;

use std::io::{self, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use pipes::StdinOrder;
use protocol::{Hello, Order, Program, Record, VERSION};
use socket::Listener;
use spool::Spool;
use state::SharedState;
use tree::Tree;

/// What a keeper prints once it listens.
pub const LISTENING: &str = "listening\n";

/// What the keeper's threads share.
struct Keeper {
    shared: SharedState,
    spool: Spool,
    /// Bounded by the runtime, which counts every input until it is written.
    inputs: Sender<StdinOrder>,
    /// How many threads are blocked reading one of the agent's pipes.
    waiting_readers: AtomicUsize,
    /// How many such reads have returned.
    reads: AtomicUsize,
}

fn thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().stack_size(128 * 1024).spawn(work).map(drop)
}

/// Runs the keeper with this tag, until its agent is gone and a runtime knows it or none came back.
pub fn run(tag: &str) -> io::Result<()> {
    let tree = &Tree::new(tag)?;
    let listener = Listener::bind(tag)?;
    let (inputs, queued) = mpsc::channel();
    let keeper: &Keeper = Box::leak(Box::new(Keeper {
        shared: SharedState::new(),
        spool: Spool::default(),
        inputs,
        waiting_readers: 0.into(),
        reads: 0.into(),
    }));
    thread(move || keeper.serve(&listener))?;
    #[cfg(unix)]
    keeper.stop_on_signals()?;
    // If the runtime has died meanwhile, its successor finds the socket.
    let _ = io::stdout().write_all(LISTENING.as_bytes());

    keeper.shared.wait_until(|state| state.program.is_some());
    let last = match keeper.shared.read(|state| state.program.clone()).flatten() {
        Some(program) => keeper.keep(tree, program, queued),
        None => Record::NotStarted("the runtime restarted before the process was made".into()),
    };
    let last = keeper.spool.push(last);
    keeper.shared.wait_until(|state| state.acknowledged >= last);
    socket::remove(tag);
    Ok(())
}

impl Keeper {
    /// Sees the agent through from its start to the end of its tree, and gives the last record.
    fn keep(&'static self, tree: &Tree, program: Program, queued: Receiver<StdinOrder>) -> Record {
        let started = self.start(tree, program, queued);
        if started.is_ok() {
            self.shared.wait_until(|state| state.stop || state.status.is_some());
        }
        let _ = self.inputs.send(StdinOrder::Close);
        tree.end(&self.shared);
        self.shared.update(|state| state.ended = true);
        self.drain_pipes();
        match started {
            Ok(()) => Record::Exited(self.shared.read(|state| state.status.clone()).unwrap_or_default()),
            Err(error) => Record::NotStarted(error.to_string()),
        }
    }

    fn start(&'static self, tree: &Tree, program: Program, queued: Receiver<StdinOrder>) -> io::Result<()> {
        let Program { max_frame, max_stderr_line, cwd, argv } = program;
        let (executable, args) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(executable);
        command.args(args).current_dir(cwd).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut agent = tree.spawn(&mut command).map_err(|error| {
            self.shared.update(|state| {
                state.status = Some(Default::default());
                state.childless = true;
            });
            io::Error::new(error.kind(), format!("{executable:?}: {error}"))
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (agent.stdin.take(), agent.stdout.take(), agent.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        self.spool.push(Record::Started(agent.id()));
        thread(move || Tree::reap(agent, &self.shared))?;
        self.work_pipe(move || self.write_stdin(stdin, &queued))?;
        self.work_pipe(move || self.read_stdout(stdout, max_frame))?;
        self.work_pipe(move || self.read_stderr(stderr, max_stderr_line))
    }

    fn work_pipe(&'static self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let close = || self.shared.update(|state| state.open_pipes -= 1);
        self.shared.update(|state| state.open_pipes += 1);
        thread(move || {
            work();
            close();
        })
        .inspect_err(|_| close())
    }

    /// Takes orders from one runtime after another. The state directory's lock keeps them from overlapping.
    fn serve(&self, listener: &Listener) {
        let mut taken = 0;
        while let Ok((reader, mut writer)) = listener.accept() {
            if socket::send(&mut writer, &Hello { version: VERSION, pid: std::process::id(), taken }.encode()).is_err()
            {
                continue;
            }
            let mut reader = BufReader::new(reader);
            let mut writer = Some(writer);
            let mut wait = None::<Duration>;
            while let Ok(message) = socket::receive(&mut reader) {
                match Order::decode(message) {
                    Some(Order::Attach { record, linger, program }) => {
                        wait = Some(linger);
                        self.acknowledge(record);
                        self.shared.update(|state| {
                            state.give_up_at = None;
                            state.program.get_or_insert(program);
                        });
                        self.spool.attach(writer.take());
                    }
                    Some(Order::Input(number, bytes)) if number == 0 || number > taken => {
                        taken = taken.max(number);
                        let _ = self.inputs.send(StdinOrder::Write(number, bytes));
                    }
                    Some(Order::Acknowledge(record)) => self.acknowledge(record),
                    Some(Order::Stop) => self.shared.update(|state| state.stop = true),
                    Some(Order::Grace(grace)) => self.shared.update(|state| state.grace = grace),
                    Some(Order::Pace(pace)) => self.shared.update(|state| state.pace = pace),
                    Some(Order::Input(..)) | None => {}
                }
            }
            if let Some(linger) = wait {
                self.shared.update(|state| state.give_up_at = Instant::now().checked_add(linger));
            }
        }
        self.shared.update(|state| state.give_up_at = Some(Instant::now()));
    }

    fn acknowledge(&self, record: u64) {
        self.spool.acknowledge(record);
        self.shared.update(|state| state.acknowledged = record);
    }

    #[cfg(unix)]
    fn stop_on_signals(&'static self) -> io::Result<()> {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGINT, SIGHUP])?;
        thread(move || {
            for _ in &mut signals {
                self.shared.update(|state| {
                    state.stop = true;
                    if state.give_up_at.is_some() {
                        state.give_up_at = Some(Instant::now());
                    }
                });
            }
        })
    }
}
