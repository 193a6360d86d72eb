//! Commits a conversation's changes to the user's repository.
//!
//! The commit is made from a copy of the index, so the real one changes only once it has succeeded. No path is given
//! to git as a pattern, of which it would try each on each file.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use alwith_api::{CommitResult, ResponseError};

use super::checkout::{Checkout, Status, one_at_a_time, records};
use super::{Folder, git};
use crate::core::invalid;

/// How long another program may hold the lock on the index, as an editor does for a moment.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

/// The files that git keeps while one of these waits for its commit.
const OPERATIONS: [(&str, &str); 3] =
    [("MERGE_HEAD", "merge"), ("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

/// Commits `paths`, which are relative to the folder, or else all that has changed in the checkout.
pub fn commit(
    folder: &Folder,
    message: &str,
    paths: Option<&[String]>,
    timeout: Duration,
) -> Result<CommitResult, ResponseError> {
    let (checkout, prefix) = Checkout::around(folder, timeout)?;
    let wanted = paths.map(|paths| paths.iter().map(|path| from_top(&prefix, path)).collect()).transpose()?;
    let git_dir = PathBuf::from(checkout.line(&["rev-parse", "--absolute-git-dir"])?);
    let scratch = git_dir.join(format!("alwith-commit-{}", folder.conversation));
    let draft = checkout.with_index(scratch.join("index"));
    let job = Job { checkout, draft, git_dir, scratch, prefix, wanted };
    one_at_a_time(&job.git_dir.join("index"), || {
        let outcome = job.run(message, paths.unwrap_or_default());
        let _ = fs::remove_dir_all(&job.scratch);
        outcome
    })
}

/// A path of the request, as git names it.
fn from_top(prefix: &str, path: &str) -> Result<Vec<u8>, ResponseError> {
    let mut names = Vec::from_iter(prefix.split_terminator('/'));
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => names.extend(name.to_str()),
            Component::CurDir => {}
            _ => return Err(outside(path)),
        }
    }
    if path.is_empty() { Err(outside(path)) } else { Ok(names.join("/").into()) }
}

fn outside(path: &str) -> ResponseError {
    invalid(format!("bad params for conversationCommit: paths: {path:?} is no path within the conversation's folder"))
}

struct Job {
    checkout: Checkout,
    /// The same checkout, with the copy of the index.
    draft: Checkout,
    git_dir: PathBuf,
    /// Holds that copy, and in `parent` what `HEAD` was when the commit began.
    scratch: PathBuf,
    prefix: String,
    /// The files and folders to commit; `None` for all.
    wanted: Option<HashSet<Vec<u8>>>,
}

impl Job {
    fn run(&self, message: &str, given: &[String]) -> Result<CommitResult, ResponseError> {
        if let Some(parent) = self.parent_of_interrupted_commit()? {
            return self.conclude(&parent);
        }
        self.check_ready()?;
        let parent = self.head()?;
        self.copy_index().map_err(|error| self.unwritable(error))?;
        self.stage(&parent, given)?;
        fs::write(self.scratch.join("parent"), &parent).map_err(|error| self.unwritable(error))?;
        // The copy would take back a commit that somebody has made meanwhile.
        if self.head()? != parent {
            return Err(git::failed("cannot commit: another commit was made at the same moment; try again".into()));
        }
        let made = self.draft.attempt(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], message.as_bytes());
        match made {
            Ok(output) if output.status.success() => self.conclude(&parent),
            // A hook that runs after the commit may be what hangs.
            _ if self.is_made(&parent)? => self.conclude(&parent),
            Ok(output) => Err(git::failed(format!("git or a hook refused the commit: {}", output.complaint()))),
            Err(error) => Err(error),
        }
    }

    /// The commit that is checked out, or the empty tree if there is none yet.
    fn head(&self) -> Result<String, ResponseError> {
        match self.checkout.commit_of("HEAD")? {
            Some(commit) => Ok(commit),
            None => self.checkout.line(&["hash-object", "-t", "tree", "--stdin"]),
        }
    }

    /// Whether `HEAD` has moved on from `parent` to what the draft holds.
    fn is_made(&self, parent: &str) -> Result<bool, ResponseError> {
        let head = self.head()?;
        Ok(head != parent && staged(&self.draft, &head)?.is_empty())
    }

    /// Ends what a killed runtime has left running, and tells whether that came as far as the commit.
    fn parent_of_interrupted_commit(&self) -> Result<Option<String>, ResponseError> {
        if !self.scratch.exists() {
            return Ok(None);
        }
        self.checkout.end_processes(None);
        match fs::read_to_string(self.scratch.join("parent")) {
            Ok(parent) if !parent.is_empty() && self.is_made(&parent)? => Ok(Some(parent)),
            _ => fs::remove_dir_all(&self.scratch).map(|()| None).map_err(|error| self.unwritable(error)),
        }
    }

    fn check_ready(&self) -> Result<(), ResponseError> {
        for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
            if self.checkout.line_if_any(&["var", role])?.is_none() {
                let advice = "set user.name and user.email with `git config`";
                return Err(git::failed(format!("cannot commit: git does not know who you are; {advice}")));
            }
        }
        if let Some(operation) = self.operation().filter(|_| self.wanted.is_some()) {
            return Err(git::failed(format!("cannot commit single files during a {operation}; finish or abort it")));
        }
        self.await_index()
    }

    fn operation(&self) -> Option<&'static str> {
        OPERATIONS.iter().find(|(file, _)| self.git_dir.join(file).exists()).map(|(_, name)| *name)
    }

    fn await_index(&self) -> Result<(), ResponseError> {
        let (lock, began) = (self.git_dir.join("index.lock"), Instant::now());
        while lock.exists() {
            if began.elapsed() > LOCK_TIMEOUT {
                let lock = lock.display();
                return Err(git::failed(format!("another git holds {lock}; if none is running, remove that file")));
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }

    fn copy_index(&self) -> io::Result<()> {
        fs::create_dir(&self.scratch)?;
        let mut index = match fs::File::open(self.git_dir.join("index")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            index => index?,
        };
        let mut copy = fs::File::create(self.scratch.join("index"))?;
        io::copy(&mut index, &mut copy)?;
        // By this time git knows which files may have changed unnoticed.
        copy.set_modified(index.metadata()?.modified()?)
    }

    /// Whether the request names this file, or a folder that it lies in.
    fn wants(&self, path: &[u8]) -> bool {
        let mut ends = memchr::memchr_iter(b'/', path).chain([0, path.len()]);
        self.wanted.as_ref().is_none_or(|wanted| ends.any(|end| wanted.contains(&path[..end])))
    }

    /// Makes the draft hold `parent`, with the wanted files as they are on the disk.
    fn stage(&self, parent: &str, given: &[String]) -> Result<(), ResponseError> {
        let within = if self.wanted.is_some() && !self.prefix.is_empty() { &self.prefix } else { "." };
        let mut changed = self.draft.status(within)?;
        // What ends in a slash is a repository of its own, whose files a commit here would not keep.
        changed.retain(|(_, path)| self.wants(path) && !path.ends_with(b"/"));
        self.check_links(given, &changed)?;
        let before = staged(&self.draft, parent)?;
        if let Some(conflict) = before.iter().find(|entry| entry.is_conflict) {
            let path = String::from_utf8_lossy(&conflict.path);
            return Err(git::failed(format!("cannot commit: {path} has a conflict; resolve it, and `git add` it")));
        }
        unstage(&self.draft, before.iter().filter(|entry| !self.wants(&entry.path)))?;
        let list = |is_among: fn(u8) -> bool| {
            let paths = changed.iter().filter(|([_, on_disk], _)| is_among(*on_disk));
            Vec::from_iter(paths.flat_map(|(_, path)| path.iter().copied().chain([0])))
        };
        self.draft.run(&["update-index", "--force-remove", "-z", "--stdin"], &list(|on_disk| on_disk == b'D'))?;
        let present = list(|on_disk| !matches!(on_disk, b'D' | b' '));
        self.draft.run(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &present)?;
        if staged(&self.draft, parent)?.is_empty() && self.operation().is_none() {
            return Err(git::failed("nothing to commit: the files are as in the last commit, or ignored".into()));
        }
        Ok(())
    }

    /// Refuses a path that leads through a link, unless git lists it: it was in a folder that has become that link.
    fn check_links(&self, given: &[String], changed: &[Status]) -> Result<(), ResponseError> {
        let listed = HashSet::<&[u8]>::from_iter(changed.iter().map(|(_, path)| &path[..]));
        let cwd = self.checkout.top.join(&self.prefix);
        for path in given {
            let folders = Path::new(path).ancestors().skip(1);
            let mut links = folders.filter(|folder| !folder.as_os_str().is_empty() && cwd.join(folder).is_symlink());
            if !listed.contains(&from_top(&self.prefix, path)?[..]) && links.next().is_some() {
                return Err(outside(path));
            }
        }
        Ok(())
    }

    /// The commit is made. Brings the user's index up to it, for its files only.
    fn conclude(&self, parent: &str) -> Result<CommitResult, ResponseError> {
        let commit = self.head()?;
        let listed = self.checkout.run(&["diff-tree", "-r", "--name-only", "-z", parent, &commit, "--"], b"")?;
        let committed = HashSet::<&[u8]>::from_iter(records(&listed));
        let catch_up = || {
            self.await_index()?;
            let behind = staged(&self.checkout, &commit)?;
            let is_settled = |path: &[u8]| committed.contains(path) || self.wants(path);
            unstage(&self.checkout, behind.iter().filter(|entry| is_settled(&entry.path)))
        };
        catch_up().or_else(|_| catch_up()).map_err(|error| {
            git::failed(format!(
                "the commit {commit} was made, but the index lags until `git reset`: {}",
                error.message
            ))
        })?;
        // Saves each later `git status` from reading those files.
        let _ = self.checkout.attempt(&["update-index", "-q", "--refresh"], b"");
        let branch = self.checkout.line_if_any(&["symbolic-ref", "--quiet", "HEAD"])?;
        let branch = branch.map(|name| name.strip_prefix("refs/heads/").unwrap_or(&name).to_owned());
        let paths = records(&listed).map(|path| from_cwd(&self.prefix, &String::from_utf8_lossy(path))).collect();
        Ok(CommitResult { commit, branch, paths })
    }

    fn unwritable(&self, error: io::Error) -> ResponseError {
        git::failed(format!("cannot commit: cannot write in {}: {error}", self.git_dir.display()))
    }
}

/// A file that an index has otherwise than a commit.
struct Staged {
    path: Vec<u8>,
    /// Its mode and id in the commit, which are zeros if that lacks it.
    committed: String,
    is_conflict: bool,
}

fn staged(checkout: &Checkout, commit: &str) -> Result<Vec<Staged>, ResponseError> {
    let listed = checkout.run(&["diff-index", "--cached", "--ignore-submodules=none", "-z", commit, "--"], b"")?;
    let mut records = records(&listed);
    let mut entries = Vec::new();
    while let (Some(change), Some(path)) = (records.next(), records.next()) {
        let change = String::from_utf8_lossy(change);
        if let [mode, _, id, _, status] = Vec::from_iter(change.trim_start_matches(':').split(' '))[..] {
            entries.push(Staged { path: path.to_vec(), committed: format!("{mode} {id}"), is_conflict: status == "U" });
        }
    }
    Ok(entries)
}

/// Makes the index have these files as the commit does.
fn unstage<'a>(checkout: &Checkout, entries: impl Iterator<Item = &'a Staged>) -> Result<(), ResponseError> {
    let lines = entries.flat_map(|entry| [entry.committed.as_bytes(), b"\t", &entry.path, b"\0"].concat());
    checkout.run(&["update-index", "-z", "--index-info"], &Vec::from_iter(lines)).map(drop)
}

/// A path from the top, as seen from the folder `prefix`.
fn from_cwd(prefix: &str, path: &str) -> String {
    let shared = prefix.split_inclusive('/').zip(path.split_inclusive('/')).take_while(|(one, other)| one == other);
    let length = shared.map(|(name, _)| name.len()).sum();
    "../".repeat(prefix[length..].matches('/').count()) + &path[length..]
}
