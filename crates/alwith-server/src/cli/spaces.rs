//! `spaces`: what an operator does with the spaces in a server's directory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alwith_runtime::embedding::sanitize;
use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Subcommand};
use futures_util::future::join_all;

use super::listing;
use crate::sandbox::control::{Supervisor, stop_and_lock};
use crate::serve::DIR_VARIABLE;
use crate::store::{self, Key, Record, Store, archive};

#[derive(Subcommand)]
pub enum Command {
    /// List the spaces, with their size and use
    List {
        #[command(flatten)]
        place: Place,
        /// Print a JSON array
        #[arg(long)]
        json: bool,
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
    },
    /// Stop a space, and delete it with all its data
    Delete {
        #[command(flatten)]
        place: Place,
        space: String,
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
        Command::List { place, json } => return listing::print(&*place.open()?, json).await,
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
        Command::Export { place, space, file } => {
            let (store, key) = place.find(&space)?;
            let lock = stop_and_lock(&store, key).await?;
            archive::export(&store, &lock, &file).with_context(|| format!("cannot write {}", file.display()))?;
            format!("Exported {space:?} to {}.", file.display())
        }
        Command::Import { place, space, file, replace } => {
            let imported = import(&place, &space, &file, replace).await;
            imported.with_context(|| format!("cannot import {}", file.display()))?
        }
        Command::Delete { place, space } => {
            let (store, key) = place.find(&space)?;
            store.delete(&stop_and_lock(&store, key).await?)?;
            format!("Deleted {space:?}.")
        }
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

async fn import(place: &Place, space: &str, file: &Path, replace: bool) -> Result<String> {
    // A mistyped name must not cost a running space its turns.
    std::fs::File::open(file)?;
    let (store, key) = (Arc::new(Store::create(&place.dir)?), Key::of(space));
    let refuse_to_replace = || match store.space(key).exists() && !replace {
        true => bail!("there is a space {space:?} already; --replace sets it aside"),
        false => Ok(()),
    };
    refuse_to_replace()?;
    let lock = stop_and_lock(&store, key).await?;
    refuse_to_replace()?;
    let unpacked = archive::unpack(&store, &lock, file)?;
    let here = store.record(key).ok().flatten().map_or(0, |record| record.generation);
    let record = Record::new(space, unpacked.record.generation.max(here).saturating_add(1));
    Ok(match unpacked.install(&record)? {
        Some(former) => format!("Imported {space:?}. Its former data is in {}.", former.display()),
        None => format!("Imported {space:?}."),
    })
}
