//! Agents as objects: started once, taken over, replaced, and never waited on after they are gone.

mod agents;
mod error;
mod events;
mod handle;
mod port;
mod requests;
mod turn;

pub use agents::{Agents, Attached};
pub use error::{AgentError, AgentGoneError};
pub use events::{AgentEvent, AgentEvents};
pub use handle::Agent;
pub use port::AgentPort;
pub use requests::{AgentRequests, Answer, AnswerError, PendingRequest, RequestKind};
