//! The engines on offer: those of the table, and those that are installed.
//!
//! The installed ones are looked up on disk each time, so what any process installs is on offer at once.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::engines::{Engine, Engines};
use super::installed::{InUse, Store};

/// The well-known engines whose id in the registry is another word.
const REGISTRY_IDS: [(&str, &str); 5] = [
    ("claude", "claude-acp"),
    ("codex", "codex-acp"),
    ("copilot", "github-copilot-cli"),
    ("qwen", "qwen-code"),
    ("vibe", "mistral-vibe"),
];

/// The id in the registry that a well-known engine has beside its name.
pub fn other_id(name: &str) -> Option<&'static str> {
    REGISTRY_IDS.iter().find(|(engine, _)| *engine == name).map(|(_, id)| *id)
}

/// The other of a well-known engine's two names, whichever one `name` is.
pub fn other_name(name: &str) -> Option<&'static str> {
    other_id(name).or_else(|| REGISTRY_IDS.iter().find(|(_, id)| *id == name).map(|(engine, _)| *engine))
}

/// The engines on offer.
#[derive(Debug)]
pub struct Offer {
    table: Engines,
    /// Whether the operator gave the table. If not, it is `demo` and what was found on PATH.
    is_fixed: bool,
    store: Option<Store>,
}

impl Offer {
    /// A fixed table is all that is offered, unless `allow_install`.
    pub fn new(table: Engines, is_fixed: bool, allow_install: bool) -> Self {
        let store = if is_fixed && !allow_install { None } else { Store::locate() };
        Self { table, is_fixed, store }
    }

    /// Where engines are installed, or why none can be.
    pub fn store(&self) -> Result<&Store, &'static str> {
        self.store.as_ref().ok_or(match self.is_fixed {
            true => "this runtime has a fixed engine table, and installs nothing unless it is given --allow-install",
            false => "there is no home directory to install engines in; set ALWITH_ENGINES_DIR",
        })
    }

    /// Whether the table keeps `name` for itself. An installed engine comes before one that was only found on PATH.
    pub fn is_reserved(&self, name: &str) -> bool {
        self.table.0.contains_key(name) && (self.is_fixed || name == "demo")
    }

    /// The id of the installed agent that `name` stands for, whatever the table says.
    pub fn installed_id<'a>(&self, name: &'a str) -> Option<&'a str> {
        let store = self.store.as_ref()?;
        [Some(name), other_id(name)].into_iter().flatten().find(|id| store.has(id))
    }

    /// The name under which the agent with this id is listed, once it is installed.
    pub fn engine_name<'a>(&self, id: &'a str) -> &'a str {
        let well_known = REGISTRY_IDS.iter().find(|(_, other)| *other == id).map(|(name, _)| *name);
        let is_taken = |name: &str| self.is_reserved(name) || self.store.as_ref().is_some_and(|store| store.has(name));
        well_known.filter(|name| !is_taken(name)).unwrap_or(id)
    }

    /// The names of all engines, in order.
    pub fn names(&self) -> Vec<String> {
        let mut names = BTreeSet::from_iter(self.table.0.keys().cloned());
        if let Some(store) = &self.store {
            names.extend(store.ids().iter().filter(|id| store.has(id)).map(|id| self.engine_name(id).to_owned()));
        }
        names.into_iter().collect()
    }

    /// The ACP version to offer the engine `name`, if there is such an engine.
    pub fn acp_version(&self, name: &str) -> Option<u8> {
        match self.table.0.get(name) {
            Some(engine) => Some(engine.offer()),
            None => self.installed_id(name).map(|_| Engine::default().offer()),
        }
    }

    /// The engine `name`. An installed one comes with a hold on its files, to be kept for as long as it runs.
    pub fn open(&self, name: &str) -> Result<(Engine, Option<InUse>)> {
        let id = self.installed_id(name).filter(|_| !self.is_reserved(name));
        let Some((id, store)) = id.zip(self.store.as_ref()) else {
            return Ok((self.table.0.get(name).context("it is not in the engine table")?.clone(), None));
        };
        let (record, in_use) = store.open(id)?;
        let command = store.files(id, &record.directory).join(&record.command);
        Ok((Engine::new(command.to_string_lossy().into_owned(), record.args, record.env), Some(in_use)))
    }

    /// What to tell somebody who has asked for the engine `name`, which does not exist.
    pub fn unknown(&self, name: &str) -> String {
        let message = format!("unknown engine {name}; known: {}", self.names().join(", "));
        if self.store.is_none() {
            return message;
        }
        let name = if super::installed::is_id(name) { name } else { "NAME" };
        format!("{message}. If the ACP registry lists it, `alwith-runtime engines install {name}` installs it")
    }
}
