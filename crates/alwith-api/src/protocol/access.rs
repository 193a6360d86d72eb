//! What a connection may do.

wire_words! {
    /// How much a connection may do.
    pub enum AccessLevel {
        /// It may call everything.
        #[default]
        Full,
        /// It may read and listen.
        Watch,
    }
}

wire_params! {
    /// The result of `access`.
    pub struct AccessInfo {
        /// How much it may do.
        pub level: AccessLevel,
        /// The one conversation that it may watch, if it is limited to one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub conversation_id: Option<String>,
    }
}
