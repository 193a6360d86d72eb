//! What an operator's commands do to a cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::Serialize;

use super::LEASE;
use super::directory::{Directory, Entry, Register};
use super::identity::Identity;
use super::messages::{self, Request};
use super::nats::{Nats, Options};
pub use super::roster::State;
use crate::store::{Key, Record, Store};

const POLL: Duration = Duration::from_millis(200);

pub struct Cluster {
    nats: Nats,
    directory: Directory,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HostRow {
    pub name: String,
    pub state: State,
    pub present: bool,
    /// Whether the directory waits for its spaces.
    pub awaited: bool,
    pub spaces: Option<usize>,
    pub running: Option<usize>,
    pub room: Option<usize>,
}

#[derive(Serialize)]
pub struct SpaceRow {
    pub name: String,
    pub host: String,
    pub generation: u64,
}

/// The name of the host that has this directory.
pub fn host_of(store: &Store) -> Result<String> {
    Ok(Identity::of(store)?.host)
}

impl Cluster {
    pub async fn connect(options: &Options) -> Result<Self> {
        let nats = options.connect().await?;
        let cluster = Self { directory: Directory::new(&nats), nats };
        cluster.read_register().await?;
        Ok(cluster)
    }

    async fn read_register(&self) -> Result<Register> {
        let register =
            self.directory.read_register().await.context("no directory of spaces is there; does a host run?")?;
        register.context("no host has come to the directory of spaces yet")
    }

    pub async fn hosts(&self) -> Result<Vec<HostRow>> {
        let register = &self.read_register().await?;
        try_join_all(register.roster.members().map(|host| async move {
            let said = self.directory.announcement(host).await?;
            Ok(HostRow {
                name: host.into(),
                state: register.roster.standing(host).state,
                present: said.is_some(),
                awaited: !register.registered.contains(host),
                spaces: said.as_ref().map(|said| said.spaces),
                running: said.as_ref().map(|said| said.running),
                room: said.as_ref().map(|said| said.room),
            })
        }))
        .await
    }

    pub async fn spaces(&self) -> Result<Vec<SpaceRow>> {
        let mut rows = Vec::from_iter(self.directory.entries().await?.into_iter().filter_map(row));
        rows.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(rows)
    }

    pub async fn find(&self, space: &str) -> Result<Option<SpaceRow>> {
        Ok(self.directory.entry(Key::of(space)).await?.value.and_then(row))
    }

    pub async fn is_forgotten(&self, host: &str) -> Result<bool> {
        Ok(self.read_register().await?.roster.standing(host).state == State::Forgotten)
    }

    pub async fn set(&self, host: &str, state: State) -> Result<()> {
        let is_member = self.read_register().await?.roster.members().any(|member| member == host);
        ensure!(is_member, "there is no host {host:?}; `{} hosts list` shows them", crate::NAME);
        if state == State::Forgotten {
            let is_away = self.directory.announcement(host).await?.is_none();
            ensure!(is_away, "{host} has been heard from in the last {LEASE:?}; end it first");
        }
        let change = |register: &mut Register| {
            register.roster.set(host, state);
            if state == State::Forgotten {
                register.roster.pass_over(host);
                register.registered.remove(host);
            }
        };
        self.directory.change_register(change).await?;
        messages::say_roster_changed(&self.nats).await;
        Ok(())
    }

    /// A host whose spaces the directory may lack.
    pub async fn awaited(&self) -> Result<Option<String>> {
        Ok(self.read_register().await?.awaited().next().map(String::from))
    }

    /// A generation above all that a space has had. The clock outdoes those that only a host which is away knows of.
    pub async fn next_generation(&self, space: &str) -> Result<u64> {
        let entered = self.directory.entry(Key::of(space)).await?.value.map_or(0, |entry| entry.generation);
        Ok((entered + 1).max(crate::clock::now().as_secs()))
    }

    /// Enters the copy on the disk of `host`. When this returns, no other host serves that space.
    pub async fn move_space(&self, copy: &Record, host: &str, former: Option<String>) -> Result<()> {
        let (key, space) = (copy.key(), &copy.name);
        loop {
            let read = self.directory.entry(key).await?;
            ensure!(read.value.is_none_or(|entry| entry.allows(copy, host)), "another import has overtaken this one");
            if self.directory.swap_entry(key, read.revision, &Entry::of(copy, host)).await? {
                break;
            }
        }
        let register = self.read_register().await?;
        let mut others = Vec::from_iter(register.awaited().chain(former.as_deref()).filter(|other| *other != host));
        others.sort_unstable();
        others.dedup();
        try_join_all(others.into_iter().map(|other| self.take_from(other, space))).await?;
        Ok(())
    }

    /// Returns once `host` has set its copy aside, or its lease has run out and cannot be renewed until it has.
    async fn take_from(&self, host: &str, space: &str) -> Result<()> {
        if messages::ask(&self.nats, host, &Request::Release { space: space.into() }).await.unwrap_or(false) {
            return Ok(());
        }
        let register = self.directory.change_register(|register| register.roster.pass_over(host)).await?;
        let (passed_over, deadline) = (register.roster.standing(host).passed_over, Instant::now() + LEASE);
        messages::say_roster_changed(&self.nats).await;
        while Instant::now() < deadline {
            match self.directory.announcement(host).await {
                Ok(said) if said.as_ref().is_none_or(|said| said.caught_up >= passed_over) => break,
                _ => tokio::time::sleep(POLL).await,
            }
        }
        Ok(())
    }

    /// Ends a space's entry, unless it names another host than `host`.
    pub async fn delete_space(&self, space: &str, host: &str, generation: u64) -> Result<()> {
        let key = Key::of(space);
        loop {
            let read = self.directory.entry(key).await?;
            let entry = read.value.unwrap_or(Entry::deleted(0));
            let deleted = Entry::deleted(entry.generation.max(generation));
            let is_elsewhere = entry.host.is_some_and(|other| other != host);
            if is_elsewhere || self.directory.swap_entry(key, read.revision, &deleted).await? {
                return Ok(());
            }
        }
    }
}

fn row(entry: Entry) -> Option<SpaceRow> {
    Some(SpaceRow { name: entry.name, host: entry.host?, generation: entry.generation })
}
