//! The sessions that an agent itself holds, such as those begun in its own command line.

use super::Launch;

wire_structs! {
    /// For `engineSessions`. Later releases may add fields, so end a literal with `..Default::default()`.
    #[cfg_attr(feature = "typescript", ts(optional_fields))]
    pub struct EngineSessionsParams {
        /// How to start the agent that is asked.
        pub launch: Launch,
        /// Only the sessions of this directory.
        pub cwd: Option<String>,
        /// The `cursor` of the page before.
        pub cursor: Option<String>,
        /// At most this many; 50 if omitted, never more than 1,000.
        pub limit: Option<u64>,
    }

    /// A session that an agent holds.
    pub struct EngineSession {
        /// The agent's id for it.
        pub session_id: String,
        /// Its working directory, which is the `launch.cwd` to import it with.
        pub cwd: String,
        /// Empty if the agent gives none.
        pub title: String,
        /// When it was last used, as RFC 3339 text, if the agent says.
        pub updated_at: Option<String>,
        /// The conversation that it belongs to, if the runtime has it already.
        pub conversation_id: Option<String>,
    }

    /// A page of an agent's sessions, in the agent's order.
    pub struct EngineSessionPage {
        /// The sessions.
        pub items: Vec<EngineSession>,
        /// Gives the next page; null if this is the last.
        pub cursor: Option<String>,
    }
}
