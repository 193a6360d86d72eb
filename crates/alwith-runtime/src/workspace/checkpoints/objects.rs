//! Reads a store through git: what checkpoints hold, how they differ, and the contents of files.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use alwith_api::ResponseError;

use super::entry::{Change, Entry, Kind, Name, from_place};
use super::import::EMPTY_TREE;
use super::store::{Store, gone, unwritable};
use super::{Checkpoint, Step};
use crate::workspace::git;

pub type Difference = BTreeMap<Name, Change>;

fn run(git: &mut Command, input: &[u8]) -> Result<Vec<u8>, ResponseError> {
    git::run(git, input).map_err(|error| {
        let signs = ["unable to read", "bad object", "not a git repository", "is unavailable", "corrupt"];
        if signs.iter().any(|sign| error.message.contains(sign)) { gone(&error.message) } else { error }
    })
}

fn damaged() -> ResponseError {
    gone("their files in the state directory are missing or damaged")
}

/// Gives `each` the difference of every step that has one, in order. One process finds them all.
pub fn each_difference(store: &Store, steps: &[Step], mut each: impl FnMut(Difference)) -> Result<(), ResponseError> {
    let steps = steps.iter().filter(|step| step.before != step.after);
    let pairs = Vec::from_iter(steps.map(|step| format!("{} {}\n", step.before.0, step.after.0)));
    if pairs.is_empty() {
        return Ok(());
    }
    let arguments = ["diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames", "--no-abbrev"];
    let output = run(store.git().args(arguments), pairs.concat().as_bytes())?;
    let mut rest = &output[..];
    for pair in pairs {
        // Git repeats each pair that it has found.
        rest = rest.strip_prefix(pair.as_bytes()).ok_or_else(damaged)?;
        let mut difference = Difference::new();
        while rest.starts_with(b":") {
            rest = read_change(rest, &mut difference).ok_or_else(damaged)?;
        }
        each(difference);
    }
    Ok(())
}

/// Reads `:mode mode blob blob status\0place\0`, and gives what follows.
fn read_change<'a>(output: &'a [u8], difference: &mut Difference) -> Option<&'a [u8]> {
    let mut pieces = output.splitn(3, |byte| *byte == 0);
    let fields = Vec::from_iter(str::from_utf8(pieces.next()?).ok()?.split(' '));
    let [_, _, old, new, status] = fields[..] else { return None };
    let (name, kind) = from_place(pieces.next()?)?;
    let change = difference.entry(name).or_default();
    if status != "A" {
        change.old = Some(Entry { kind, blob: old.into() });
    }
    if status != "D" {
        change.new = Some(Entry { kind, blob: new.into() });
    }
    pieces.next()
}

pub fn difference(store: &Store, before: &Checkpoint, after: &Checkpoint) -> Result<Difference, ResponseError> {
    let mut found = Difference::new();
    each_difference(store, &[Step { before: before.clone(), after: after.clone() }], |it| found = it)?;
    Ok(found)
}

/// All that a checkpoint holds.
pub fn listing(store: &Store, checkpoint: &Checkpoint) -> Result<BTreeMap<Name, Entry>, ResponseError> {
    let all = difference(store, &Checkpoint(EMPTY_TREE.into()), checkpoint)?;
    Ok(all.into_iter().filter_map(|(name, change)| Some((name, change.new?))).collect())
}

/// The paths that could not be read for a checkpoint; none if retention has dropped it.
pub fn unreadable(store: &Store, checkpoint: &Checkpoint) -> Vec<Name> {
    if !store.may_have_unreadable() {
        return Vec::new();
    }
    let arguments = ["ls-tree", "-r", "-z", "--name-only", &checkpoint.0, &Kind::Unreadable.word()];
    let places = run(store.git().args(arguments), b"").unwrap_or_default();
    places.split(|byte| *byte == 0).filter_map(from_place).map(|(name, _)| name).collect()
}

pub fn is_whole(store: &Store, checkpoint: &Checkpoint) -> bool {
    git::run(store.git().args(["rev-list", "--objects", "--quiet", &checkpoint.0]), b"").is_ok()
}

/// What `git diff-tree` with this option says about pairs of contents. Each has its number for a name.
pub fn compare(
    store: &Store,
    pairs: &[(Option<&Entry>, Option<&Entry>)],
    option: &str,
) -> Result<Vec<u8>, ResponseError> {
    // Git compares many files at once only as two trees, which are made where they leave nothing behind.
    let scratch = tempfile::Builder::new().prefix("tmp_").tempdir_in(&store.path).map_err(unwritable)?;
    let git = || {
        let mut git = store.git();
        git.env("GIT_OBJECT_DIRECTORY", scratch.path()).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", "objects");
        git
    };
    let mut sides = [String::new(), String::new()];
    for (number, (old, new)) in pairs.iter().enumerate() {
        for (side, entry) in sides.iter_mut().zip([old, new]) {
            side.extend(entry.map(|entry| format!("100644 blob {}\t{number}\n", entry.blob)));
        }
    }
    let trees = run(git().args(["mktree", "--batch"]), format!("{}\n{}\n", sides[0], sides[1]).as_bytes())?;
    let trees = String::from_utf8_lossy(&trees);
    run(git().args(["diff-tree", "--no-renames", option]).args(trees.lines()), b"")
}

/// Reads contents one after another, from one process.
pub struct Contents {
    git: Child,
    output: BufReader<ChildStdout>,
}

impl Contents {
    pub fn open(store: &Store) -> Result<Self, ResponseError> {
        let mut command = store.git();
        command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = command.spawn().map_err(git::unstarted)?;
        let output = BufReader::new(git.stdout.take().expect("it is piped"));
        Ok(Self { git, output })
    }

    pub fn read(&mut self, entry: &Entry) -> io::Result<Vec<u8>> {
        self.git.stdin.as_mut().expect("it is piped").write_all(format!("{}\n", entry.blob).as_bytes())?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<usize>().ok());
        let mut content =
            vec![0; size.ok_or_else(|| io::Error::other("its content is missing from the checkpoint"))? + 1];
        self.output.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}

impl Drop for Contents {
    fn drop(&mut self) {
        let _ = self.git.kill();
        let _ = self.git.wait();
    }
}
