//! The symmetric signature of the Standard Webhooks specification.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use hmac::{Hmac, Mac};
use sha2::Sha256;

/// The specification's shortest key.
const MIN_KEY_BYTES: usize = 24;

pub struct Secret(Hmac<Sha256>);

impl Secret {
    /// Reads `whsec_<base64>`. The error quotes nothing of it.
    pub fn parse(text: &str) -> Result<Self> {
        let encoded = text.trim().strip_prefix("whsec_").context("it does not begin with whsec_")?;
        let key = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('='));
        let key = key.ok().context("what follows whsec_ is not base64")?;
        ensure!(key.len() >= MIN_KEY_BYTES, "it has {} bytes, and needs {MIN_KEY_BYTES} or more", key.len());
        Ok(Self(Hmac::new_from_slice(&key).expect("HMAC takes a key of any length")))
    }

    /// The value of the header `webhook-signature`.
    pub fn sign(&self, id: &str, timestamp: &str, body: &str) -> String {
        let signature = self.0.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
        format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes()))
    }
}
