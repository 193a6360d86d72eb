//! `spaces`: what an operator does with the spaces in a server's directory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_runtime::embedding::sanitize;
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use futures_util::future::join_all;

use super::listing;
use crate::cluster;
use crate::cluster::operator::{self, Cluster};
use crate::sandbox::control::{Supervisor, stop_and_lock};
use crate::serve::DIR_VARIABLE;
use crate::store::{self, Key, Record, Store, archive};

#[derive(Subcommand)]
pub enum Command {
    /// List the spaces in --dir, with their size and use; or, with --nats alone, those of all hosts
    List {
        /// The server's directory
        #[arg(long, env = DIR_VARIABLE, value_name = "DIR", required_unless_present = "nats")]
        dir: Option<PathBuf>,
        /// List the copies that were set aside
        #[arg(long, requires = "dir")]
        aside: bool,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        cluster: cluster::Options,
    },
    /// Print what a space's runtime has logged
    Log {
        #[command(flatten)]
        place: Place,
        space: String,
    },
    /// End a space's agents and its runtime. Its next client starts it again
    Stop {
        #[command(flatten)]
        place: Place,
        #[arg(required_unless_present = "all")]
        space: Option<String>,
        /// Stop every space
        #[arg(long, conflicts_with = "space")]
        all: bool,
    },
    /// Stop a space, and write it to an archive (.tar.zst)
    Export {
        #[command(flatten)]
        place: Place,
        space: String,
        file: PathBuf,
        /// Export the copy of it that was last set aside
        #[arg(long)]
        aside: bool,
    },
    /// Make a space of an archive
    Import {
        #[command(flatten)]
        place: Place,
        space: String,
        file: PathBuf,
        /// If there is a space of that name, stop it and set it aside
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        cluster: cluster::Options,
    },
    /// Stop a space, and delete it with all its data
    Delete {
        #[command(flatten)]
        place: Place,
        space: String,
        #[command(flatten)]
        cluster: cluster::Options,
    },
}

/// Where the spaces are.
#[derive(Args)]
pub struct Place {
    /// The server's directory
    #[arg(long, env = DIR_VARIABLE, value_name = "DIR")]
    dir: PathBuf,
}

impl Place {
    fn open(&self) -> Result<Arc<Store>> {
        Store::open(&self.dir).map(Arc::new)
    }

    /// Opens the directory, which must have this space.
    fn find(&self, space: &str) -> Result<(Arc<Store>, Key)> {
        let (store, key) = (self.open()?, Key::of(space));
        ensure!(store.space(key).exists(), "there is no space {space:?} in {}", self.dir.display());
        Ok((store, key))
    }
}

pub async fn run(command: Command) -> Result<()> {
    let done = match command {
        Command::List { dir: Some(dir), aside: true, json, .. } => {
            return listing::print_aside(&Store::open(&dir)?, json);
        }
        Command::List { dir: Some(dir), json, .. } => return listing::print(&Store::open(&dir)?, json).await,
        Command::List { dir: None, json, cluster, .. } => return listing::print_all(&cluster, json).await,
        Command::Log { place, space } => log(&place, &space)?,
        Command::Stop { place, space: Some(space), .. } => {
            let (store, key) = place.find(&space)?;
            if stop(&store, key).await { format!("Stopped {space:?}.") } else { format!("{space:?} is not running.") }
        }
        Command::Stop { place, space: None, .. } => {
            let store = place.open()?;
            let stopped = join_all(store.keys_left_running()?.into_iter().map(|key| stop(&store, key))).await;
            format!("Spaces stopped: {}.", stopped.into_iter().filter(|ran| *ran).count())
        }
        Command::Export { place, space, file, aside } => {
            let exported = export(&place, &space, &file, aside).await;
            exported.with_context(|| format!("cannot export to {}", file.display()))?
        }
        Command::Import { place, space, file, replace, cluster } => {
            let imported = import(&place, &space, &file, replace, &cluster).await;
            imported.with_context(|| format!("cannot import {}", file.display()))?
        }
        Command::Delete { place, space, cluster } => delete(&place, &space, &cluster).await?,
    };
    Ok(writeln!(io::stdout(), "{}", sanitize::text(&done))?)
}

fn log(place: &Place, space: &str) -> Result<String> {
    let (store, key) = place.find(space)?;
    let log = store.space(key).join(store::LOG);
    let bytes = [log.with_extension("log.1"), log].map(|file| std::fs::read(file).unwrap_or_default()).concat();
    Ok(String::from_utf8_lossy(&bytes).trim_end().to_owned())
}

/// Tells whether the space ran.
async fn stop(store: &Store, key: Key) -> bool {
    let Some(supervisor) = Supervisor::find(store, key).await else { return false };
    supervisor.stop().await;
    true
}

/// The cluster and the host's name in it, if the directory is a host's.
async fn membership(store: &Store, options: &cluster::Options) -> Result<Option<(Cluster, String)>> {
    if !cluster::is_member(store) {
        ensure!(!options.is_given(), "{} is no host's yet; start a host there first", store.root.display());
        return Ok(None);
    }
    ensure!(options.is_given(), "{} is a host's in a cluster, so this needs --nats", store.root.display());
    Ok(Some((Cluster::connect(options).await?, operator::host_of(store)?)))
}

async fn export(place: &Place, space: &str, file: &Path, aside: bool) -> Result<String> {
    if aside {
        let store = place.open()?;
        let copy = store.copies_aside().into_iter().rfind(|(record, _)| record.name == space);
        let (record, directory) = copy.with_context(|| format!("no copy of {space:?} was set aside here"))?;
        archive::Export::begin(file)?.write(&directory, &stop_and_lock(&store, record.key()).await?)?;
    } else {
        let (store, key) = place.find(space)?;
        archive::Export::begin(file)?.write(&store.space(key), &stop_and_lock(&store, key).await?)?;
    }
    Ok(format!("Exported {space:?} to {}.", file.display()))
}

async fn import(place: &Place, space: &str, file: &Path, replace: bool, options: &cluster::Options) -> Result<String> {
    std::fs::File::open(file)?;
    let is_new = Store::open(&place.dir).is_err();
    let (store, key) = (Arc::new(Store::create(&place.dir)?), Key::of(space));
    let membership = membership(&store, options).await?;
    // Asked again after each wait, during which a client may have made the space.
    let check = async || if replace { Ok(()) } else { require_free(&store, membership.as_ref(), space).await };
    check().await?;
    store.clear_scratch()?;
    // First, so that a bad archive costs a running space no turn.
    let unpacked = archive::unpack(&store, file)?;
    check().await?;
    let lock = stop_and_lock(&store, key).await?;
    check().await?;
    let here = store.record(key).ok().flatten().map_or(0, |record| record.generation);
    let mut record = Record::new(space, unpacked.record.generation.max(here).saturating_add(1));
    let mut former_host = None;
    if let Some((cluster, _)) = &membership {
        record.generation = record.generation.max(cluster.next_generation(space).await?);
        former_host = cluster.find(space).await?.map(|found| found.host);
    }
    // On the disk before the directory names it, so that an import which is broken off leaves its user a space.
    let replaced = unpacked.install(&record, &lock)?;
    if let Some((cluster, host)) = &membership {
        eprintln!("Taking {space:?} from any other host. One that does not answer is waited for, up to 15 s.");
        let moved = cluster.move_space(&record, host, former_host).await;
        moved.context("it is on this host's disk, but another may still serve the space; import it again")?;
    }
    Ok(match replaced {
        Some(former) => format!("Imported {space:?}. Its former data is in {}.", former.display()),
        None if is_new => format!("Imported {space:?} into {}, which no server has used yet.", store.root.display()),
        None => format!("Imported {space:?}."),
    })
}

async fn require_free(store: &Store, membership: Option<&(Cluster, String)>, space: &str) -> Result<()> {
    ensure!(!store.space(Key::of(space)).exists(), "there is a space {space:?} already; --replace sets it aside");
    let Some((cluster, _)) = membership else { return Ok(()) };
    if let Some(found) = cluster.find(space).await? {
        bail!("the host {} has a space {space:?} already; --replace sets it aside", found.host);
    }
    if let Some(host) = cluster.awaited().await? {
        bail!("the directory waits for the host {host}, which may have a space {space:?}; --replace sets that aside");
    }
    Ok(())
}

async fn delete(place: &Place, space: &str, options: &cluster::Options) -> Result<String> {
    let (store, key) = (place.open()?, Key::of(space));
    let membership = membership(&store, options).await?;
    // The host whose entry goes: this one, or one that is forgotten and so cannot end it itself.
    let mut entered_for = None;
    if let Some((cluster, here)) = &membership
        && let Some(found) = cluster.find(space).await?
    {
        if found.host != *here && !cluster.is_forgotten(&found.host).await? {
            ensure!(store.has_data_of(key), "the space {space:?} is on the host {}; delete it there", found.host);
            store.delete(&stop_and_lock(&store, key).await?)?;
            return Ok(format!("Deleted the old copies of {space:?} here. The space is on the host {}.", found.host));
        }
        entered_for = Some(found.host);
    }
    ensure!(entered_for.is_some() || store.has_data_of(key), "there is no space {space:?} in {}", place.dir.display());
    let lock = stop_and_lock(&store, key).await?;
    let generation = store.record(key).ok().flatten().map_or(0, |record| record.generation);
    store.delete(&lock)?;
    if let Some((cluster, here)) = &membership {
        cluster.delete_space(space, entered_for.as_ref().unwrap_or(here), generation).await?;
    }
    Ok(format!("Deleted {space:?}."))
}
