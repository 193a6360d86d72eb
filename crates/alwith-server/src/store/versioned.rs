//! JSON objects that say their `format`, in files and in buckets.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    value: T,
}

pub fn bytes(value: &impl Serialize, format: u32) -> Vec<u8> {
    serde_json::to_vec(&Versioned { format, value }).expect("it is an object with strings for keys")
}

/// Parses an object whose `format` is at most `known`.
pub fn parse<T: DeserializeOwned>(bytes: &[u8], known: u32) -> Result<T> {
    let Versioned::<serde_json::Value> { format, value } = serde_json::from_slice(bytes)?;
    ensure!(format <= known, "it has format {format}, which needs a newer alwith-server");
    Ok(serde_json::from_value(value)?)
}

pub fn read<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T> {
    let read = fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes, known));
    read.with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces a file in one step, which a power cut does not leave empty.
pub fn write(path: &Path, value: &impl Serialize, format: u32) -> Result<()> {
    let write = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it is in no directory")?)?;
        file.write_all(&bytes(value, format))?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
