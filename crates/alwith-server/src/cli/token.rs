//! `token`: signs a token with the server's secret, for trying it out.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use alwith_api::AccessLevel;
use alwith_runtime::embedding::limits;
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::serve::DIR_VARIABLE;
use crate::store::Store;
use crate::tokens::{self, AUDIENCE_VARIABLE, DEFAULT_AUDIENCE, Grant, ISSUER_VARIABLE};

#[derive(clap::Args)]
pub struct Options {
    /// The space's name
    space: String,
    /// The server's directory, whose secret is used unless ALWITH_SERVER_SECRET is set
    #[arg(long, env = DIR_VARIABLE, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// What the token allows
    #[arg(long, value_name = "LEVEL", default_value = "full", value_parser = access_level())]
    access: AccessLevel,
    /// The one conversation that a watcher may see
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// How long it holds
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = limits::duration)]
    expires: Duration,
    /// The server's --audience
    #[arg(long, env = AUDIENCE_VARIABLE, value_name = "TEXT", default_value = DEFAULT_AUDIENCE)]
    audience: String,
    /// The server's --issuer
    #[arg(long, env = ISSUER_VARIABLE, value_name = "TEXT")]
    issuer: Option<String>,
}

fn access_level() -> impl TypedValueParser<Value = AccessLevel> {
    PossibleValuesParser::new(["full", "watch"]).try_map(|word| serde_json::from_value::<AccessLevel>(word.into()))
}

pub fn run(options: Options) -> Result<()> {
    let store = options.dir.as_deref().map(Store::create).transpose()?;
    let has_secret = || store.as_ref().is_some_and(|store| store.root.join(tokens::SECRET_FILE).exists());
    let (had_secret, secret) = (has_secret(), tokens::secret(store.as_ref())?);
    if has_secret() && !had_secret {
        eprintln!(
            "That --dir had no secret, so one was made. A server with another --dir, or with ALWITH_SERVER_SECRET, refuses this token."
        );
    }
    let grant = Grant { space: options.space, access: options.access, conversation: options.conversation };
    let token = tokens::sign(&grant, options.expires, &options.audience, options.issuer.as_deref(), &secret)?;
    Ok(writeln!(io::stdout(), "{token}")?)
}
