//! What gateways and operators ask of a host. The `1` in each subject is the version of these messages and the relay's.

use alwith_runtime::embedding::web::Protocol;
use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::nats::Nats;
use crate::tokens::Grant;

/// Has every host read the roster now, and not at its next tick.
pub const ROSTER_CHANGED: &str = "alwith.1.roster";

pub fn requests_to(host: &str) -> String {
    format!("alwith.1.host.{host}.ask")
}

/// What the subjects of a host's relayed connections begin with.
pub fn host_relay(host: &str) -> String {
    format!("alwith.1.host.{host}.relay")
}

/// The same for a gateway.
pub fn gateway_relay(gateway: &str) -> String {
    format!("alwith.1.gateway.{gateway}.relay")
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "ask", rename_all = "camelCase")]
pub enum Request {
    /// Answered with an [`Offer`].
    Offer { space: String },
    /// Answered with `null` at once. Whether the space is served is the relay's first message.
    Open(Open),
    /// Asks it to stop serving a space that has moved. Answered with whether it has.
    Release { space: String },
}

#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The generation of that space on the host's disk.
    pub has: Option<u64>,
    /// How many more spaces it takes.
    pub room: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Open {
    pub grant: Grant,
    #[serde(default)]
    pub protocol: Protocol,
    /// The host serves no other.
    pub generation: u64,
    /// The gateway's name, and its name for this connection.
    pub gateway: String,
    pub connection: String,
    /// What the gateway's roster says of the host.
    pub passed_over: u64,
}

pub async fn ask<T: DeserializeOwned>(nats: &Nats, host: &str, request: &Request) -> Result<T> {
    let asked = nats.client.request(requests_to(host), serde_json::to_vec(request)?.into());
    // The library's own limit begins only once the request has found room in its queue.
    let reply = tokio::time::timeout(super::nats::TIMEOUT, asked).await?.map_err(|error| anyhow!("{error}"))?;
    Ok(serde_json::from_slice(&reply.payload)?)
}

pub async fn say_roster_changed(nats: &Nats) {
    let _ = nats.client.publish(ROSTER_CHANGED, Default::default()).await;
    let _ = tokio::time::timeout(super::nats::TIMEOUT, nats.client.flush()).await;
}
