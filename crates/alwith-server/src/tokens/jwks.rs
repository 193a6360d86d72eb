//! An identity provider's published keys, which it may change at any time.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use alwith_runtime::embedding::http_client::{Client, Url};
use anyhow::{Context, Result, ensure};
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 1024 * 1024;

/// How often the keys are read again, so that one which was withdrawn stops working.
const REFRESH: Duration = Duration::from_secs(5 * 60);

/// Anybody can send an unknown `kid`, so that has the keys read no more often than this.
const LEAST_PAUSE: Duration = Duration::from_secs(5);

type Key = (Option<String>, DecodingKey);

#[derive(Clone)]
pub struct KeySet(Arc<Shared>);

struct Shared {
    client: Client,
    keys: RwLock<Vec<Key>>,
    /// When an unknown `kid` last had the keys read. It is held meanwhile, so that others wait for the outcome.
    last_miss: Mutex<Option<Instant>>,
}

impl KeySet {
    /// Reads the keys, now and from time to time.
    pub async fn fetch(url: &str) -> Result<Self> {
        let url = Url::parse(url)?;
        ensure!(url.is_https() || url.is_loopback(), "its address must be https, or anybody on the way could sign");
        let client = Client::new(url, TIMEOUT)?;
        let set = Self(Arc::new(Shared { client, keys: RwLock::default(), last_miss: Mutex::default() }));
        set.read().await?;
        let refreshed = set.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(REFRESH).await;
                refreshed.read_again().await;
            }
        });
        Ok(set)
    }

    /// The key with this id. A token may leave the id out if there is only one key.
    pub async fn find(&self, id: Option<&str>) -> Option<DecodingKey> {
        if let Some(key) = self.known(id) {
            return Some(key);
        }
        let mut last_miss = self.0.last_miss.lock().await;
        if last_miss.is_none_or(|at| at.elapsed() >= LEAST_PAUSE) {
            self.read_again().await;
            *last_miss = Some(Instant::now());
        }
        self.known(id)
    }

    fn known(&self, id: Option<&str>) -> Option<DecodingKey> {
        let keys = self.0.keys.read().unwrap_or_else(PoisonError::into_inner);
        let found = keys.iter().find(|(known, _)| if id.is_some() { known.as_deref() == id } else { keys.len() == 1 });
        found.map(|(_, key)| key.clone())
    }

    /// While the provider is away, the keys that it last gave hold.
    async fn read_again(&self) {
        if let Err(error) = self.read().await {
            tracing::warn!(cause = format!("{error:#}"), "cannot read the keys of --jwks");
        }
    }

    async fn read(&self) -> Result<()> {
        let shared = self.0.clone();
        let keys = tokio::task::spawn_blocking(move || download(&shared.client)).await??;
        *self.0.keys.write().unwrap_or_else(PoisonError::into_inner) = keys;
        Ok(())
    }
}

fn download(client: &Client) -> Result<Vec<Key>> {
    #[derive(Deserialize)]
    struct Published {
        keys: Vec<Value>,
    }
    let mut response = client.get()?;
    ensure!(response.status().is_success(), "{} answered HTTP {}", client.url(), response.status());
    let body = response.body_mut().with_config().limit(MAX_BYTES).read_to_vec()?;
    let published: Published = serde_json::from_slice(&body).ok().context("it is no JSON Web Key Set")?;
    let keys = Vec::from_iter(published.keys.into_iter().filter_map(signing_key));
    ensure!(!keys.is_empty(), "it has no public key for signatures");
    Ok(keys)
}

/// A set may hold keys for encryption, and of kinds unknown here. A shared secret that is published is none.
fn signing_key(published: Value) -> Option<Key> {
    let jwk: Jwk = serde_json::from_value(published).ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
    matches!(jwk.common.public_key_use, None | Some(PublicKeyUse::Signature)).then_some((jwk.common.key_id, key))
}
