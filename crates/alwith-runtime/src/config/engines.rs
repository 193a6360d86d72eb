//! The engine table: the ways to launch an agent that this runtime offers.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use alwith_api::Launch;
use anyhow::{Context, Result, anyhow, ensure};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::environment::inherited;

/// The variable that holds the table as JSON.
pub const VARIABLE: &str = "ALWITH_RUNTIME_ENGINES";

/// The engines that are offered without a table: name, ACP executable, arguments, the command that installs it.
pub const WELL_KNOWN: [(&str, &str, &[&str], &str); 7] = [
    ("claude", "claude-agent-acp", &[], "npm install -g @agentclientprotocol/claude-agent-acp"),
    ("codex", "codex-acp", &[], "npm install -g @agentclientprotocol/codex-acp"),
    ("copilot", "copilot", &["--acp"], "npm install -g @github/copilot"),
    ("gemini", "gemini", &["--acp"], "npm install -g @google/gemini-cli"),
    ("opencode", "opencode", &["acp"], "npm install -g opencode-ai"),
    ("qwen", "qwen", &["--acp"], "npm install -g @qwen-code/qwen-code"),
    ("vibe", "vibe-acp", &[], "uv tool install mistral-vibe"),
];

const SYNTAX: &str = r" (it must be plain JSON: straight quotes, no comments, and \\ for each \ of a path)";

/// A way to launch an agent.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Engine {
    /// The executable: a path, or a name to look for on the agent's PATH.
    pub command: String,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    acp_version: Option<u8>,
}

/// The engines by name.
#[derive(Debug, Clone, Default)]
pub struct Engines(pub BTreeMap<String, Engine>);

/// What a keeper needs to run an agent.
#[derive(Debug, Clone)]
pub struct Resolved {
    /// The executable and its arguments.
    pub argv: Vec<String>,
    /// The agent's whole environment.
    pub env: BTreeMap<OsString, OsString>,
}

impl Engines {
    /// Whether the operator gives a table, in `file` or in [`VARIABLE`].
    pub fn is_fixed(file: Option<&Path>) -> bool {
        file.is_some() || std::env::var_os(VARIABLE).is_some()
    }

    /// The table in `file`, else the one in [`VARIABLE`], else `demo` and the well-known engines on PATH.
    pub fn load(file: Option<&Path>, own_executable: &Path) -> Result<Self> {
        if let Some(file) = file {
            let table = std::fs::read(file).map_err(Into::into).and_then(|bytes| {
                Self::parse(str::from_utf8(&bytes).map_err(|error| {
                    let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
                    anyhow!("line {line} is in another encoding; save the file as UTF-8")
                })?)
            });
            return table.with_context(|| format!("cannot read the engine table {}", file.display()));
        }
        if let Some(text) = std::env::var_os(VARIABLE) {
            return Self::parse(&text.to_string_lossy())
                .with_context(|| format!("cannot read the engine table in {VARIABLE}"));
        }
        let engine = |command: &str, args: &[&str]| Engine {
            command: command.into(),
            args: Some(args.iter().copied().map(Into::into).collect()),
            ..Engine::default()
        };
        let found = WELL_KNOWN.into_iter().filter(|(_, command, ..)| which::which(command).is_ok());
        let demo = ("demo".to_owned(), engine(&own_executable.to_string_lossy(), &["demo-agent"]));
        Ok(Self(found.map(|(name, command, args, _)| (name.to_owned(), engine(command, args))).chain([demo]).collect()))
    }

    fn parse(text: &str) -> Result<Self> {
        let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let table = serde_path_to_error::deserialize(&mut json).map_err(|error| {
            let hint = if error.inner().is_syntax() { SYNTAX } else { "" };
            anyhow!(without_quoted_value(&error.to_string()) + hint)
        })?;
        json.end()?;
        Ok(table)
    }
}

/// serde quotes a string that is in the wrong place, and that string may be a key.
fn without_quoted_value(message: &str) -> String {
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}string, expected{after}"),
        _ => message.to_owned(),
    }
}

impl<'de> Deserialize<'de> for Engines {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// A plain map would let the second of two engines with one name silently replace the first.
impl<'de> Visitor<'de> for Engines {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(r#"an object such as {"codex": {"command": "codex-acp"}}"#)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if self.0.contains_key(&name) {
                return Err(A::Error::custom(format!("engine {name} is listed twice")));
            }
            self.0.insert(name, map.next_value_seed(Checked)?);
        }
        Ok(self)
    }
}

/// Reads an engine and checks it before its closing brace is left, so that an error has that line.
struct Checked;

impl<'de> DeserializeSeed<'de> for Checked {
    type Value = Engine;

    fn deserialize<D: serde::Deserializer<'de>>(self, deserializer: D) -> Result<Engine, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Checked {
    type Value = Engine;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object with a command")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Engine, A::Error> {
        let engine = Engine::deserialize(MapAccessDeserializer::new(map))?;
        engine.check().map(|()| engine).map_err(A::Error::custom)
    }
}

impl Engine {
    /// One that is offered the newest version of ACP.
    pub fn new(command: String, args: Vec<String>, env: BTreeMap<String, String>) -> Self {
        Self { command, args: Some(args), env: Some(env), acp_version: None }
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.command.trim().is_empty(), "command is empty");
        ensure!(matches!(self.offer(), 1 | 2), "acpVersion must be 1 or 2");
        let mut argv = self.args.iter().flatten().chain([&self.command]);
        ensure!(!argv.any(|word| word.contains('\0')), "command or args holds a NUL character");
        Ok(())
    }

    /// The ACP version to offer it.
    pub fn offer(&self) -> u8 {
        self.acp_version.unwrap_or(2)
    }

    /// Works out the command line and environment of `launch`. A relative command is relative to `base_dir`.
    pub fn resolve(&self, launch: &Launch, base_dir: &Path) -> Result<Resolved> {
        let cwd = PathBuf::from(launch.cwd.clone().unwrap_or_default());
        ensure!(cwd.is_dir(), "the working directory {} (cwd) does not exist", cwd.display());
        // Names differ by case everywhere but on Windows.
        let name = |name: &str| OsString::from(if cfg!(windows) { name.to_ascii_uppercase() } else { name.into() });
        let set = |(key, value): (&String, &String)| (name(key), OsString::from(value));
        let mut env: BTreeMap<OsString, OsString> = inherited(&cwd, Some(base_dir))
            .map(|(key, value)| (key.to_str().map_or(key.clone(), name), value))
            .collect();
        env.extend(self.env.iter().flatten().map(set));
        for key in launch.env_remove.iter().flatten() {
            env.remove(&name(key));
        }
        env.extend(launch.env.iter().flatten().map(set));

        let command = &self.command;
        let executable =
            which::which_in(command, env.get(&name("PATH")), base_dir).map_err(|_| match base_dir.join(command) {
                _ if Path::new(command).components().count() == 1 && command.contains(' ') => {
                    anyhow!(
                        "{command:?} is not on PATH; command names the executable alone, and its arguments go in args"
                    )
                }
                _ if Path::new(command).components().count() == 1 => {
                    anyhow!("{command:?} is not on PATH; install it or set its command in {VARIABLE}")
                }
                path if path.exists() => anyhow!("{command:?} is not an executable file"),
                _ => anyhow!("{command:?} does not exist; install it or set its command in {VARIABLE}"),
            })?;
        let args = self.args.iter().chain(&launch.args).flatten().cloned();
        Ok(Resolved { argv: [executable.to_string_lossy().into_owned()].into_iter().chain(args).collect(), env })
    }
}
