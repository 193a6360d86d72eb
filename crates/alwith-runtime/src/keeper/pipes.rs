//! The threads that work an agent's stdin, stdout and stderr.

use std::io::{ErrorKind, Read, Write};
use std::process::ChildStdin;
use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use super::Keeper;
use super::protocol::Record;
use crate::framing::lines::{LongLine, Splitter};

const CHUNK: usize = 64 * 1024;

/// More than a pipe can hold. Whoever writes more after the tree has ended is not part of it.
const AFTER_END: usize = 4 * 1024 * 1024;

/// An agent that is dying closes its stdin too, and then its exit is the better report.
const DYING: Duration = Duration::from_millis(300);

/// What to do with the agent's stdin.
pub enum StdinOrder {
    /// Write the input of this number.
    Write(u64, Vec<u8>),
    /// Close it.
    Close,
}

impl Keeper {
    /// Passes inputs to the agent until it is to be stopped.
    pub(super) fn write_stdin(&self, mut stdin: ChildStdin, inputs: &Receiver<StdinOrder>) {
        while let Ok(StdinOrder::Write(number, bytes)) = inputs.recv() {
            if let Err(error) = stdin.write_all(&bytes) {
                if !self.shared.wait_at_most(DYING, |state| state.status.is_some() || state.stop) {
                    self.spool.push(Record::WriteFailed(error.to_string()));
                }
                return;
            }
            self.spool.push(Record::Written(number));
        }
    }

    /// Records the agent's stdout, and has it stopped if a line passes `limit`.
    pub(super) fn read_stdout(&self, pipe: impl Read, limit: usize) {
        let mut splitter = Splitter::new(limit, LongLine::Fail);
        self.read(pipe, &mut splitter, |lines| {
            if self.shared.read(|state| state.pace.is_zero()) {
                self.spool.push(Record::Stdout(lines));
                return;
            }
            for line in lines.split_inclusive(|byte| *byte == b'\n') {
                self.shared
                    .wait_at_most(self.shared.read(|state| state.pace), |state| state.ended || state.pace.is_zero());
                self.spool.push(Record::Stdout(line.to_vec()));
            }
        });
        if splitter.failed() {
            self.spool.push(Record::TooLong(limit));
            self.shared.update(|state| state.stop = true);
        }
    }

    /// Records the agent's stderr.
    pub(super) fn read_stderr(&self, pipe: impl Read, limit: usize) {
        self.read(pipe, &mut Splitter::new(limit, LongLine::Cut), |lines| {
            self.spool.push(Record::Stderr(lines));
        });
    }

    fn read(&self, mut pipe: impl Read, splitter: &mut Splitter, record: impl Fn(Vec<u8>)) {
        let mut chunk = vec![0; CHUNK];
        let mut after_end = 0;
        while !splitter.failed() && after_end < AFTER_END {
            self.spool.wait_for_room();
            self.waiting_readers.fetch_add(1, Ordering::SeqCst);
            let read = pipe.read(&mut chunk);
            self.waiting_readers.fetch_sub(1, Ordering::SeqCst);
            self.reads.fetch_add(1, Ordering::SeqCst);
            match read {
                Ok(length @ 1..) => {
                    splitter.feed(&chunk[..length]);
                    after_end += if self.shared.read(|state| state.ended) { length } else { 0 };
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => break,
            }
            if let Some(lines) = splitter.take() {
                record(lines);
            }
        }
        splitter.finish();
        if let Some(lines) = splitter.take() {
            record(lines);
        }
    }

    /// Waits until all that the ended agent wrote is recorded. If a stranger holds its pipes open, they never close,
    /// so readers that have had nothing to read for a while count as finished.
    pub(super) fn drain_pipes(&self) {
        self.spool.lift_window();
        let mut idle_at = None;
        while !self.shared.wait_at_most(DYING, |state| state.open_pipes == 0) {
            let all_wait = self.waiting_readers.load(Ordering::SeqCst) == self.shared.read(|state| state.open_pipes);
            let idle = all_wait.then(|| self.reads.load(Ordering::SeqCst));
            if idle.is_some() && idle == idle_at {
                return;
            }
            idle_at = idle;
        }
    }
}
