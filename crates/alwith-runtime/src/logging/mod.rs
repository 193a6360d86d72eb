//! The daemon's log, on stderr.
//!
//! No line may hold a prompt or a secret. An error's message may quote either, so a refusal is logged by its reason,
//! and a failure of storage through [`cause`].

mod format;
mod stderr;
mod throttle;

use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use format::{Format, Lines};
use tracing::Level;

use crate::core::{Refusal, word};
use crate::metrics::METRICS;

/// The target of lines that are never left out, however many there are. All others are throttled.
pub const EVERY: &str = "every";

const HEADING: &str = "Log";

static FORMAT: OnceLock<Format> = OnceLock::new();

/// The flags.
#[derive(Debug, Args)]
#[group(id = "log-options")]
pub struct Options {
    /// How much to log [default: info for ws://, warn for stdio://]
    #[arg(long, env = "ALWITH_RUNTIME_LOG_LEVEL", value_name = "LEVEL", ignore_case = true, help_heading = HEADING)]
    log_level: Option<LogLevel>,
    /// How to write each line
    #[arg(long, env = "ALWITH_RUNTIME_LOG_FORMAT", value_name = "FORMAT", default_value = "text", help_heading = HEADING)]
    log_format: Format,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
}

/// Starts the log. A stdio runtime shares its host's stderr, and so by default says only what is wrong with itself.
pub fn start(options: &Options, is_stdio: bool) {
    let level = match options.log_level.unwrap_or(if is_stdio { LogLevel::Warn } else { LogLevel::Info }) {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let format = *FORMAT.get_or_init(|| options.log_format);
    let subscriber = tracing_subscriber::fmt().log_internal_errors(false).with_max_level(level);
    subscriber.event_format(Lines(format)).with_writer(|| stderr::Stderr).init();
}

/// Whether this process is a daemon whose log has started.
pub fn has_started() -> bool {
    FORMAT.get().is_some()
}

/// Says why the process fails: plainly, unless its stderr is read as JSON.
pub fn fatal(program: &str, error: &anyhow::Error) {
    if FORMAT.get() == Some(&Format::Json) {
        tracing::error!(target: EVERY, cause = format!("{error:#}"), "{} failed", program.trim_start_matches("alwith-"));
    } else {
        eprintln!("{program}: {error:#}");
    }
}

/// Calls [`count_left_out`] at the end of each of the throttle's periods.
pub async fn keep_time() {
    loop {
        tokio::time::sleep(throttle::PERIOD).await;
        count_left_out();
    }
}

/// Says how many lines were left out since the last call, and lets their kinds through again.
pub fn count_left_out() {
    for (kind, count) in throttle::reset() {
        // At the level of the lines that it stands for, or a quiet log would get it alone.
        if kind.level == Level::ERROR {
            tracing::error!(target: EVERY, like = kind.message, reason = kind.reason, count, "lines left out");
        } else {
            tracing::warn!(target: EVERY, like = kind.message, reason = kind.reason, count, "lines left out");
        }
    }
    if let count @ 1.. = stderr::take_dropped() {
        tracing::warn!(target: EVERY, reason = "stderr was not read", count, "lines left out");
    }
}

/// The cause of a failure of storage. The JSON parser's errors are left out, since they quote what is stored.
pub fn cause(error: &anyhow::Error) -> String {
    let describe = |cause: &(dyn std::error::Error + 'static)| match cause.is::<serde_json::Error>() {
        true => "a stored value is damaged".to_owned(),
        false => cause.to_string(),
    };
    Vec::from_iter(error.chain().map(describe)).join(": ")
}

/// Logs and counts the refusal of a client's request.
pub fn refused_request(client: Option<&str>, method: Option<&str>, refusal: &Refusal) {
    let (reason, limit) = count(refusal);
    tracing::info!(client, method, reason, limit, "request refused");
}

/// The same for an agent's request.
pub fn refused_agent(agent: &str, refusal: &Refusal) {
    let (reason, limit) = count(refusal);
    tracing::info!(agent, reason, limit, "request of an agent refused");
}

/// The same for a connection that has the token.
pub fn refused_connection(peer: impl std::fmt::Display, refusal: &Refusal) {
    let (reason, limit) = count(refusal);
    tracing::warn!(%peer, reason, limit, "connection refused");
}

/// The same for one that has not.
pub fn refused_token(peer: impl std::fmt::Display) {
    let reason = "bad_token";
    METRICS.refused(reason);
    tracing::warn!(%peer, reason, "connection refused");
}

/// Counts a refusal, and gives the word for its reason and the flag of its limit.
fn count(refusal: &Refusal) -> (String, Option<&str>) {
    let (reason, limit) = match refusal {
        Refusal::UnknownMethod => ("unknown_method".into(), None),
        Refusal::BadParams => ("bad_params".into(), None),
        Refusal::Limit(flag) => ("limit".into(), flag.as_deref()),
        Refusal::Other(reason) => (word(reason), None),
    };
    METRICS.refused(&reason);
    (reason, limit)
}
