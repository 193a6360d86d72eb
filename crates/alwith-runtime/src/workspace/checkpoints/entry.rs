//! What a checkpoint has for one path, and where that lies in its git tree.
//!
//! The tree has a subtree for each kind, such as `file-644` or `ignored`, so a difference of two trees tells all about
//! a path. Every name in it has a `_` in front, so that none means anything to git.

/// A path below the folder, with `/` between its parts. It need not be UTF-8.
pub type Name = Vec<u8>;

/// The last part of a folder's place, since a git tree cannot have both `a` and `a/b`.
const FOLDER_LEAF: &[u8] = b"-";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// With its permissions.
    File(u32),
    Folder(u32),
    Link,
    Ignored,
    Oversized,
    Unreadable,
    /// A `.git`, the state directory, a socket, a pipe or a device.
    Excluded,
}

impl Kind {
    pub fn has_content(self) -> bool {
        matches!(self, Self::File(_) | Self::Link)
    }

    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// Whether nothing is known of the path and of what lies below it, but that it is there.
    pub fn is_left_out(self) -> bool {
        !self.has_content() && !self.is_folder()
    }

    pub fn word(self) -> String {
        match self {
            Self::File(mode) => format!("file-{mode:o}"),
            Self::Folder(mode) => format!("folder-{mode:o}"),
            Self::Link => "link".into(),
            Self::Ignored => "ignored".into(),
            Self::Oversized => "oversized".into(),
            Self::Unreadable => "unreadable".into(),
            Self::Excluded => "excluded".into(),
        }
    }

    pub fn from_word(word: &[u8]) -> Option<Self> {
        let word = str::from_utf8(word).ok()?;
        Some(match word.split_once('-').unwrap_or((word, "")) {
            ("file", mode) => Self::File(u32::from_str_radix(mode, 8).ok()?),
            ("folder", mode) => Self::Folder(u32::from_str_radix(mode, 8).ok()?),
            ("link", _) => Self::Link,
            ("ignored", _) => Self::Ignored,
            ("oversized", _) => Self::Oversized,
            ("unreadable", _) => Self::Unreadable,
            ("excluded", _) => Self::Excluded,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub kind: Kind,
    /// The id of its content, or of a link's target.
    pub blob: String,
}

/// A path on both sides of something; `None` where it does not exist.
#[derive(Debug, Clone, Default)]
pub struct Change {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Change {
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.old.iter().chain(&self.new).map(|entry| entry.kind)
    }

    /// Both sides, as far as they are files or links.
    pub fn contents(&self) -> (Option<&Entry>, Option<&Entry>) {
        (with_content(self.old.as_ref()), with_content(self.new.as_ref()))
    }
}

pub fn with_content(entry: Option<&Entry>) -> Option<&Entry> {
    entry.filter(|entry| entry.kind.has_content())
}

/// The folders that `name` lies in, the topmost first.
pub fn parents(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', name).map(|at| &name[..at])
}

/// The path in a checkpoint's tree.
pub fn place(name: &[u8], kind: Kind) -> Vec<u8> {
    let mut place = kind.word().into_bytes();
    for part in name.split(|byte| *byte == b'/') {
        place.extend_from_slice(b"/_");
        place.extend_from_slice(part);
    }
    if kind.is_folder() {
        place.push(b'/');
        place.extend_from_slice(FOLDER_LEAF);
    }
    place
}

/// The reverse of [`place`]. It never gives a name that leads out of the folder.
pub fn from_place(place: &[u8]) -> Option<(Name, Kind)> {
    let mut parts = place.split(|byte| *byte == b'/');
    let kind = Kind::from_word(parts.next()?)?;
    let parts = parts.filter(|part| *part != FOLDER_LEAF);
    let parts = parts.map(|part| part.strip_prefix(b"_").filter(|part| !matches!(*part, b"" | b"." | b"..")));
    Some((parts.collect::<Option<Vec<_>>>()?.join(&b'/'), kind))
}

/// `path` between quotes, with git's escapes.
pub fn quoted(path: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in path {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b'\n' => text.push_str("\\n"),
            b'\t' => text.push_str("\\t"),
            b' '..=b'~' => text.push(byte.into()),
            _ => text.push_str(&format!("\\{byte:03o}")),
        }
    }
    text + "\""
}

/// The first few of `names`, for a sentence.
pub fn in_words<'a>(names: impl ExactSizeIterator<Item = &'a Name>) -> String {
    const MOST: usize = 10;
    let count = names.len();
    let first = Vec::from_iter(names.take(MOST).map(|name| format!("{:?}", String::from_utf8_lossy(name)))).join(", ");
    if count > MOST { format!("{first} and {} more", count - MOST) } else { first }
}
