//! Many gateways and hosts behind one endpoint. NATS carries their messages, and keeps their two buckets.
//!
//! The hosts' disks are the truth. The directory is an index of them, which they rebuild if NATS loses it.

mod answers;
mod buckets;
mod claims;
mod directory;
mod identity;
mod member;
mod messages;
mod nats;
mod newcomer;
pub mod operator;
mod relay;
mod roster;
mod router;

use std::time::Duration;

pub use self::identity::is_member;
pub use self::member::Member;
pub use self::nats::Options;
pub use self::relay::Pipe;
pub use self::router::Router;

/// The version of what is in the buckets, and in a host's `cluster.json`.
const FORMAT: u32 = 1;

/// How often a host announces itself.
const TICK: Duration = Duration::from_secs(2);

/// How long an announcement lasts. A host serves clients only while its own does, so one that has none serves nobody.
/// It is longer than NATS takes to choose a new leader.
const LEASE: Duration = Duration::from_secs(12);
