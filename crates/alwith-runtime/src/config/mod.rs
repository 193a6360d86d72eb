//! What the operator decides: the engines on offer, the limits, and where state is kept.

pub mod engines;
pub mod environment;
pub mod installed;
pub mod limits;
pub mod offer;
pub mod state_dir;
