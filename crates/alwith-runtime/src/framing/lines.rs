//! Cuts a stream of bytes into whole lines of bounded length.

use memchr::{memchr, memrchr};

/// What becomes of a line that is longer than the limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LongLine {
    /// Its first `limit` bytes stand for it.
    Cut,
    /// It is dropped, with everything after it.
    Fail,
}

/// Collects bytes and gives them back as runs of whole lines, each ending in `\n`.
#[derive(Debug)]
pub struct Splitter {
    buffer: Vec<u8>,
    /// How much of `buffer` is whole lines.
    whole: usize,
    limit: usize,
    long_line: LongLine,
    in_long_line: bool,
}

impl Splitter {
    /// `limit` does not count the newline.
    pub fn new(limit: usize, long_line: LongLine) -> Self {
        Self { buffer: Vec::new(), whole: 0, limit, long_line, in_long_line: false }
    }

    /// Takes in the next bytes of the stream.
    pub fn feed(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() && !self.failed() {
            if self.in_long_line {
                let Some(end) = memchr(b'\n', bytes) else { return };
                self.in_long_line = false;
                bytes = &bytes[end + 1..];
                continue;
            }
            let room = self.limit - (self.buffer.len() - self.whole);
            let window = &bytes[..bytes.len().min(room.saturating_add(1))];
            if let Some(end) = memrchr(b'\n', window) {
                self.buffer.extend_from_slice(&window[..=end]);
                self.whole = self.buffer.len();
                bytes = &bytes[end + 1..];
            } else if window.len() <= room {
                return self.buffer.extend_from_slice(window);
            } else {
                self.in_long_line = true;
                if self.failed() {
                    return self.buffer.truncate(self.whole);
                }
                self.buffer.extend_from_slice(&window[..room]);
                self.buffer.push(b'\n');
                self.whole = self.buffer.len();
                bytes = &bytes[room..];
            }
        }
    }

    /// Ends the stream: a last line needs no newline.
    pub fn finish(&mut self) {
        if self.buffer.len() > self.whole {
            self.buffer.push(b'\n');
            self.whole = self.buffer.len();
        }
    }

    /// Gives up the whole lines collected so far, with the memory that held them.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        (self.whole > 0).then(|| {
            let rest = self.buffer.split_off(std::mem::take(&mut self.whole));
            std::mem::replace(&mut self.buffer, rest)
        })
    }

    /// Whether a line was too long under [`LongLine::Fail`].
    pub fn failed(&self) -> bool {
        self.in_long_line && self.long_line == LongLine::Fail
    }
}

/// The lines of `text`, less their `\n` or `\r\n`.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let end = memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len());
        let line = &rest[..end];
        rest = rest.get(end + 1..).unwrap_or_default();
        Some(line.strip_suffix('\r').unwrap_or(line))
    })
}

/// Bytes as text, with U+FFFD for what is not UTF-8.
pub fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}
