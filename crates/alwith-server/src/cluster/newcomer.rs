//! A server that has run alone brings spaces whose generations mean nothing to the cluster. It may join only if none of
//! their names is known there.

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::TICK;
use super::directory::{AT_ONCE, Directory};
use crate::store::{Key, Store};

/// How many names an error gives.
const NAMED: usize = 10;

pub async fn check(store: &Store, directory: &Directory, replicas: usize) -> Result<()> {
    let keys = store.keys()?;
    if keys.is_empty() {
        return Ok(());
    }
    let taken = loop {
        match find_taken(directory, &keys, replicas).await {
            Ok(taken) => break taken,
            Err(error) => tracing::warn!(cause = format!("{error:#}"), "cannot join with spaces yet"),
        }
        tokio::time::sleep(TICK).await;
    };
    if !taken.is_empty() {
        let names = Vec::from_iter(taken.iter().take(NAMED).filter_map(|key| Some(store.record(*key).ok()??.name)));
        bail!(
            "the cluster has or had spaces with the names of {} here, such as {names:?}; export and delete those here, \
             join, and then import them",
            taken.len()
        );
    }
    Ok(())
}

async fn find_taken(directory: &Directory, keys: &[Key], replicas: usize) -> Result<Vec<Key>> {
    directory.make_buckets(replicas).await?;
    if let Some(host) = directory.read_register().await?.as_ref().and_then(|register| register.awaited().next()) {
        bail!("the directory waits for the host {host}");
    }
    let reads =
        stream::iter(keys).map(|key| async move { anyhow::Ok(directory.entry(*key).await?.value.map(|_| *key)) });
    reads.buffer_unordered(AT_ONCE).try_filter_map(|taken| async move { Ok(taken) }).try_collect().await
}
