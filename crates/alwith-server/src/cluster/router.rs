//! A gateway's way to a space: it looks the host up, or chooses one for a new space, and opens a relay to it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use alwith_runtime::embedding::locked;
use alwith_runtime::embedding::web::Protocol;
use anyhow::Result;
use futures_util::future::{join_all, try_join_all};

use super::TICK;
use super::claims::rebuilding;
use super::directory::{Directory, Entry, Register};
use super::messages::{self, Offer, Open, Request};
use super::nats::Nats;
use super::relay::{Pipe, Relay};
use super::roster::{Roster, State};
use crate::link::{Reason, Refusal};
use crate::store::Key;
use crate::tokens::Grant;

/// How long a client waits for what usually passes at once, such as a race for a new space.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Router {
    name: String,
    nats: Nats,
    directory: Directory,
    relay: Relay,
    /// All that it has read of the roster.
    roster: Mutex<Roster>,
    /// For each host, a token of which each new space on its way there holds a clone.
    arriving: Mutex<HashMap<String, Arc<()>>>,
    can_read: AtomicBool,
}

struct Destination {
    host: String,
    generation: u64,
    _arriving: Option<Arc<()>>,
}

fn away(host: &str) -> Refusal {
    Reason::Away.because(format!("the space's host {host} is away; its turns go on, so try again"))
}

impl Router {
    pub async fn start(nats: Nats) -> Result<Arc<Self>> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let router = Arc::new(Self {
            relay: Relay::start(&nats, messages::gateway_relay(&name)).await?,
            directory: Directory::new(&nats),
            roster: Mutex::default(),
            arriving: Mutex::default(),
            can_read: AtomicBool::new(false),
            name,
            nats,
        });
        let _ = router.read_register().await;
        let follower = router.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(TICK).await;
                let _ = follower.read_register().await;
            }
        });
        Ok(router)
    }

    /// Whether its latest read of the directory worked.
    pub fn is_ready(&self) -> bool {
        self.can_read.load(Ordering::Relaxed)
    }

    pub async fn open(&self, grant: &Grant, protocol: &Protocol) -> Result<Pipe, Refusal> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.try_open(grant, protocol).await {
                Err(refusal)
                    if matches!(refusal.reason, Reason::Moved | Reason::Directory) && Instant::now() < deadline =>
                {
                    tokio::time::sleep(PAUSE).await;
                }
                opened => return opened,
            }
        }
    }

    async fn try_open(&self, grant: &Grant, protocol: &Protocol) -> Result<Pipe, Refusal> {
        let entry = self.directory.entry(Key::of(&grant.space)).await.map_err(Refusal::directory)?.value;
        let Destination { host, generation, _arriving } = match entry.unwrap_or(Entry::deleted(0)) {
            Entry { host: Some(host), generation, .. } => Destination { host, generation, _arriving: None },
            Entry { generation, .. } => self.place(&grant.space, generation).await?,
        };
        let standing = locked(&self.roster).standing(&host);
        let connection = uuid::Uuid::new_v4().simple().to_string();
        let mut pipe = self.relay.pipe(&messages::host_relay(&host), generation, &connection);
        let (gateway, passed_over) = (self.name.clone(), standing.passed_over);
        let open = Request::Open(Open {
            grant: grant.clone(),
            protocol: protocol.clone(),
            generation,
            gateway,
            connection,
            passed_over,
        });
        if messages::ask::<()>(&self.nats, &host, &open).await.is_err() {
            return Err(match standing.state {
                State::Forgotten => {
                    Reason::Away.because("the space's host is gone; an operator can import or delete the space")
                }
                _ => away(&host),
            });
        }
        pipe.hear_verdict().await.map_err(|_| away(&host))?.map(|()| pipe)
    }

    /// Chooses a host for a space that the directory lacks, or whose generations up to `ended` were deleted.
    async fn place(&self, space: &str, ended: u64) -> Result<Destination, Refusal> {
        let register = self.read_register().await?;
        if let Some(host) = register.awaited().next() {
            return Err(rebuilding(host));
        }
        let announced = try_join_all(register.roster.members().map(|host| async move {
            Ok(self.directory.announcement(host).await?.map(|announcement| (host, announcement)))
        }));
        let present = Vec::from_iter(announced.await.map_err(Refusal::directory)?.into_iter().flatten());
        let request = Request::Offer { space: space.into() };
        let asked = join_all(present.iter().map(|(host, _)| messages::ask::<Offer>(&self.nats, host, &request))).await;
        let offers = Vec::from_iter(
            present.iter().zip(asked).filter_map(|((host, said), offer)| Some((*host, said, offer.ok()?))),
        );
        let copies = offers.iter().filter_map(|(host, _, offer)| Some((offer.has?, *host)));
        if let Some((generation, host)) = copies.filter(|(generation, _)| ended == 0 || *generation > ended).max() {
            return Ok(Destination { host: host.into(), generation, _arriving: None });
        }
        if offers.is_empty() {
            return Err(Reason::Away.because("no host is there to take a new space; try again"));
        }
        let is_open = |host: &str| register.roster.standing(host).state == State::Open;
        let roomy = Vec::from_iter(offers.iter().filter(|(host, _, offer)| offer.room > 0 && is_open(host)));
        if roomy.is_empty() {
            return Err(Reason::Full
                .because("there is no room for a new space: every host is full (--max-spaces), closed or away"));
        }
        // A host gets spaces only once the others would miss it.
        let known = roomy.iter().filter(|(host, ..)| offers.iter().all(|(_, said, _)| said.knows.contains(*host)));
        let mut arriving = locked(&self.arriving);
        let on_the_way = |host: &str| arriving.get(host).map_or(0, |token| Arc::strong_count(token) - 1);
        let best = known.max_by_key(|(host, _, offer)| offer.room.saturating_sub(on_the_way(host)));
        let (host, ..) =
            best.ok_or_else(|| Reason::Directory.because("the hosts are still finding each other; try again"))?;
        let token = arriving.entry(host.to_string()).or_default().clone();
        Ok(Destination { host: host.to_string(), generation: ended + 1, _arriving: Some(token) })
    }

    /// The register, with all that the gateway remembers of the roster.
    async fn read_register(&self) -> Result<Register, Refusal> {
        let read = self.directory.read_register().await;
        self.can_read.store(matches!(read, Ok(Some(_))), Ordering::Relaxed);
        let read = read.map_err(Refusal::directory)?;
        let mut register =
            read.ok_or_else(|| Reason::Directory.because("no host has come to the directory yet; try again"))?;
        let mut roster = locked(&self.roster);
        roster.merge(&register.roster);
        register.roster = roster.clone();
        Ok(register)
    }
}
