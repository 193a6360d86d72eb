//! Conversations, which the runtime keeps: it starts, resumes and stops their agents, and runs their turns in order.

mod follower;
mod handle;
mod history;
mod records;
mod secrets;
mod snapshot;
mod turn;
mod workspace;

pub use follower::{ConversationChange, FollowOptions, Follower};
pub use handle::Conversation;
pub use history::is_deferred;
pub use snapshot::ConversationSnapshot;
pub use turn::{SendTurn, TurnHandle};
