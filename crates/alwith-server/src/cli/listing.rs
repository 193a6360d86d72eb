//! `spaces list`. Every figure is taken from outside the sandbox, so a space cannot report its own.

use std::io::{self, Write};

use alwith_runtime::embedding::{ProcessTable, print_table, sanitize};
use anyhow::Result;
use bytesize::ByteSize;
use serde::Serialize;
use serde_json::json;

use crate::cluster;
use crate::cluster::operator::Cluster;
use crate::sandbox::control::Supervisor;
use crate::store::{self, Key, Store, tree};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    generation: u64,
    directory: String,
    disk_bytes: u64,
    running: bool,
    /// The supervisor's.
    pid: Option<u32>,
    memory_bytes: u64,
    /// When its runtime last started, ended or logged.
    last_used: Option<String>,
}

pub async fn print(store: &Store, as_json: bool) -> Result<()> {
    let processes = ProcessTable::with_memory();
    let mut rows = Vec::new();
    for key in store.keys()? {
        match describe(store, key, &processes).await {
            Ok(row) => rows.extend(row),
            Err(error) => eprintln!("{}: {error:#}", crate::NAME),
        }
    }
    rows.sort_by(|one, other| one.name.cmp(&other.name));
    if as_json {
        return Ok(writeln!(io::stdout(), "{}", sanitize::json(&rows))?);
    }
    if !store.copies_aside().is_empty() {
        eprintln!("Some copies were set aside; --aside lists them.");
    }
    let cells = rows.into_iter().map(|row| {
        let (state, memory) = match row.running {
            true => ("running", ByteSize::b(row.memory_bytes).to_string()),
            false => ("stopped", "-".into()),
        };
        let last_used = row.last_used.unwrap_or_else(|| "-".into());
        vec![state.into(), ByteSize::b(row.disk_bytes).to_string(), memory, last_used, sanitize::line(&row.name)]
    });
    Ok(print_table(&["STATE", "DISK", "MEMORY", "LAST USED", "SPACE"], cells)?)
}

pub fn print_aside(store: &Store, as_json: bool) -> Result<()> {
    let copies = store.copies_aside();
    if as_json {
        let rows = copies.iter().map(|(record, directory)| {
            json!({"name": record.name, "generation": record.generation, "directory": directory.display().to_string()})
        });
        return Ok(writeln!(io::stdout(), "{}", sanitize::json(&Vec::from_iter(rows)))?);
    }
    let cells = copies.iter().map(|(record, directory)| {
        vec![
            record.generation.to_string(),
            ByteSize::b(tree::size(directory)).to_string(),
            sanitize::line(&record.name),
        ]
    });
    Ok(print_table(&["GENERATION", "DISK", "SPACE"], cells)?)
}

/// The spaces of all hosts, as the directory has them.
pub async fn print_all(options: &cluster::Options, as_json: bool) -> Result<()> {
    let cluster = Cluster::connect(options).await?;
    if let Some(host) = cluster.awaited().await? {
        eprintln!("The directory is not whole: it waits for the host {}.", sanitize::line(&host));
    }
    let rows = cluster.spaces().await?;
    if as_json {
        return Ok(writeln!(io::stdout(), "{}", sanitize::json(&rows))?);
    }
    let cells =
        rows.iter().map(|row| vec![sanitize::line(&row.host), row.generation.to_string(), sanitize::line(&row.name)]);
    Ok(print_table(&["HOST", "GENERATION", "SPACE"], cells)?)
}

/// `None` for a space that was deleted meanwhile.
async fn describe(store: &Store, key: Key, processes: &ProcessTable) -> Result<Option<Row>> {
    let Some(record) = store.record(key)? else { return Ok(None) };
    let directory = store.space(key);
    let pid = Supervisor::find(store, key).await.map(|supervisor| supervisor.pid);
    let logged = directory.join(store::LOG).metadata().and_then(|log| log.modified());
    Ok(Some(Row {
        name: record.name,
        generation: record.generation,
        directory: directory.display().to_string(),
        disk_bytes: tree::size(&directory),
        running: pid.is_some(),
        pid,
        memory_bytes: pid.map_or(0, |pid| processes.usage_below(pid).1),
        last_used: logged.ok().map(|time| humantime::format_rfc3339_seconds(time).to_string()),
    }))
}
