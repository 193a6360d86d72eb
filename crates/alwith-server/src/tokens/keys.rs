//! The keys that tokens are checked with. A server has one kind, so a token cannot choose another.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use jsonwebtoken::DecodingKey;

use super::Options;
use super::jwks::KeySet;
use crate::store::Store;

const SECRET_VARIABLE: &str = "ALWITH_SERVER_SECRET";
pub const SECRET_FILE: &str = "secret";

/// RFC 7518 asks for a key as long as the hash.
const MIN_SECRET_BYTES: usize = 32;

pub enum Keys {
    One(DecodingKey),
    Published(KeySet),
}

impl Keys {
    pub async fn load(options: &Options, store: Option<&Store>) -> Result<Self> {
        if let Some(url) = &options.jwks {
            return KeySet::fetch(url).await.map(Self::Published).context("cannot use the keys of --jwks");
        }
        if let Some(file) = &options.public_key {
            let key = read_public_key(file).with_context(|| format!("cannot use the public key {}", file.display()));
            return key.map(Self::One);
        }
        Ok(Self::One(DecodingKey::from_secret(secret(store)?.as_bytes())?))
    }

    pub async fn find(&self, id: Option<&str>) -> Option<DecodingKey> {
        match self {
            Self::One(key) => Some(key.clone()),
            Self::Published(set) => set.find(id).await,
        }
    }
}

/// The shared secret: the one in the environment, or else the one that `store` keeps.
pub fn secret(store: Option<&Store>) -> Result<String> {
    let (secret, source) = match std::env::var(SECRET_VARIABLE) {
        Ok(secret) => (secret, SECRET_VARIABLE.into()),
        Err(_) => {
            let store = store.with_context(|| {
                format!("there is no key for tokens: set {SECRET_VARIABLE}, --public-key or --jwks")
            })?;
            (store.kept_secret(SECRET_FILE)?, store.root.join(SECRET_FILE).display().to_string())
        }
    };
    ensure!(
        secret.len() >= MIN_SECRET_BYTES,
        "the secret in {source} has {} bytes, and needs {MIN_SECRET_BYTES} or more; `openssl rand -hex 32` makes one",
        secret.len()
    );
    Ok(secret)
}

fn read_public_key(file: &Path) -> Result<DecodingKey> {
    let text = std::fs::read_to_string(file)?;
    ensure!(!text.contains("PRIVATE KEY"), "it is a private key; `openssl pkey -pubout` gives the public one");
    let pem = text.as_bytes();
    let key = DecodingKey::from_rsa_pem(pem).or_else(|_| DecodingKey::from_ec_pem(pem));
    key.or_else(|_| DecodingKey::from_ed_pem(pem)).ok().context("it is no RSA, EC or Ed25519 key in PEM form")
}
