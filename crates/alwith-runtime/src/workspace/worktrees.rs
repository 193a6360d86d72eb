//! A conversation's own checkout and branch. Every call blocks, and is harmless to repeat after a kill.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use alwith_api::{Reason, ResponseError, Worktree};

use super::checkout::{Checkout, one_at_a_time, records};
use super::{Folder, git};

/// A refusal names this many files in `data.paths`, and this many in its message.
const PATHS_IN_DATA: usize = 1000;
const PATHS_IN_MESSAGE: usize = 5;

/// Makes a worktree at `path` of the repository that `folder` lies in. Gives it, and where `folder` is within it.
pub fn add(
    folder: &Folder,
    path: &Path,
    base: Option<&str>,
    timeout: Duration,
) -> Result<(Worktree, String), ResponseError> {
    let (repository, prefix) = Checkout::around(folder, timeout)?;
    // Git cannot have both a branch `alwith` and one below that name.
    let separator = if repository.commit_of("refs/heads/alwith")?.is_some() { '-' } else { '/' };
    let branch = format!("alwith{separator}{}", folder.conversation);
    let common_dir = repository.common_dir()?;
    one_at_a_time(&common_dir, || {
        // The folder is made first and removed last, so it tells of an attempt that a kill has cut short.
        let discard = || {
            let _ = remove_tree(path).and_then(|()| fs::create_dir(path));
            let _ = fs::remove_dir_all(common_dir.join("worktrees").join(&folder.conversation));
            let _ = repository.attempt(&["branch", "-D", &branch], b"");
            let _ = fs::remove_dir(path);
        };
        if path.exists() {
            repository.end_processes(None);
            discard();
        }
        let top = repository.top.to_string_lossy().into_owned();
        if repository.commit_of(&format!("refs/heads/{branch}"))?.is_some() {
            return Err(git::failed(format!("cannot make a worktree: {top} has a branch {branch} already")));
        }
        let base = resolve_base(&repository, base)?;
        let worktree = Worktree { path: path.to_string_lossy().into(), branch: branch.clone(), repository: top, base };
        let cwd = check_out(&repository, &worktree, &prefix).inspect_err(|_| discard())?;
        Ok((worktree, cwd))
    })
}

fn resolve_base(repository: &Checkout, base: Option<&str>) -> Result<String, ResponseError> {
    let top = repository.top.display();
    let commit = match base {
        Some(base) if base.contains('\0') => None,
        _ => repository.commit_of(base.unwrap_or("HEAD"))?,
    };
    commit.ok_or_else(|| {
        git::failed(match base {
            Some(base) => format!("cannot make a worktree: {base:?} is no branch, tag or commit of {top}"),
            None => format!("cannot make a worktree: {top} has no commit yet; make one first"),
        })
    })
}

/// Makes the worktree, and gives its folder `prefix`, which is made if the base does not have it.
fn check_out(repository: &Checkout, worktree: &Worktree, prefix: &str) -> Result<String, ResponseError> {
    let unmade = |path: &Path, error: io::Error| {
        ResponseError::refused(Reason::NoFile, format!("cannot make the folder {}: {error}", path.display()))
    };
    let mut cwd = Path::new(&worktree.path).to_owned();
    fs::create_dir_all(&cwd).map_err(|error| unmade(&cwd, error))?;
    repository.run(&["worktree", "add", "--quiet", "-b", &worktree.branch, &worktree.path, &worktree.base], b"")?;
    for name in Path::new(prefix) {
        cwd.push(name);
        // A link of that name could lead out of the worktree.
        if !cwd.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            fs::create_dir(&cwd).map_err(|error| unmade(&cwd, error))?;
        }
    }
    Ok(cwd.to_string_lossy().into())
}

/// Fails with `uncommitted_work` if removing it would lose work. One that has lost its repository passes, and
/// [`remove`] leaves its files.
pub fn check_clean(folder: &Folder, worktree: &Worktree, timeout: Duration) -> Result<(), ResponseError> {
    if !has_repository(Path::new(&worktree.path)) {
        return Ok(());
    }
    let checkout = Checkout::at(&worktree.path, &folder.conversation, timeout);
    let changed = checkout.status(".")?;
    if !changed.is_empty() {
        let paths = changed.iter().map(|(_, path)| &path[..]);
        return Err(refusal(worktree, "uncommitted work", "commit to a branch", paths));
    }
    let unpushed = unpushed_repositories(&checkout)?;
    if !unpushed.is_empty() {
        let what = "repositories with commits that are on no remote";
        return Err(refusal(worktree, what, "push them", unpushed.iter().map(String::as_bytes)));
    }
    let stranded = ["--ignore-missing", "HEAD", &format!("^{}", worktree.base), "--not", "--branches"];
    let stranded = [&stranded[..], &["--tags", "--remotes", "--"]].concat();
    if checkout.run(&[&["rev-list", "-n1"][..], &stranded].concat(), b"")?.is_empty() {
        return Ok(());
    }
    let log = ["log", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z"];
    let paths = checkout.run(&[&log[..], &stranded].concat(), b"")?;
    Err(refusal(worktree, "commits that are on no branch", "commit to a branch", records(&paths)))
}

/// The submodules and nested repositories, at any depth, that have commits of their own. A commit of the worktree has
/// only their ids, and their git directories go with it.
fn unpushed_repositories(checkout: &Checkout) -> Result<Vec<String>, ResponseError> {
    let index = checkout.run(&["ls-files", "--stage", "-z"], b"")?;
    let mut found = Vec::new();
    for link in records(&index).filter(|entry| entry.starts_with(b"160000 ")).map(String::from_utf8_lossy) {
        let Some((_, name)) = link.split_once('\t') else { continue };
        let mut inner = checkout.clone();
        inner.top.push(name);
        // In one that is not checked out, git would find the outer repository.
        if !inner.top.join(".git").exists() || !inner.line(&["rev-parse", "--show-prefix"])?.is_empty() {
            continue;
        }
        let own = ["rev-list", "-n1", "--ignore-missing", "HEAD", "--branches", "--not", "--remotes", "--"];
        if !inner.run(&own, b"")?.is_empty() {
            found.push(name.to_owned());
        }
        found.extend(unpushed_repositories(&inner)?.iter().map(|deeper| format!("{name}/{deeper}")));
    }
    Ok(found)
}

fn refusal<'a>(worktree: &Worktree, what: &str, remedy: &str, paths: impl Iterator<Item = &'a [u8]>) -> ResponseError {
    let mut paths = Vec::from_iter(paths.map(String::from_utf8_lossy));
    paths.sort();
    paths.dedup();
    let mut named = paths[..paths.len().min(PATHS_IN_MESSAGE)].join(", ");
    if paths.len() > PATHS_IN_MESSAGE {
        named += &format!(" and {} more", paths.len() - PATHS_IN_MESSAGE);
    }
    let message = format!("the worktree {} holds {what} ({named}); {remedy}, or delete by force", worktree.path);
    let mut error = ResponseError::refused(Reason::UncommittedWork, message);
    paths.truncate(PATHS_IN_DATA);
    if let Some(data) = &mut error.data {
        data["paths"] = paths.into();
    }
    error
}

/// Whether the worktree at `path` is there, and so is what it points to. If not, git might find another repository
/// further up.
fn has_repository(path: &Path) -> bool {
    let link = fs::read_to_string(path.join(".git")).unwrap_or_default();
    link.strip_prefix("gitdir: ").is_some_and(|git_dir| path.join(git_dir.trim_end()).join("HEAD").exists())
}

/// Removes it, and its branch unless that has commits. Without `force`, one that holds work stays, and that is an error.
pub fn remove(folder: &Folder, worktree: &Worktree, force: bool, timeout: Duration) -> Result<(), ResponseError> {
    let path = Path::new(&worktree.path);
    let at = |top: &Path| Checkout::at(top, &folder.conversation, timeout);
    let is_linked = has_repository(path);
    if !force && !is_linked && path.exists() {
        let message = format!("{} has lost its repository, so git cannot tell what is committed", worktree.path);
        return Err(ResponseError::refused(Reason::UncommittedWork, message));
    }
    if !force {
        check_clean(folder, worktree, timeout)?;
    }
    // The checkout that it was made from may be gone, while the repository is not.
    let common_dir = at(if is_linked { path } else { Path::new(&worktree.repository) }).common_dir();
    let stuck = |error| ResponseError::refused(Reason::NoFile, format!("cannot remove {}: {error}", worktree.path));
    // Half a worktree would look like uncommitted work to the next runtime.
    let set_aside = path.with_added_extension("removed");
    if path.exists() {
        fs::rename(path, &set_aside).map_err(stuck)?;
    }
    let unregistered = common_dir.map_or(Ok(()), |dir| one_at_a_time(&dir, || unregister(&at(&dir), worktree)));
    remove_tree(&set_aside).map_err(stuck)?;
    unregistered
}

/// Git refuses either step for a worktree that the user has moved with its help, which then stays whole.
fn unregister(repository: &Checkout, worktree: &Worktree) -> Result<(), ResponseError> {
    repository.attempt(&["worktree", "remove", "--force", "--force", &worktree.path], b"")?;
    if repository.commit_of(&format!("refs/heads/{}", worktree.branch))?.as_ref() == Some(&worktree.base) {
        repository.attempt(&["branch", "-D", &worktree.branch], b"")?;
    }
    Ok(())
}

/// Removes a folder if it is there, even with folders in it that a build has made read-only.
fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut folders = vec![path.to_owned()];
            while let Some(folder) = folders.pop() {
                fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                let entries = fs::read_dir(folder)?.flatten();
                folders.extend(entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path()));
            }
            fs::remove_dir_all(path)
        }
        outcome => outcome,
    }
}
