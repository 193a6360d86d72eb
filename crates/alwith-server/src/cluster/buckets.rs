//! A key-value bucket of JSON values.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_nats::jetstream::kv::{Operation, Store, UpdateErrorKind};
use async_nats::jetstream::{self, stream};
use futures_util::TryStreamExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::FORMAT;
use super::nats::{Nats, TIMEOUT};
use crate::store::versioned;

/// A value, if the key has one, and what a compare-and-set must name to replace it.
pub struct Read<T> {
    pub value: Option<T>,
    pub revision: u64,
}

pub struct Bucket {
    name: &'static str,
    /// Zero keeps values for ever.
    time_to_live: Duration,
    context: jetstream::Context,
    store: OnceCell<Store>,
}

impl Bucket {
    pub fn new(nats: &Nats, name: &'static str, time_to_live: Duration) -> Self {
        let mut context = jetstream::new(nats.client.clone());
        context.set_timeout(TIMEOUT);
        Self { name, time_to_live, context, store: OnceCell::new() }
    }

    /// Makes the bucket unless it is there. The library's own would let any replica answer a read, however far behind.
    pub async fn make(&self, replicas: usize) -> Result<()> {
        let config = stream::Config {
            name: format!("KV_{}", self.name),
            subjects: vec![format!("$KV.{}.>", self.name)],
            max_messages_per_subject: 1,
            max_age: self.time_to_live,
            num_replicas: replicas,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            allow_direct: false,
            ..Default::default()
        };
        self.context.get_or_create_stream(config).await.map(drop).map_err(|error| self.cannot("make", error))
    }

    /// A bucket that is missing is an error, never an empty one.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Read<T>> {
        let entry = self.store().await?.entry(key).await.map_err(|error| self.cannot("read", error))?;
        let revision = entry.as_ref().map_or(0, |entry| entry.revision);
        let put = entry.filter(|entry| entry.operation == Operation::Put);
        let value = put.map(|entry| versioned::parse(&entry.value, FORMAT)).transpose();
        Ok(Read { value: value.with_context(|| format!("cannot read {key} in the bucket {}", self.name))?, revision })
    }

    pub async fn put(&self, key: &str, value: &impl Serialize) -> Result<()> {
        let put = self.store().await?.put(key, versioned::bytes(value, FORMAT).into()).await;
        put.map(drop).map_err(|error| self.cannot("write to", error))
    }

    /// Writes the value if the key is still at `revision`, and tells whether it was.
    pub async fn swap(&self, key: &str, revision: u64, value: &impl Serialize) -> Result<bool> {
        match self.store().await?.update(key, versioned::bytes(value, FORMAT).into(), revision).await {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(false),
            Err(error) => Err(self.cannot("write to", error)),
        }
    }

    pub async fn keys(&self) -> Result<Vec<String>> {
        let keys = self.store().await?.keys().await.map_err(|error| self.cannot("list", error))?;
        keys.try_collect().await.map_err(|error| self.cannot("list", error))
    }

    async fn store(&self) -> Result<&Store> {
        let found = self.store.get_or_try_init(|| self.context.get_key_value(self.name)).await;
        found.map_err(|error| self.cannot("find", error))
    }

    /// The library's errors name their causes themselves.
    fn cannot(&self, verb: &str, error: impl std::fmt::Display) -> anyhow::Error {
        anyhow!("cannot {verb} the bucket {} in NATS: {error}", self.name)
    }
}
