//! One file's change as a patch. Git writes the hunks; the header is ours, since git knows no file by its real name.

use alwith_api::{DiffKind, FileDiff, ResponseError};

use super::entry::{Change, Entry, Kind, quoted};
use super::objects;
use super::store::Store;

const LARGEST_PATCH: usize = 2 * 1024 * 1024;

pub fn of(store: &Store, name: &[u8], change: &Change) -> Result<FileDiff, ResponseError> {
    let diff = |kind, patch| Ok(FileDiff { path: String::from_utf8_lossy(name).into(), kind, patch });
    let pairs = match change.contents() {
        // As git has it, a file that becomes a link is deleted, and the link is added.
        (Some(old), Some(new)) if (old.kind == Kind::Link) != (new.kind == Kind::Link) => {
            vec![(Some(old), None), (None, Some(new))]
        }
        pair => vec![pair],
    };
    let mut patch = String::new();
    for (old, new) in pairs {
        let output = objects::compare(store, &[(old, new)], "--patch")?;
        if output.len() > 2 * LARGEST_PATCH {
            return diff(DiffKind::TooLarge, None);
        }
        let output = String::from_utf8_lossy(&output);
        let (header, hunks) = output.split_at(output.find("\n@@ ").map_or(output.len(), |at| at + 1));
        if header.contains("\nBinary files ") {
            return diff(DiffKind::Binary, None);
        }
        patch += &with_header(name, old, new, hunks);
    }
    if patch.len() > LARGEST_PATCH { diff(DiffKind::TooLarge, None) } else { diff(DiffKind::Text, Some(patch)) }
}

fn with_header(name: &[u8], old: Option<&Entry>, new: Option<&Entry>, hunks: &str) -> String {
    let (a, b) = (label("a/", name), label("b/", name));
    let modes = match (old.map(mode), new.map(mode)) {
        (None, Some(new)) => format!("new file mode {new:o}\n"),
        (Some(old), None) => format!("deleted file mode {old:o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:o}\nnew mode {new:o}\n"),
        _ => String::new(),
    };
    let side = |entry: Option<&Entry>, label: &str| match entry {
        None => "/dev/null".into(),
        Some(_) if label.contains(' ') => format!("{label}\t"),
        Some(_) => label.to_owned(),
    };
    let sides =
        if hunks.is_empty() { String::new() } else { format!("--- {}\n+++ {}\n", side(old, &a), side(new, &b)) };
    format!("diff --git {a} {b}\n{modes}{sides}{hunks}")
}

fn mode(entry: &Entry) -> u32 {
    if let Kind::File(permissions) = entry.kind { 0o100000 | permissions } else { 0o120000 }
}

fn label(prefix: &str, name: &[u8]) -> String {
    match str::from_utf8(name) {
        Ok(name) if !name.contains(|it: char| it.is_control() || it == '"' || it == '\\') => format!("{prefix}{name}"),
        _ => quoted(&[prefix.as_bytes(), name].concat()),
    }
}
