//! Writes one checkpoint, as changes to another, through `git fast-import`.

use std::io::{BufWriter, Write};
use std::process::{Child, ChildStdin, Stdio};

use alwith_api::ResponseError;

use super::entry::{Entry, Kind, place, quoted};
use super::store::Store;
use super::{Checkpoint, pruning};
use crate::workspace::git;

/// Git makes trees only for a commit. Its branch is dropped before git would write it, so no lock is ever taken.
const BEGINNING: &str = "commit refs/heads/import\ncommitter alwith <> 0 +0000\ndata 0\n";
const END: &str = "ls \"\"\n\nreset refs/heads/import\n\ndone\n";

pub const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

pub struct Import<'a> {
    store: &'a Store,
    git: Child,
    /// `None` once git has stopped reading. Its exit says why.
    input: Option<BufWriter<ChildStdin>>,
}

impl<'a> Import<'a> {
    /// The caller has locked `store` for writing.
    pub fn begin(store: &'a Store, conversation: &str, base: Option<&Checkpoint>) -> Result<Self, ResponseError> {
        store.prepare_import(conversation)?;
        pruning::remove_leftovers(store);
        let mut command = store.git();
        command.args(["fast-import", "--quiet", "--done", "--depth=0"]);
        // Git sets up zlib for each object. Unpadded, glibc's heap grows and shrinks each time, which doubles the cost.
        command.env("MALLOC_TOP_PAD_", "4194304");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut git = command.spawn().map_err(git::unstarted)?;
        let input = git.stdin.take().map(|stdin| BufWriter::with_capacity(64 * 1024, stdin));
        let mut import = Self { store, git, input };
        import.write(BEGINNING.as_bytes());
        if let Some(base) = base.filter(|base| base.0 != EMPTY_TREE) {
            import.write(format!("M 040000 {} \"\"\n", base.0).as_bytes());
        }
        Ok(import)
    }

    /// All removals have to come before the additions, since a file may have become a folder.
    pub fn remove(&mut self, name: &[u8], kind: Kind) {
        self.write(format!("D {}\n", quoted(&place(name, kind))).as_bytes());
    }

    pub fn add(&mut self, name: &[u8], kind: Kind, content: &[u8]) {
        self.write(format!("M 100644 inline {}\ndata {}\n", quoted(&place(name, kind)), content.len()).as_bytes());
        self.write(content);
        self.write(b"\n");
    }

    /// Adds what the store has already.
    pub fn add_stored(&mut self, name: &[u8], entry: &Entry) {
        match entry.kind {
            Kind::Folder(_) => self.add(name, entry.kind, b""),
            kind => self.write(format!("M 100644 {} {}\n", entry.blob, quoted(&place(name, kind))).as_bytes()),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.input.is_none()
    }

    fn write(&mut self, bytes: &[u8]) {
        self.input.take_if(|input| input.write_all(bytes).is_err());
    }

    pub fn finish(mut self) -> Result<Checkpoint, ResponseError> {
        self.write(END.as_bytes());
        drop(self.input);
        let output = self.git.wait_with_output().map_err(git::unstarted)?;
        let listing = String::from_utf8_lossy(&output.stdout);
        match listing.split_whitespace().nth(2) {
            Some(tree) if output.status.success() => Ok(Checkpoint(tree.into())),
            _ => {
                pruning::remove_leftovers(self.store);
                let complaint = String::from_utf8_lossy(&output.stderr);
                let cause = complaint.lines().next().unwrap_or_default();
                Err(git::failed(
                    format!("git cannot store the checkpoint ({}) {cause:.500}", output.status).trim().into(),
                ))
            }
        }
    }
}
