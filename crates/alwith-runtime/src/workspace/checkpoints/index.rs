//! A store's last checkpoint, with the stamp of each path in it. It only saves work, so a damaged one counts as none.
//! It stays on the disk, since reading it costs little beside the walk.

use std::collections::HashMap;
use std::{fs, io};

use super::Checkpoint;
use super::entry::Kind;
use super::store::Store;

const FILE: &str = "stamps";
const ID_BYTES: usize = 40;

#[derive(Clone, Copy)]
pub struct Known {
    pub kind: Kind,
    /// `None` if the path has to be read again, whatever its stamp.
    pub stamp: Option<u64>,
}

/// The checkpoint's id; for each path its stamp, `kind/name` and a zero byte; and a checksum.
pub struct Index(Vec<u8>);

impl Index {
    pub fn load(store: &Store) -> Option<Self> {
        let mut bytes = fs::read(store.path.join(FILE)).ok()?;
        let (body, checksum) = bytes.split_last_chunk().filter(|(body, _)| body.len() >= ID_BYTES)?;
        let length = (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then_some(body.len())?;
        bytes.truncate(length);
        Some(Self(bytes))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(String::from_utf8_lossy(&self.0[..ID_BYTES]).into_owned())
    }

    pub fn paths(&self) -> HashMap<&[u8], Known> {
        let mut rest = &self.0[ID_BYTES..];
        let paths = std::iter::from_fn(|| {
            let (stamp, record) = rest.split_first_chunk()?;
            let (slash, end) = (memchr::memchr(b'/', record)?, memchr::memchr(0, record)?);
            rest = &record[end + 1..];
            let stamp = u64::from_le_bytes(*stamp);
            let known = Known { kind: Kind::from_word(&record[..slash])?, stamp: (stamp != u64::MAX).then_some(stamp) };
            Some((&record[slash + 1..end], known))
        });
        Vec::from_iter(paths).into_iter().collect()
    }

    pub fn save(store: &Store, checkpoint: &Checkpoint, paths: &[(&[u8], Known)]) -> io::Result<()> {
        let mut bytes = checkpoint.0.clone().into_bytes();
        for (name, known) in paths {
            for piece in
                [&known.stamp.unwrap_or(u64::MAX).to_le_bytes(), known.kind.word().as_bytes(), b"/", name, b"\0"]
            {
                bytes.extend_from_slice(piece);
            }
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        // Some file systems flush a file that is overwritten, and the checksum tells a torn one.
        Self::remove(store)?;
        fs::write(store.path.join(FILE), bytes)
    }

    pub fn remove(store: &Store) -> io::Result<()> {
        super::disk::or_absent(fs::remove_file(store.path.join(FILE)))
    }
}
