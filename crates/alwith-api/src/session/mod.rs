//! Folds the `session/update` frames of any ACP agent into a session that a UI can draw.
//!
//! The rules are those of SESSION.md, and a [`Session`] serializes to the same JSON as its TypeScript namesake. Here a
//! session changes in place; clone it for a snapshot. ACP's own objects, such as content blocks, stay JSON values.
//!
//! ```
//! use alwith_api::session::{Engine, Session};
//! use serde_json::json;
//!
//! let mut session = Session::new("s1", "/project");
//! session.add_prompt(vec![json!({"type": "text", "text": "Hi"})], "local:1", &Engine::Codex);
//! for text in ["Hello", " there"] {
//!     let chunk = json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
//!     session.apply(&chunk, &Engine::Codex);
//! }
//! let turns = session.turns(&Engine::Codex);
//! assert_eq!(turns[0].entries[0].item.text(), "Hello there");
//! ```

mod closing;
#[doc(hidden)] // For the runtime.
pub mod compact;
mod content;
mod diff;
mod fields;
mod fold;
mod item;
mod items;
mod lifecycle;
mod messages;
mod model;
mod notices;
mod policy;
mod prompts;
mod reuse;
mod settings;
mod store;
mod terminals;
mod timeline;
mod tools;
mod tracker;
pub mod transcript;
mod turns;

pub use content::text_of;
pub use diff::{Diff, FileChange};
pub use item::{
    Body, Compaction, Echo, Item, Kind, LocalPrompt, Message, Refusal, SessionMessage, Subagent, Tool, ToolStatus,
};
pub use items::Items;
pub use model::{ContextUsage, Cost, Meta, Session, State, Terminal, TurnError};
pub use notices::Notice;
pub use policy::{Engine, MetaMerge, Output, Plain, Policy, ToolRef};
pub use store::SessionStore;
#[doc(hidden)] // For the runtime; applications have `AgentPort::prompt`.
pub use tracker::PromptTracker;
pub use turns::{Turn, TurnEntry};
