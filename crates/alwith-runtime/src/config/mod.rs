//! What the operator decides: the engines on offer, the limits, and where state is kept.

pub mod engines;
pub mod environment;
pub mod limits;
pub mod state_dir;
