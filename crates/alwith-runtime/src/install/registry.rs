//! Reads the ACP registry, and decides how an entry would be installed here. Nothing in an entry is trusted.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use alwith_api::{Checksum, Distribution};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::archive::{self, Format};
use super::download;
use super::packages::Package;
use crate::config::installed::is_id;
use crate::http_client::Url;

const MAX_BYTES: u64 = 8 << 20;
const MAX_ENTRIES: usize = 10_000;
const TIMEOUT: Duration = Duration::from_secs(60);

pub struct Registry {
    pub entries: BTreeMap<String, Entry>,
    /// For each entry that was not understood, which it is and why.
    pub skipped: Vec<String>,
}

pub struct Entry {
    pub id: String,
    pub version: String,
    fields: Value,
}

/// How to install an entry, and run it.
pub struct Plan {
    pub source: Source,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

pub enum Source {
    Archive { url: String, sha256: Option<String>, format: Format, command: PathBuf },
    Npm(Package),
    Uv(Package),
}

impl Source {
    pub fn distribution(&self) -> Distribution {
        match self {
            Self::Archive { .. } => Distribution::Binary,
            Self::Npm(_) => Distribution::Npx,
            Self::Uv(_) => Distribution::Uvx,
        }
    }

    pub fn checksum(&self) -> Checksum {
        match self {
            Self::Archive { sha256: Some(_), .. } => Checksum::Sha256,
            Self::Archive { sha256: None, .. } => Checksum::None,
            Self::Npm(_) | Self::Uv(_) => Checksum::PackageManager,
        }
    }
}

impl Registry {
    pub fn fetch(address: &str) -> Result<Self> {
        let url = Url::parse(address)?;
        let context = format!("cannot read the registry at {url}");
        let read = || {
            let mut json = Vec::new();
            download::open(url, TIMEOUT)?.into_reader().take(MAX_BYTES + 1).read_to_end(&mut json)?;
            ensure!(json.len() as u64 <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
            Self::parse(&json)
        };
        read().context(context)
    }

    fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Listing<'a> {
            #[serde(borrow)]
            agents: Vec<&'a RawValue>,
        }
        let Listing { agents } = serde_json::from_slice(json).context("it is not a list of agents in JSON")?;
        ensure!(agents.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        let mut registry = Self { entries: BTreeMap::new(), skipped: Vec::new() };
        for (number, raw) in (1..).zip(agents) {
            match Entry::parse(raw) {
                Ok(entry) if registry.entries.contains_key(&entry.id) => {
                    registry.skipped.push(format!("entry {number}: {} is listed twice", entry.id));
                }
                Ok(entry) => drop(registry.entries.insert(entry.id.clone(), entry)),
                Err(error) => registry.skipped.push(format!("entry {number}: {error:#}")),
            }
        }
        Ok(registry)
    }
}

#[derive(Deserialize)]
struct Binary {
    archive: String,
    sha256: Option<String>,
    cmd: String,
}

#[derive(Deserialize)]
struct Packaged {
    package: String,
}

#[derive(Deserialize)]
struct Invocation {
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| anyhow!("{:.200}", error.to_string()))
}

/// This machine, as the registry names it.
fn platform() -> String {
    let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    format!("{system}-{}", std::env::consts::ARCH)
}

impl Entry {
    fn parse(raw: &RawValue) -> Result<Self> {
        let fields: Value = serde_json::from_str(raw.get())?;
        let id = fields["id"].as_str().context("it has no id")?;
        ensure!(is_id(id), "the id {:?} is not up to 64 small letters, digits, - and _", format!("{id:.100}"));
        let version = fields["version"].as_str().with_context(|| format!("{id} has no version"))?;
        ensure!(is_version(version), "the version of {id} is not up to 64 letters, digits and . + - _ !");
        Ok(Self { id: id.into(), version: version.into(), fields })
    }

    /// A field that is there for people, if it is text.
    pub fn text(&self, field: &str) -> Option<String> {
        self.fields[field].as_str().map(Into::into)
    }

    pub fn name(&self) -> String {
        self.text("name").unwrap_or_else(|| self.id.clone())
    }

    /// The first distribution that can be installed here. One that nothing checks comes last.
    pub fn plan(&self, registry: &str) -> Result<Plan> {
        let offered = &self.fields["distribution"];
        let (binary, npx, uvx) = (&offered["binary"][platform()], &offered["npx"], &offered["uvx"]);
        let package = |value: &Value| read::<Packaged>(value).map(|it| it.package);
        let sources = [
            ("binary", binary, read(binary).and_then(|binary| archive_source(binary, registry))),
            ("npx", npx, package(npx).and_then(|it| Package::of_npm(&it, &self.version)).map(Source::Npm)),
            ("uvx", uvx, package(uvx).and_then(|it| Package::of_uv(&it, &self.version)).map(Source::Uv)),
        ];
        let (mut plans, mut faults) = (Vec::new(), Vec::new());
        for (kind, fields, source) in sources.into_iter().filter(|(_, fields, _)| !fields.is_null()) {
            match source.and_then(|source| Plan::new(source, fields)) {
                Ok(plan) => plans.push(plan),
                Err(error) => faults.push(format!("{kind}: {error:#}")),
            }
        }
        match plans.into_iter().min_by_key(|plan| plan.source.checksum() == Checksum::None) {
            Some(plan) => Ok(plan),
            None if faults.is_empty() => bail!("it has no distribution for {}", platform()),
            None => bail!("{}", faults.join("; ")),
        }
    }
}

impl Plan {
    fn new(source: Source, fields: &Value) -> Result<Self> {
        let Invocation { args, env } = read(fields)?;
        let (args, env) = (args.unwrap_or_default(), env.unwrap_or_default());
        let has_nul = args.iter().chain(env.keys()).chain(env.values()).any(|text| text.contains('\0'));
        ensure!(!has_nul, "args or env holds a NUL character");
        ensure!(env.keys().all(|name| !name.is_empty() && !name.contains('=')), "env has a name that no variable can");
        Ok(Self { source, args, env })
    }
}

fn is_version(text: &str) -> bool {
    let is_plain = |char: char| char.is_ascii_alphanumeric() || ".+-_!".contains(char);
    text.len() <= 64 && text.starts_with(|char: char| char.is_ascii_alphanumeric()) && text.chars().all(is_plain)
}

fn archive_source(Binary { archive: url, sha256, cmd }: Binary, registry: &str) -> Result<Source> {
    let parsed = Url::parse(&url).context("the archive's address cannot be used")?;
    let is_sha256 = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(sha256.as_deref().is_none_or(is_sha256), "sha256 is not 64 hexadecimal digits");
    let is_protected = parsed.is_https() || sha256.is_some() || !Url::parse(registry)?.is_https();
    ensure!(is_protected, "the archive has neither an https address nor a checksum");
    let command = archive::path_inside(&cmd).context("cmd cannot be used")?;
    ensure!(command.file_name().is_some(), "cmd names no file");
    Ok(Source::Archive { format: Format::of(parsed.path())?, url, sha256, command })
}
