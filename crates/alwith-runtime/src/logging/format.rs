//! Makes one line of each event. Whatever a value holds, it cannot end the line, pose as another field, or act on a
//! terminal.

use std::fmt::{self, Write};
use std::time::SystemTime;

use clap::ValueEnum;
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

use super::{EVERY, throttle};

const OURS: [&str; 2] = [env!("CARGO_CRATE_NAME"), "alwith_server"];

/// Clients choose some values, such as an agent's id, at any length.
const MAX_VALUE_BYTES: usize = 512;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub struct Lines(pub Format);

impl<S, N> FormatEvent<S, N> for Lines
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut writer: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let metadata = event.metadata();
        // Libraries have made no promise about what they log.
        if !metadata.module_path().is_some_and(|path| OURS.iter().any(|name| path.starts_with(name))) {
            return Ok(());
        }
        let mut fields = Fields::default();
        event.record(&mut fields);
        let reason = fields.values.get("reason").and_then(Value::as_str);
        if metadata.target() != EVERY && !throttle::lets_through(metadata, &fields.message, reason) {
            return Ok(());
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let line = match self.0 {
            Format::Text => text(&time, *metadata.level(), fields)?,
            Format::Json => json(&time, *metadata.level(), fields),
        };
        writeln!(writer, "{}", escape(&line))
    }
}

fn text(time: &str, level: Level, fields: Fields) -> Result<String, fmt::Error> {
    let is_word = |text: &str| text.chars().all(|char| char.is_alphanumeric() || "-_.:/@".contains(char));
    let mut line = format!("{time} {:<5} {}", level.as_str(), fields.message);
    for (name, value) in &fields.values {
        match value.as_str().filter(|text| !text.is_empty() && is_word(text)) {
            Some(word) => write!(line, " {name}={word}")?,
            None => write!(line, " {name}={value}")?,
        }
    }
    Ok(line)
}

fn json(time: &str, level: Level, fields: Fields) -> String {
    let mut line = Map::new();
    line.insert("time".into(), time.into());
    line.insert("level".into(), level.as_str().to_ascii_lowercase().into());
    line.insert("message".into(), fields.message.into());
    line.extend(fields.values);
    Value::Object(line).to_string()
}

/// Writes control characters, other line breaks and changes of direction as JSON's escapes.
fn escape(line: &str) -> String {
    let mut safe = String::with_capacity(line.len());
    for char in line.chars() {
        if char.is_control() || matches!(char, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe += &format!("\\u{:04x}", char as u32);
        } else {
            safe.push(char);
        }
    }
    safe
}

#[derive(Default)]
struct Fields {
    message: String,
    values: Map<String, Value>,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        let mut kept = value[..value.floor_char_boundary(MAX_VALUE_BYTES)].to_owned();
        if kept.len() < value.len() {
            kept.push('…');
        }
        if field.name() == "message" {
            self.message = kept;
        } else {
            self.values.insert(field.name().into(), kept.into());
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.values.insert(field.name().into(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.values.insert(field.name().into(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.values.insert(field.name().into(), value.into());
    }
}
