//! How long a conversation's agent may be idle.

use std::fmt;
use std::time::Duration;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// When a conversation stops an agent that has no work. On the wire it is a number or `"never"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SleepAfter {
    /// After this many milliseconds, or sooner if another conversation needs its place.
    Millis(u64),
    /// Neither with time nor to make room.
    #[default]
    Never,
}

impl From<Duration> for SleepAfter {
    fn from(time: Duration) -> Self {
        u64::try_from(time.as_millis()).map_or(Self::Never, Self::Millis)
    }
}

impl Serialize for SleepAfter {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Millis(millis) => serializer.serialize_u64(*millis),
            Self::Never => serializer.serialize_str("never"),
        }
    }
}

impl<'de> Deserialize<'de> for SleepAfter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SleepAfterVisitor)
    }
}

struct SleepAfterVisitor;

impl Visitor<'_> for SleepAfterVisitor {
    type Value = SleepAfter;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a whole number of milliseconds, 0 or more, or "never""#)
    }

    fn visit_u64<E: Error>(self, millis: u64) -> Result<SleepAfter, E> {
        Ok(SleepAfter::Millis(millis))
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<SleepAfter, E> {
        if word == "never" { Ok(SleepAfter::Never) } else { Err(E::invalid_value(Unexpected::Str(word), &self)) }
    }
}
