//! What a process that the runtime starts inherits of its environment, and how it would find a command.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path};

/// Variables with which a shell, git, a package manager or another agent says what project a process is in.
const OF_A_PROJECT: [&str; 19] = [
    "OLDPWD",
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_PREFIX",
    "INIT_CWD",
    "PROJECT_CWD",
    "PNPM_SCRIPT_SRC_DIR",
    "NPM_CONFIG_LOCAL_PREFIX",
    "CARGO_MANIFEST_DIR",
    "CARGO_MANIFEST_PATH",
    "CLAUDE_PROJECT_DIR",
    "GEMINI_PROJECT_DIR",
];

/// Whole families of the same kind begin so.
const OF_A_PROJECT_PREFIXES: [&str; 2] = ["NPM_PACKAGE_", "NPM_LIFECYCLE_"];

/// The environment for a process in `cwd`: the runtime's, less its own settings and less what would contradict `cwd`.
/// What it says of a project is kept only in `base_dir`, where the runtime was started.
pub fn inherited(cwd: &Path, base_dir: Option<&Path>) -> impl Iterator<Item = (OsString, OsString)> {
    let real = cwd.canonicalize().ok();
    let is_elsewhere = base_dir.is_none_or(|base_dir| base_dir.canonicalize().ok() != real);
    let kept = std::env::vars_os().filter(move |(name, _)| {
        let name = name.to_string_lossy().to_ascii_uppercase();
        !(name == "PWD" || name.starts_with("ALWITH_RUNTIME_") || (is_elsewhere && is_of_a_project(&name)))
    });
    // POSIX wants it absolute and without `..`. Windows has none.
    let is_plain = cwd.is_absolute() && cwd.components().all(|part| part != Component::ParentDir);
    let pwd = if is_plain { Some(cwd.components().collect()) } else { real };
    kept.chain(pwd.filter(|_| cfg!(unix)).map(|pwd| ("PWD".into(), pwd.into())))
}

fn is_of_a_project(name: &str) -> bool {
    OF_A_PROJECT.contains(&name) || OF_A_PROJECT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The absolute path of `command`, for a process in `cwd` that has this PATH, or else the runtime's.
pub fn find_command(command: &str, path: Option<&OsStr>, cwd: &str) -> Option<String> {
    let path = path.map(OsString::from).or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let directories = std::env::split_paths(&path).map(|directory| Path::new(cwd).join(directory));
    let found = which::which_in(command, std::env::join_paths(directories).ok(), cwd).ok()?;
    found.into_os_string().into_string().ok()
}
