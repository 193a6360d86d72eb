//! Whether files lie in a directory, once `..` and symbolic links are resolved.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf, Prefix};

const MAX_PATHS: usize = 1024;
const MAX_PATH_BYTES: usize = 4096;

/// As many as Linux follows for one path.
const MAX_LINKS: u8 = 40;

/// Where some files are, as seen from a directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Whereabouts {
    Inside,
    Outside,
    /// There are some of each, or it cannot be told.
    Unsure,
}

pub fn locate(paths: &[String], directory: &str) -> Whereabouts {
    let Ok(directory) = fs::canonicalize(directory) else { return Whereabouts::Unsure };
    if paths.len() > MAX_PATHS || paths.iter().any(|path| path.len() > MAX_PATH_BYTES) {
        return Whereabouts::Unsure;
    }
    // The system takes `link/..` for the parent of the link's target. Many programs drop both parts first.
    let readings = paths.iter().map(Path::new).flat_map(|path| [path.to_owned(), tidied(path)]);
    let each = readings.map(|path| locate_one(&path, &directory));
    each.reduce(|all, one| if all == one { all } else { Whereabouts::Unsure }).unwrap_or(Whereabouts::Unsure)
}

fn locate_one(path: &Path, directory: &Path) -> Whereabouts {
    if !is_safe_to_look_at(path, directory) {
        return Whereabouts::Unsure;
    }
    match resolve(path, &mut 0) {
        Some(real) if real.starts_with(directory) => Whereabouts::Inside,
        Some(_) => Whereabouts::Outside,
        None => Whereabouts::Unsure,
    }
}

/// On Windows a path can name a device or another host, and a look at that would open the one or log in to the other.
fn is_safe_to_look_at(path: &Path, directory: &Path) -> bool {
    match (prefix_of(path), prefix_of(directory)) {
        (None | Some(Prefix::Disk(_) | Prefix::VerbatimDisk(_)), _) => true,
        (Some(Prefix::UNC(host, _) | Prefix::VerbatimUNC(host, _)), Some(Prefix::VerbatimUNC(own, _))) => {
            host.eq_ignore_ascii_case(own)
        }
        _ => false,
    }
}

fn prefix_of(path: &Path) -> Option<Prefix<'_>> {
    match path.components().next()? {
        Component::Prefix(prefix) => Some(prefix.kind()),
        _ => None,
    }
}

/// Without its `..`. Windows also drops the dots and spaces that end a name, and takes names such as `NUL` for devices.
fn tidied(path: &Path) -> PathBuf {
    if cfg!(windows) && path.is_absolute() {
        return std::path::absolute(path).unwrap_or_default();
    }
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

/// The file that a write to `path` would reach, whether or not that exists. `links` counts the dangling ones.
fn resolve(path: &Path, links: &mut u8) -> Option<PathBuf> {
    if !path.is_absolute() {
        return None;
    }
    let mut real = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(real.pop()),
            Component::Normal(name) => real = step(&real, name.to_str()?, links)?,
            other => real.push(other),
        }
    }
    Some(real)
}

/// Where `name` leads from `directory`, which is resolved.
fn step(directory: &Path, name: &str, links: &mut u8) -> Option<PathBuf> {
    let path = directory.join(name);
    match fs::canonicalize(&path) {
        Ok(real) => Some(real),
        Err(error) if error.kind() != ErrorKind::NotFound => None,
        Err(_) => match fs::read_link(&path) {
            Ok(_) if *links == MAX_LINKS => None,
            Ok(target) => {
                *links += 1;
                resolve(&directory.join(target), links)
            }
            // `~/a` and `file:///a` look relative, but the agent may take them otherwise.
            Err(_) if name == "~" || name.ends_with(':') => None,
            Err(_) => Some(path),
        },
    }
}
