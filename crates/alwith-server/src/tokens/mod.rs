//! Tokens: JWTs that name a space and what their bearer may do there.

mod jwks;
mod keys;

use std::time::Duration;

use alwith_api::AccessLevel;
use anyhow::{Result, ensure};
use clap::Args;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::keys::Keys;
pub use self::keys::{SECRET_FILE, secret};
use crate::clock::now;
use crate::store::Store;

pub const DEFAULT_AUDIENCE: &str = "alwith-server";
pub const AUDIENCE_VARIABLE: &str = "ALWITH_SERVER_AUDIENCE";
pub const ISSUER_VARIABLE: &str = "ALWITH_SERVER_ISSUER";

/// A socket is ended after this long at the latest, since a timer cannot be set to any time at all.
const LONGEST_CONNECTION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The flags.
#[derive(Debug, Args)]
#[group(id = "token-options")]
#[command(next_help_heading = "Tokens")]
pub struct Options {
    /// Take tokens signed for this public key (PEM), in place of those signed with ALWITH_SERVER_SECRET
    #[arg(long, value_name = "FILE", conflicts_with = "jwks")]
    pub public_key: Option<std::path::PathBuf>,
    /// Take tokens signed for the keys at this address
    #[arg(long, value_name = "URL")]
    jwks: Option<String>,
    /// What a token's `aud` must be
    #[arg(long, env = AUDIENCE_VARIABLE, value_name = "TEXT", default_value = DEFAULT_AUDIENCE)]
    audience: String,
    /// What a token's `iss` must be [default: anything]
    #[arg(long, env = ISSUER_VARIABLE, value_name = "TEXT")]
    issuer: Option<String>,
}

/// What a token allows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The space's name.
    #[serde(rename = "sub")]
    pub space: String,
    pub access: AccessLevel,
    /// The one conversation that a watcher may see.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
}

#[derive(Deserialize)]
struct Claims {
    #[serde(flatten)]
    grant: Grant,
    exp: f64,
}

/// Checks tokens.
pub struct Verifier {
    keys: Keys,
    audience: String,
    issuer: Option<String>,
}

impl Verifier {
    /// Without a key among the options or in the environment, it takes the secret in `store`.
    pub async fn new(options: &Options, store: Option<&Store>) -> Result<Self> {
        let keys = Keys::load(options, store).await?;
        Ok(Self { keys, audience: options.audience.clone(), issuer: options.issuer.clone() })
    }

    /// What `token` allows and for how long, or what is wrong with it. That never quotes the token.
    pub async fn verify(&self, token: &str) -> Result<(Grant, Duration), &'static str> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "it is no signed JWT")?;
        let key = self.keys.find(header.kid.as_deref()).await.ok_or("no key has its kid")?;
        let mut validation = Validation::new_for_family(key.family());
        // The issuer's clock may be a little ahead, so `nbf` keeps the library's leeway. `exp` gets none, below.
        validation.validate_nbf = true;
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["exp", "aud"]);
        if let Some(issuer) = &self.issuer {
            validation.set_issuer(&[issuer]);
            validation.required_spec_claims.insert("iss".into());
        }
        let decoded = jsonwebtoken::decode::<Claims>(token, &key, &validation);
        let Claims { grant, exp } = decoded.map_err(|error| describe(error.kind()))?.claims;
        if grant.access == AccessLevel::Full && grant.conversation.is_some() {
            return Err("only a watch token can be limited to a conversation");
        }
        let left = exp - now().as_secs_f64();
        if left <= 0.0 {
            return Err(describe(&ErrorKind::ExpiredSignature));
        }
        Ok((grant, Duration::from_secs_f64(left.min(LONGEST_CONNECTION.as_secs_f64()))))
    }
}

fn describe(error: &ErrorKind) -> &'static str {
    match error {
        ErrorKind::ExpiredSignature => "it has expired",
        ErrorKind::ImmatureSignature => "it is not valid yet",
        ErrorKind::InvalidAudience => "it is for another audience",
        ErrorKind::InvalidIssuer => "it is from another issuer",
        ErrorKind::InvalidAlgorithm => "its algorithm does not fit the server's key",
        ErrorKind::MissingRequiredClaim(claim) if claim == "iss" => "it names no issuer",
        ErrorKind::MissingRequiredClaim(_) | ErrorKind::InvalidClaimFormat(_) | ErrorKind::Json(_) => {
            "it needs the claims sub (a string), exp, aud, and access (full or watch)"
        }
        _ => "its signature is wrong",
    }
}

/// Makes a token that a server with this secret takes.
pub fn sign(grant: &Grant, valid_for: Duration, audience: &str, issuer: Option<&str>, secret: &str) -> Result<String> {
    ensure!(
        grant.access == AccessLevel::Watch || grant.conversation.is_none(),
        "--conversation needs --access watch: whoever can prompt an agent can read the whole space"
    );
    let mut claims = json!(grant);
    claims["aud"] = audience.into();
    claims["exp"] = ((now() + valid_for).as_secs_f64().ceil() as u64).into();
    if let Some(issuer) = issuer {
        claims["iss"] = issuer.into();
    }
    Ok(jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(secret.as_bytes())?)?)
}
