//! What a runtime and a keeper say to each other.
//!
//! A message is a tag byte, a little-endian u64 number, a little-endian u32 length and that many bytes. A keeper
//! outlives an upgrade of the runtime, so tags keep their meaning for ever and both sides skip those that they do not
//! know. The keeper speaks first, and its [`Hello`] begins with its [`VERSION`].

use std::time::Duration;

/// The version of this protocol.
pub const VERSION: u64 = 1;

/// The size of a message's header.
pub const HEADER: usize = 13;

/// No message is longer; a header that says so is damage.
pub const MAX_PAYLOAD: usize = 1 << 30;

/// A keeper stops reading its agent while this much is unacknowledged.
pub const WINDOW: usize = 1024 * 1024;

/// A runtime acknowledges once it has committed this much. It is less than [`WINDOW`], so neither waits for the other.
pub const ACKNOWLEDGE_AFTER: usize = 64 * 1024;

/// A message as it travels.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    /// What it is.
    pub tag: u8,
    /// The number of a record or an input, or another single value.
    pub number: u64,
    /// The rest.
    pub payload: Vec<u8>,
}

impl Message {
    fn new(tag: u8, number: u64, payload: Vec<u8>) -> Self {
        Self { tag, number, payload }
    }

    /// The bytes that go in front of the payload.
    pub fn header(&self) -> [u8; HEADER] {
        let mut header = [self.tag; HEADER];
        header[1..9].copy_from_slice(&self.number.to_le_bytes());
        header[9..].copy_from_slice(&(self.payload.len() as u32).to_le_bytes());
        header
    }

    /// A message with a zeroed payload of the right length, for the reader to fill.
    pub fn from_header(header: [u8; HEADER]) -> std::io::Result<Self> {
        let [tag, number @ .., a, b, c, d] = header;
        let length = u32::from_le_bytes([a, b, c, d]) as usize;
        if length > MAX_PAYLOAD {
            return Err(std::io::Error::new(std::io::ErrorKind::InvalidData, "a keeper message is too long"));
        }
        Ok(Self::new(tag, u64::from_le_bytes(number), vec![0; length]))
    }

    /// What it counts for against the [`WINDOW`], with a share for its bookkeeping.
    pub fn weight(&self) -> usize {
        self.payload.len() + 128
    }
}

/// The keeper's first message on each connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hello {
    /// The keeper's [`VERSION`].
    pub version: u64,
    /// The keeper's process id.
    pub pid: u32,
    /// The number of the last input that it took.
    pub taken: u64,
}

/// What a keeper is to run, in the environment that the keeper itself was given.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Program {
    /// The limit of a line of stdout.
    pub max_frame: usize,
    /// Where a line of stderr is cut.
    pub max_stderr_line: usize,
    /// The working directory.
    pub cwd: String,
    /// The executable and its arguments.
    pub argv: Vec<String>,
}

/// From the runtime to a keeper.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    /// The first order on each connection. A runtime repeats it to have the records sent again.
    Attach {
        /// Send the records after this one.
        record: u64,
        /// How long to wait for another runtime when this connection ends.
        linger: Duration,
        /// Given by the runtime that made the keeper.
        program: Option<Program>,
    },
    /// Write these bytes to the agent. A repeated number is ignored; 0 is outside the numbering.
    Input(u64, Vec<u8>),
    /// Every record up to this one is committed.
    Acknowledge(u64),
    /// End the agent and everything that it started.
    Stop,
    /// When the agent is ended, give it this long to leave by itself. A keeper of the first release skips this.
    Grace(Duration),
    /// Pause this long before each line of stdout.
    Pace(Duration),
}

/// What happened at a keeper. Records are numbered from 1 and kept until they are acknowledged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Record {
    /// The agent runs under this process id.
    Started(u32),
    /// The agent could not be started. A last record.
    NotStarted(String),
    /// Whole lines of stdout.
    Stdout(Vec<u8>),
    /// Whole lines of stderr.
    Stderr(Vec<u8>),
    /// The agent's pipe took the inputs up to this one.
    Written(u64),
    /// The agent's stdin is closed, though it runs on.
    WriteFailed(String),
    /// A line of stdout passed this limit, and the agent is being stopped.
    TooLong(usize),
    /// The agent and its whole tree are gone. A last record.
    Exited(Status),
    /// A record of a later version.
    Unknown,
}

/// How a process ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Status {
    /// Its exit code.
    pub code: Option<i32>,
    /// The name of the signal that ended it.
    pub signal: Option<String>,
}

/// Small payloads are text fields with a NUL after each, which no path or argument can hold.
fn join(fields: impl IntoIterator<Item = String>) -> Vec<u8> {
    fields.into_iter().flat_map(|field| field.into_bytes().into_iter().chain([0])).collect()
}

fn split(payload: &[u8]) -> std::vec::IntoIter<String> {
    String::from_utf8_lossy(payload).split_terminator('\0').map(str::to_owned).collect::<Vec<_>>().into_iter()
}

fn next<T: std::str::FromStr>(fields: &mut impl Iterator<Item = String>) -> Option<T> {
    fields.next()?.parse().ok()
}

impl Hello {
    /// Its message.
    pub fn encode(self) -> Message {
        Message::new(b'H', self.version, join([self.pid.to_string(), self.taken.to_string()]))
    }

    /// `None` if `message` is something else.
    pub fn decode(message: &Message) -> Option<Self> {
        let fields = &mut (message.tag == b'H').then(|| split(&message.payload))?;
        Some(Self { version: message.number, pid: next(fields)?, taken: next(fields)? })
    }
}

impl Order {
    /// Its message.
    pub fn encode(self) -> Message {
        match self {
            Self::Attach { record, linger, program } => {
                let program = program.into_iter().flat_map(|Program { max_frame, max_stderr_line, cwd, argv }| {
                    [max_frame.to_string(), max_stderr_line.to_string(), cwd].into_iter().chain(argv)
                });
                Message::new(b'a', record, join([linger.as_millis().to_string()].into_iter().chain(program)))
            }
            Self::Input(number, bytes) => Message::new(b'i', number, bytes),
            Self::Acknowledge(record) => Message::new(b'k', record, Vec::new()),
            Self::Stop => Message::new(b's', 0, Vec::new()),
            Self::Grace(time) => Message::new(b'g', time.as_millis() as u64, Vec::new()),
            Self::Pace(pause) => Message::new(b'p', pause.as_millis() as u64, Vec::new()),
        }
    }

    /// `None` for an order of a later version.
    pub fn decode(Message { tag, number, payload }: Message) -> Option<Self> {
        Some(match tag {
            b'a' => {
                let fields = &mut split(&payload);
                let linger = Duration::from_millis(next(fields)?);
                let mut program = || {
                    let (max_frame, max_stderr_line, cwd) = (next(fields)?, next(fields)?, fields.next()?);
                    Some(Program { max_frame, max_stderr_line, cwd, argv: fields.collect() })
                };
                Self::Attach { record: number, linger, program: program() }
            }
            b'i' => Self::Input(number, payload),
            b'k' => Self::Acknowledge(number),
            b's' => Self::Stop,
            b'g' => Self::Grace(Duration::from_millis(number)),
            b'p' => Self::Pace(Duration::from_millis(number)),
            _ => return None,
        })
    }
}

impl Record {
    /// Its message, as record `number`.
    pub fn encode(self, number: u64) -> Message {
        let (tag, payload) = match self {
            Self::Started(pid) => (b'S', join([pid.to_string()])),
            Self::NotStarted(why) => (b'N', join([why])),
            Self::Stdout(lines) => (b'O', lines),
            Self::Stderr(lines) => (b'E', lines),
            Self::Written(input) => (b'W', join([input.to_string()])),
            Self::WriteFailed(why) => (b'F', join([why])),
            Self::TooLong(limit) => (b'L', join([limit.to_string()])),
            Self::Exited(Status { code, signal }) => {
                (b'X', join([code.map(|code| code.to_string()).unwrap_or_default(), signal.unwrap_or_default()]))
            }
            Self::Unknown => (b'?', Vec::new()),
        };
        Message::new(tag, number, payload)
    }

    /// The record in `message`.
    pub fn decode(Message { tag, payload, .. }: Message) -> Self {
        let fields = &mut match tag {
            b'O' => return Self::Stdout(payload),
            b'E' => return Self::Stderr(payload),
            _ => split(&payload),
        };
        let known = match tag {
            b'S' => next(fields).map(Self::Started),
            b'N' => fields.next().map(Self::NotStarted),
            b'W' => next(fields).map(Self::Written),
            b'F' => fields.next().map(Self::WriteFailed),
            b'L' => next(fields).map(Self::TooLong),
            b'X' => {
                Some(Self::Exited(Status { code: next(fields), signal: fields.next().filter(|name| !name.is_empty()) }))
            }
            _ => None,
        };
        known.unwrap_or(Self::Unknown)
    }

    /// Whether no record follows this one.
    pub fn is_last(&self) -> bool {
        matches!(self, Self::NotStarted(_) | Self::Exited(_))
    }
}
