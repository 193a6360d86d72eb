//! Every bound of the runtime, with its flag and its default.

use std::sync::LazyLock;
use std::time::Duration;

use alwith_api::{Reason, ResponseError};
use bytesize::ByteSize;
use clap::{Args, FromArgMatches};

/// A frame is also kept as one value in a table, where escaping may double it and SQLite takes 1,000,000,000 bytes.
const LARGEST_FRAME: ByteSize = ByteSize::mib(256);

/// As a tree, a JSON value takes a hundred bytes or more, however short it is as text.
const MOST_VALUES: usize = 500_000;

const SESSIONS: &str = "Sessions and conversations";
const CHECKPOINTS: &str = "Checkpoints";

/// The limits, as flags.
#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// Sessions that one agent brings up unasked, such as those of its subagents
    #[arg(long, value_name = "N", default_value_t = 1024, help_heading = SESSIONS)]
    pub max_announced_sessions: usize,
    /// How long a conversation's agent may take to open its session, or to set an option
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = duration, help_heading = SESSIONS)]
    pub open_timeout: Duration,
    /// Agents that run for conversations. A turn that finds no place puts the longest idle one to sleep, or waits
    #[arg(long, value_name = "N", value_parser = at_least_one, help_heading = SESSIONS)]
    pub max_awake: Option<usize>,
    /// Stderr kept of all agents together; at most a sixteenth of --max-history
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = size, help_heading = SESSIONS)]
    pub max_stderr_history: usize,
    /// How long a turn waits for the checkpoint before it, and for the one after it
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = CHECKPOINTS)]
    pub checkpoint_timeout: Duration,
    /// How long git may take, with your hooks, to commit or to make a worktree
    #[arg(long, value_name = "TIME", default_value = "5min", value_parser = duration, help_heading = CHECKPOINTS)]
    pub git_timeout: Duration,
    /// Files and folders in a checkpoint; a folder with more gets none
    #[arg(long, value_name = "N", default_value_t = 200_000, help_heading = CHECKPOINTS)]
    pub max_checkpoint_files: usize,
    /// The files in a checkpoint together; at most a quarter of --max-history
    #[arg(long, value_name = "SIZE", default_value = "1GiB", value_parser = size, help_heading = CHECKPOINTS)]
    pub max_checkpoint_size: usize,
    /// One file in a checkpoint; a larger one is left out
    #[arg(long, value_name = "SIZE", default_value = "16MiB", value_parser = size, help_heading = CHECKPOINTS)]
    pub max_checkpoint_file_size: usize,

    /// One frame, either way; an agent that exceeds it is stopped
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = frame_size)]
    pub max_frame: usize,
    /// Where a line of stderr is cut
    #[arg(long, value_name = "SIZE", default_value = "64KiB", value_parser = frame_size)]
    pub max_stderr_line: usize,
    /// Unread input waiting for one agent or module
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = size)]
    pub max_input: usize,
    /// The result of `sessionReplay`
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = size)]
    pub max_replay: usize,
    /// History kept for one session, after compression
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    pub max_session_history: usize,
    /// History kept in all, after compression
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = size)]
    pub max_history: usize,
    /// Live agents
    #[arg(long, value_name = "N", default_value_t = 1024)]
    pub max_agents: usize,
    /// WebSocket connections
    #[arg(long, value_name = "N", default_value_t = 1024)]
    pub max_connections: usize,
    /// Open requests of one connection, and of one agent
    #[arg(long, value_name = "N", default_value_t = 4096)]
    pub max_requests: usize,
    /// How long an agent may take to answer `initialize`
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = duration)]
    pub handshake_timeout: Duration,
    /// How long an agent may take to end a cancelled turn
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    pub cancel_timeout: Duration,
    /// How long a WebSocket peer may be silent
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    pub silence_timeout: Duration,
    /// How long a module may take to answer
    #[arg(long, value_name = "TIME", default_value = "120s", value_parser = duration)]
    pub module_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        let flags = Self::augment_args(clap::Command::new("limits")).get_matches_from(["limits"]);
        Self::from_arg_matches(&flags).expect("every limit has a default")
    }
}

fn at_least_one(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|count| *count > 0).ok_or_else(|| "expected a whole number, 1 or more".into())
}

/// Reads `65536`, `64MiB` and the like.
pub fn size(text: &str) -> Result<usize, String> {
    usize::try_from(text.parse::<ByteSize>()?.as_u64()).map_err(|error| error.to_string())
}

fn frame_size(text: &str) -> Result<usize, String> {
    let bytes = size(text)?;
    if bytes as u64 > LARGEST_FRAME.as_u64() { Err(format!("at most {LARGEST_FRAME}")) } else { Ok(bytes) }
}

/// Reads `500ms`, `10min` and the like; a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| error.to_string())?,
    };
    // Deadlines are sums, which must not overflow.
    Ok(duration.min(Duration::from_secs(u32::MAX.into())))
}

/// The refusal of `what`, which would pass the limit of `bytes` set by `flag`.
pub fn too_large(what: &str, bytes: usize, flag: &str) -> ResponseError {
    ResponseError::refused(
        Reason::Limit,
        format!("{what} exceeds the limit of {} (--{flag})", ByteSize::b(bytes as u64)),
    )
}

/// The refusal of one more than `count` of `what`.
pub fn too_many(what: &str, count: usize, flag: &str) -> ResponseError {
    ResponseError::refused(Reason::Limit, format!("the limit of {count} {what} is reached (--{flag})"))
}

/// The flag that the message of [`too_large`] or [`too_many`] names.
pub fn flag_in(message: &str) -> Option<String> {
    let (_, flag) = message.strip_suffix(')')?.rsplit_once("(--")?;
    // An agent's error may look like the runtime's, so only a real flag counts.
    static FLAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let command = Limits::augment_args(clap::Command::new("limits"));
        command.get_arguments().filter_map(|flag| Some(flag.get_long()?.to_owned())).collect()
    });
    FLAGS.iter().any(|known| known == flag).then(|| format!("--{flag}"))
}

/// Refuses `what`, whose text is `json`, if it has too many values to be read into a tree.
pub fn check_values(what: &str, json: &str) -> Result<(), ResponseError> {
    let (mut rest, mut values) = (json.as_bytes(), 1);
    while values + rest.len() > MOST_VALUES
        && let Some((byte, after)) = rest.split_first()
    {
        values += usize::from(matches!(byte, b',' | b'[' | b'{'));
        rest = if *byte == b'"' { after_string(after) } else { after };
        if values > MOST_VALUES {
            let message = format!("{what} exceeds the limit of {MOST_VALUES} JSON values");
            return Err(ResponseError::refused(Reason::Limit, message));
        }
    }
    Ok(())
}

/// What follows the closing quote of the string that `text` is the inside of.
fn after_string(mut text: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', text) {
        if text[at] == b'"' {
            return &text[at + 1..];
        }
        text = text.get(at + 2..).unwrap_or_default();
    }
    &[]
}
