//! What each request about installed engines does.

use std::path::{Path, PathBuf};

use alwith_api::{InstallResult, InstallStep, InstalledEngine, Reason, RegistryAgent, RegistryListing, ResponseError};
use anyhow::{Context, Result, ensure};

use super::registry::{Entry, Plan, Registry, Source};
use super::{Options, Progress, TICK, archive, download, packages};
use crate::config::installed::{Locked, Record, Store};
use crate::config::offer::{Offer, other_id};
use crate::core::{EngineTask, to_json};
use crate::system::{fault_injection, processes};

/// One request, and what it works with.
pub struct Changes<'a> {
    pub options: &'a Options,
    pub offer: &'a Offer,
    pub store: &'a Store,
    pub progress: Progress<'a>,
}

fn unknown(message: String) -> anyhow::Error {
    ResponseError::refused(Reason::UnknownEngine, message).into()
}

/// Says what has failed, unless the error is a refusal with a reason of its own.
fn failed(error: anyhow::Error, what: String) -> anyhow::Error {
    if error.is::<ResponseError>() { error } else { error.context(what) }
}

impl<'a> Changes<'a> {
    /// Gives the result as JSON text.
    pub fn perform(mut self, task: EngineTask) -> Result<String> {
        let changed = match task {
            EngineTask::Registry => return Ok(to_json(&self.list()?)),
            EngineTask::Installed => return Ok(to_json(&self.installed())),
            EngineTask::Install(name) => match self.install(&name) {
                Ok(result) => Ok(to_json(&result)),
                Err(error) => Err(failed(error, format!("cannot install {name:.100}"))),
            },
            EngineTask::Update(name) => match self.update(&name) {
                Ok(result) => Ok(to_json(&result)),
                Err(error) => Err(failed(error, format!("cannot update {name:.100}"))),
            },
            EngineTask::Remove(name) => {
                self.remove(&name).map(|was| to_json(&was)).with_context(|| format!("cannot remove {name:.100}"))
            }
        };
        self.clear_away();
        changed
    }

    /// Deletes what failed or killed installs have left, and the former versions whose agents have ended.
    fn clear_away(&self) {
        for id in self.store.ids() {
            if let Ok(Some(locked)) = self.store.try_lock(&id) {
                // A package manager carries its directory's name as its tag, and may have outlived a killed runtime.
                locked.clear_away(processes::sweep);
            }
        }
    }

    fn list(&self) -> Result<RegistryListing> {
        let registry = Registry::fetch(&self.options.registry)?;
        let agents = registry.entries.values().map(|entry| {
            let plan = self.plan(entry);
            let website = entry.text("website").or_else(|| entry.text("repository"));
            RegistryAgent {
                id: entry.id.clone(),
                engine: self.offer.engine_name(&entry.id).into(),
                name: entry.name(),
                version: entry.version.clone(),
                description: entry.text("description").unwrap_or_default(),
                website: website.filter(|url| url.starts_with("https://")),
                license: entry.text("license"),
                distribution: plan.as_ref().ok().map(|plan| plan.source.distribution()),
                checksum: plan.as_ref().ok().map(|plan| plan.source.checksum()),
                unavailable: plan.err().map(|error| format!("{error:#}")),
                installed: self.store.record(&entry.id).ok().flatten().map(|record| record.version),
            }
        });
        Ok(RegistryListing { agents: agents.collect(), skipped: registry.skipped })
    }

    fn installed(&self) -> Vec<InstalledEngine> {
        let ids = self.store.ids();
        ids.iter().filter_map(|id| Some(self.describe(id, self.store.record(id).ok()??))).collect()
    }

    fn describe(&self, id: &str, Record { name, version, distribution, checksum, .. }: Record) -> InstalledEngine {
        let engine = self.offer.engine_name(id).into();
        InstalledEngine { id: id.into(), engine, name, version, distribution, checksum }
    }

    fn plan(&self, entry: &Entry) -> Result<Plan> {
        ensure!(!self.offer.is_reserved(&entry.id), "the engine table has an engine of that name");
        entry.plan(&self.options.registry)
    }

    fn lock(&mut self, id: &str) -> Result<Locked<'a>> {
        loop {
            if let Some(locked) = self.store.try_lock(id)? {
                return Ok(locked);
            }
            self.progress.step(InstallStep::Waiting)?;
            std::thread::sleep(TICK);
        }
    }

    /// What is installed under `id`, unless its files are gone.
    fn working(&self, id: &str) -> Result<Option<Record>> {
        let record = self.store.record(id)?;
        Ok(record.filter(|record| {
            self.store.files(id, &record.directory).join(&record.command).is_file() && self.store.open(id).is_ok()
        }))
    }

    fn unchanged(&self, id: &str, record: Record) -> InstallResult {
        InstallResult { previous: Some(record.version.clone()), installed: self.describe(id, record), changed: false }
    }

    fn find(&mut self, name: &str) -> Result<Entry> {
        self.progress.step(InstallStep::Resolving)?;
        let mut registry = Registry::fetch(&self.options.registry)?;
        let entry = registry.entries.remove(name).or_else(|| registry.entries.remove(other_id(name)?));
        entry.ok_or_else(|| {
            unknown(format!("the registry has no usable entry {name:.100}; `alwith-runtime engines list` shows all"))
        })
    }

    /// Leaves an agent that is installed at its version.
    fn install(&mut self, name: &str) -> Result<InstallResult> {
        self.progress.id = name.into();
        if let Some(id) = self.offer.installed_id(name)
            && let Some(record) = self.working(id)?
        {
            return Ok(self.unchanged(id, record));
        }
        let entry = self.find(name)?;
        let locked = self.lock(&entry.id)?;
        match self.working(&entry.id)? {
            Some(record) => Ok(self.unchanged(&entry.id, record)),
            None => self.replace(&locked, &entry),
        }
    }

    /// Goes to the registry's version, which may be an older one if a release was withdrawn.
    fn update(&mut self, name: &str) -> Result<InstallResult> {
        self.progress.id = name.into();
        let absent = || unknown(format!("{name:.100} is not installed; `alwith-runtime engines install` installs it"));
        let id = self.offer.installed_id(name).ok_or_else(absent)?;
        let locked = self.lock(id)?;
        self.store.record(id)?.ok_or_else(absent)?;
        let entry = self.find(id)?;
        ensure!(entry.id == id, "the registry lists it no more");
        match self.working(id)? {
            Some(record) if record.version == entry.version => Ok(self.unchanged(id, record)),
            _ => self.replace(&locked, &entry),
        }
    }

    fn remove(&mut self, name: &str) -> Result<bool> {
        self.progress.id = name.into();
        let Some(id) = self.offer.installed_id(name) else { return Ok(false) };
        let was_installed = self.lock(id)?.forget()?;
        if was_installed {
            tracing::info!(id, "engine removed");
        }
        Ok(was_installed)
    }

    /// Installs into a new directory. Nothing that agents run from changes until the last step.
    fn replace(&mut self, locked: &Locked, entry: &Entry) -> Result<InstallResult> {
        let Plan { source, args, env } = self.plan(entry)?;
        let previous = self.store.record(&entry.id)?.map(|record| record.version);
        locked.clear_away(processes::sweep);
        let directory = locked.new_directory()?;
        let files = self.store.files(&entry.id, &directory);
        let command = self.fetch(&source, &files, &directory)?;
        ensure!(files.join(&command).is_file(), "what was fetched has no executable {}", command.display());
        self.progress.check()?;
        let record = Record {
            name: entry.name(),
            version: entry.version.clone(),
            distribution: source.distribution(),
            checksum: source.checksum(),
            directory,
            command,
            args,
            env,
        };
        fault_injection::pass("fetched");
        locked.commit(&record)?;
        fault_injection::pass("installed");
        tracing::info!(id = entry.id, version = entry.version, checksum = ?record.checksum, "engine installed");
        Ok(InstallResult { installed: self.describe(&entry.id, record), changed: true, previous })
    }

    /// Fills `files`, and gives the executable's path in it.
    fn fetch(&mut self, source: &Source, files: &Path, tag: &str) -> Result<PathBuf> {
        match source {
            Source::Npm(package) => packages::install_with_npm(package, files, tag, &mut self.progress),
            Source::Uv(package) => packages::install_with_uv(package, files, tag, &mut self.progress),
            Source::Archive { url, sha256, format, command } => {
                let limit = self.options.max_install;
                let mut file = tempfile::tempfile_in(files)?;
                download::save(url, sha256.as_deref(), &mut file, limit, &mut self.progress)?;
                fault_injection::pass("downloaded");
                self.progress.step(InstallStep::Unpacking)?;
                let unpacked = archive::unpack(file, *format, files, command, limit, &self.progress);
                unpacked.context("its archive cannot be unpacked").map(|()| command.clone())
            }
        }
    }
}
