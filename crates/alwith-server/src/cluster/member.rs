//! A host as a member of a cluster: it keeps the roster, registers its spaces, and announces itself.

use std::sync::{Arc, Mutex};

use alwith_runtime::embedding::locked;
use anyhow::{Result, ensure};
use async_nats::Subscriber;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::watch;
use tokio::time::Instant;

use super::directory::{AT_ONCE, Announcement, Directory, Register};
use super::identity::{Identity, is_member};
use super::messages::{self, Offer, Request};
use super::nats::Nats;
use super::relay::Relay;
use super::roster::State;
use super::{LEASE, TICK, newcomer};
use crate::host::Host;
use crate::metrics::METRICS;

pub struct Member {
    pub name: String,
    pub(super) host: Arc<Host>,
    pub(super) nats: Nats,
    pub(super) directory: Directory,
    pub(super) relay: Relay,
    replicas: usize,
    identity: Mutex<Identity>,
    /// Until when it may serve clients.
    lease: watch::Sender<Instant>,
}

impl Member {
    /// Returns once the host has been through the directory for the first time.
    pub async fn join(nats: Nats, host: Arc<Host>, replicas: Option<usize>) -> Result<Arc<Self>> {
        let replicas = replicas.unwrap_or(if nats.client.server_info().cluster.is_some() { 3 } else { 1 });
        let directory = Directory::new(&nats);
        if !is_member(&host.store) {
            newcomer::check(&host.store, &directory, replicas).await?;
        }
        let identity = Identity::of(&host.store)?;
        let name = identity.host.clone();
        let answer = messages::ask::<Offer>(&nats, &name, &Request::Offer { space: String::new() }).await;
        ensure!(
            answer.is_err(),
            "the host {name} is running already, from a copy of this directory; use an empty --dir"
        );
        let requests = nats.client.subscribe(messages::requests_to(&name)).await?;
        let roster_changes = nats.client.subscribe(messages::ROSTER_CHANGED).await?;
        let member = Arc::new(Self {
            relay: Relay::start(&nats, messages::host_relay(&name)).await?,
            directory,
            identity: Mutex::new(identity),
            lease: watch::Sender::new(Instant::now()),
            name,
            host,
            nats,
            replicas,
        });
        tokio::spawn(member.clone().answer(requests));
        let (joined, first) = tokio::sync::oneshot::channel();
        tokio::spawn(member.clone().keep_checking_in(roster_changes, joined));
        first.await?;
        Ok(member)
    }

    pub(super) fn identity(&self) -> Identity {
        locked(&self.identity).clone()
    }

    pub fn is_serving(&self) -> bool {
        *self.lease.borrow() > Instant::now()
    }

    /// Returns when the host may serve no longer.
    pub(super) async fn lease_ended(&self) {
        while self.is_serving() {
            let until = *self.lease.borrow();
            tokio::time::sleep_until(until).await;
        }
    }

    /// Starts a space that a reboot has ended, once it is sure to be this host's.
    pub async fn wake(&self, name: &str) {
        let mut lease = self.lease.subscribe();
        let _ = lease.wait_for(|until| *until > Instant::now()).await;
        let is_here = self.host.store.space(crate::store::Key::of(name)).exists();
        if is_here && self.claim(name).await.is_ok() {
            self.host.wake(name).await;
        }
    }

    /// Checks in at every tick, and at once after a change of the roster or a break. `joined` hears of the first.
    async fn keep_checking_in(
        self: Arc<Self>,
        mut roster_changes: Subscriber,
        joined: tokio::sync::oneshot::Sender<()>,
    ) {
        let (mut joined, mut breaks) = (Some(joined), self.nats.breaks.clone());
        // A NATS server that was killed may have lost its latest writes, and not the whole bucket.
        let mut registered_after = None;
        loop {
            let count = *breaks.borrow_and_update();
            let pause = match self.check_in(registered_after != Some(count)).await {
                Ok(()) => {
                    registered_after = Some(count);
                    if let Some(joined) = joined.take() {
                        let _ = joined.send(());
                    }
                    TICK
                }
                Err(error) => {
                    let warn =
                        |error: anyhow::Error| tracing::warn!(cause = format!("{error:#}"), "cannot use the directory");
                    match self.directory.make_buckets(self.replicas).await {
                        Err(unmade) => warn(unmade),
                        // The first host of a cluster has no bucket to find.
                        Ok(()) if joined.is_some() => {}
                        Ok(()) => warn(error),
                    }
                    TICK / 8
                }
            };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                _ = roster_changes.next() => {}
                _ = breaks.changed() => {}
            }
        }
    }

    /// Renews the lease, and enters the host's spaces in the directory if that may lack some.
    async fn check_in(&self, must_register: bool) -> Result<()> {
        let register = self.renew().await?;
        let is_whole = register.awaited().all(|host| host == self.name);
        let can_catch_up = is_whole && self.identity().is_behind();
        if !must_register && !can_catch_up && register.registered.contains(&self.name) {
            return Ok(());
        }
        // With many spaces this outlasts a lease.
        let keep_lease = async {
            loop {
                tokio::time::sleep(TICK).await;
                let _ = self.renew().await;
            }
        };
        let spaces = tokio::select! {
            spaces = self.register_all() => spaces?,
            never = keep_lease => never,
        };
        let enter = |now: &mut Register| {
            if now.birth == register.birth {
                now.registered.insert(self.name.clone());
            }
        };
        ensure!(self.directory.change_register(enter).await?.birth == register.birth, "NATS has lost the directory");
        if can_catch_up {
            self.remember(|identity| identity.caught_up = register.roster.standing(&self.name).passed_over);
        }
        tracing::info!(host = self.name, spaces, "spaces registered");
        self.renew().await?;
        if !register.registered.contains(&self.name) {
            messages::say_roster_changed(&self.nats).await;
        }
        Ok(())
    }

    async fn register_all(&self) -> Result<usize> {
        let registered = stream::iter(self.host.store.keys()?).map(|key| self.register(key)).buffer_unordered(AT_ONCE);
        registered.try_fold(0, |count, is_here| async move { Ok(count + usize::from(is_here)) }).await
    }

    /// Announces the host, and then reads the roster. An import does the reverse, so one of the two sees the other.
    async fn renew(&self) -> Result<Register> {
        let (began, before) = (Instant::now(), self.identity());
        self.announce().await?;
        let join = |register: &mut Register| {
            register.roster.merge(&before.roster);
            if !register.roster.members().any(|host| host == self.name) {
                register.roster.set(&self.name, State::Open);
            }
        };
        let register = self.directory.change_register(join).await?;
        if register.roster != before.roster {
            self.remember(|identity| identity.roster.merge(&register.roster));
            self.announce().await?;
        }
        if self.identity().is_behind() {
            self.lease.send_replace(began);
            if let Some(host) = register.awaited().find(|host| *host != self.name) {
                tracing::warn!(
                    awaited = host,
                    "serving nobody: a space has moved away, and the directory is not whole"
                );
            }
        } else {
            self.lease.send_replace(began + LEASE);
        }
        Ok(register)
    }

    async fn announce(&self) -> Result<()> {
        let identity = self.identity();
        let announcement = Announcement {
            spaces: self.host.store.count()?,
            running: METRICS.running.get() as usize,
            room: self.host.room(),
            knows: identity.roster.members().map(String::from).collect(),
            caught_up: identity.caught_up,
        };
        self.directory.announce(&self.name, &announcement).await
    }

    /// On a full disk the host goes on with what is in memory, so that its users can make room.
    fn remember(&self, change: impl FnOnce(&mut Identity)) {
        let mut identity = self.identity();
        change(&mut identity);
        if let Err(error) = tokio::task::block_in_place(|| identity.save(&self.host.store)) {
            tracing::error!(cause = format!("{error:#}"), "cannot keep the roster");
        }
        *locked(&self.identity) = identity;
    }
}
