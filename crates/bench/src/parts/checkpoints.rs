//! What checkpoints and the search for files cost in a repository of 50,000 files, beside `git status`.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{ROUNDS, SETTLE, millis};
use crate::agent::Load;
use crate::ours::{Runtime, SDK_EVENTS};
use crate::peers::Relay::Ours;
use crate::process::{self, Process, clock};
use crate::report::Report;
use crate::socket::Socket;
use crate::{files, tally};

const FILES: usize = 50_000;
const EDITED: usize = 10;

/// About as long as a real agent takes to start.
const SLOW_START_MS: u64 = 2000;

/// A turn that gave up its checkpoint would hide how long that takes, and the stream's owner is silent meanwhile.
const PATIENT: [&str; 4] = ["--checkpoint-timeout", "100s", "--silence-timeout", "300s"];

/// Ten files to a folder, three folders deep.
fn name(number: usize) -> String {
    format!("package{}/module{}/part{}/file{number}.rs", number / 1000, number / 100 % 10, number / 10 % 10)
}

fn git(folder: &Path, args: &[&str]) -> Result<Duration> {
    let began = clock();
    let status = Process::command("git", folder).args(args).status().context("cannot run git")?;
    ensure!(status.success(), "git {args:?} ended with {status}");
    Ok(clock() - began)
}

/// Each file has about 2 KB of made-up code.
fn make_repository(folder: &Path) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for number in 0..FILES {
        let path = folder.join(name(number));
        fs::create_dir_all(path.parent().context("no folder")?)?;
        let mut line = |_| format!("    let value{} = compute({});\n", random.u8(..), random.u16(..));
        fs::write(path, String::from_iter((0..60).map(&mut line)))?;
    }
    fs::write(folder.join(".gitignore"), "/target\nnode_modules/\n*.log\n*.o\n.env*\n")?;
    // Git reads a file again and again if it is as new as the index.
    sleep(SETTLE);
    git(folder, &["init", "-q"])?;
    git(folder, &["add", "."])?;
    git(folder, &["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0", "commit", "-qm", "All"])?;
    // SAFETY: it takes no arguments. The disk would otherwise write these files during the measurements.
    unsafe { libc::sync() };
    Ok(())
}

struct Chat {
    client: Socket,
    id: Value,
    turns: usize,
}

impl Chat {
    fn open(runtime: &Runtime, folder: &Path, start_ms: u64) -> Result<Self> {
        let mut client = runtime.connect(&[])?;
        let launch = json!({"engine": "bench", "cwd": folder, "args": ["echo", start_ms.to_string()]});
        let id = client.call("conversationOpen", json!({"launch": launch}))?["conversationId"].take();
        Ok(Self { client, id, turns: 0 })
    }

    /// How long a turn takes in which the agent adds a line to each of these files.
    fn turn(&mut self, files: &[String]) -> Result<Duration> {
        self.turns += 1;
        let (id, began) = (self.turns.to_string(), clock());
        let turn = json!({"conversationId": self.id, "id": id, "prompt": "go", "meta": {"edit": files}});
        self.client.call("conversationSend", turn)?;
        let turn =
            self.client.call("conversationTurn", json!({"conversationId": self.id, "turnId": id, "wait": true}))?;
        ensure!(turn["files"].as_array().map(Vec::len) == Some(files.len()), "a turn ended as {turn}");
        Ok(clock() - began)
    }

    fn find(&mut self, number: usize) -> Result<Duration> {
        let (query, began) = (format!("pack{}file{number}.rs", number / 1000), clock());
        let found = self.client.call("conversationFiles", json!({"conversationId": self.id, "query": query}))?;
        ensure!(found["items"][0]["path"] == name(number), "{query} gave {}", found["items"][0]);
        Ok(clock() - began)
    }
}

fn some_files(round: usize) -> Vec<String> {
    (0..EDITED).map(|number| name(number * FILES / EDITED + round)).collect()
}

/// The longest delay of a stream of 200 frames a second while `work` is done.
fn longest_delay(runtime: &Runtime, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let (stream, margin) = (Load::paced(200, 300), Duration::from_millis(500));
    let (mut owner, mut watcher) = (runtime.connect(&[])?, runtime.connect(SDK_EVENTS)?);
    let reader = std::thread::spawn(move || {
        tally::read_until(&mut watcher, stream, |event| event.starts_with(br#"{"type":"exit""#))
    });
    let streaming = owner.start("steady", stream)?;
    owner.ask("prompt", streaming)?;
    sleep(margin);
    let began = clock();
    work()?;
    let due = (clock() - began).as_secs_f64() * stream.rate as f64;
    sleep(margin);
    owner.ask("stop", json!({"agentId": "steady"}))?;
    let got = reader.join().expect("the reader does not panic")?;
    ensure!(got.frames as f64 > due, "only {} frames came, which do not span the work", got.frames);
    Ok(got.delays.into_iter().max().unwrap_or_default())
}

/// Each on a runtime that has never seen the folder.
fn first_checkpoints(report: &mut Report, folder: &Path) -> Result<()> {
    let fresh = || Runtime::start(&PATIENT);
    let time = Chat::open(&fresh()?, folder, 0)?.turn(&[])?;
    report.add("First turn among 50,000 files, if the agent starts at once, ms", Ours, millis(time));
    let time = Chat::open(&fresh()?, folder, SLOW_START_MS)?.turn(&[])?;
    report.add("If the agent takes 2 s to start, ms", Ours, millis(time));
    let runtime = fresh()?;
    let mut chat = Chat::open(&runtime, folder, 0)?;
    let delay = longest_delay(&runtime, || {
        chat.turn(&[])?;
        for round in 0..ROUNDS {
            chat.turn(&some_files(round))?;
            chat.find(FILES - 1 - round)?;
        }
        Ok(())
    })?;
    report.add("Longest delay of another agent's stream during checkpoints and searches, ms", Ours, millis(delay));
    let delay = longest_delay(&runtime, || (0..20).try_for_each(|_| git(folder, &["status"]).map(drop)))?;
    report.add("The same during `git status`, ms", Ours, millis(delay));
    Ok(())
}

pub fn checkpoints(report: &mut Report) -> Result<()> {
    let folder = files::scratch_directory()?;
    let folder = folder.path();
    make_repository(folder)?;
    let runtime = Runtime::start(&PATIENT)?;
    let mut chat = Chat::open(&runtime, folder, 0)?;
    chat.turn(&[])?;
    for round in 0..ROUNDS {
        // A turn has two checkpoints, and all else that it does is counted as theirs.
        let unchanged = millis(chat.turn(&[])?) / 2.0;
        let edited = millis(chat.turn(&some_files(round))?) / 2.0;
        let status = millis(git(folder, &["status", "--porcelain"])?);
        report.add("`git status` among 50,000 files, ms", Ours, status);
        report.add("A checkpoint in a turn that changes nothing, ms", Ours, unchanged);
        report.add("A checkpoint in a turn that edits 10 files, ms", Ours, edited);
        report.add("The latter, times `git status`", Ours, edited / status);
    }
    sleep(SETTLE);
    report.add("2 s after those turns, MiB (PSS)", Ours, process::memory(&[runtime.process.0.id()], "Pss:")?);
    report.add("The first search for a file, ms", Ours, millis(chat.find(FILES - 1)?));
    for round in 0..ROUNDS {
        report.add("A later search, ms", Ours, millis(chat.find(FILES - 2 - round * FILES / ROUNDS)?));
    }
    drop(runtime);
    (0..3).try_for_each(|_| first_checkpoints(report, folder))
}
