//! Logging in to an engine and out of it. Nothing of these params and results is stored, but for [`LoginMethod`].

use std::collections::BTreeMap;

use super::{Launch, ResponseError};

wire_words! {
    /// What a way to log in needs from the user.
    pub enum LoginKind {
        /// Nothing beforehand. The agent may open a browser, or name a page to visit.
        #[default]
        Agent,
        /// An API key, in `key`.
        Key,
        /// A server of the user's, in `gateway`. It holds for one agent, so `engineLogin` does not take it.
        Gateway,
        /// A terminal, which only `engineLogin` has.
        Terminal,
    }
}

wire_structs! {
    /// A way to log in to an agent.
    pub struct LoginMethod {
        /// What a login takes as its `methodId`.
        pub id: String,
        /// Its name, for people.
        pub name: String,
        /// More about it.
        pub description: Option<String>,
        /// What it needs.
        #[serde(default)]
        pub kind: LoginKind,
    }

    /// A server that stands in for the model's own.
    pub struct Gateway {
        /// Its http or https address.
        pub base_url: String,
        /// What to send with each request, such as `Authorization`.
        #[serde(default)]
        #[cfg_attr(feature = "typescript", ts(type = "Record<string, string>", optional))]
        pub headers: Option<BTreeMap<String, String>>,
    }

    /// A terminal's size, in characters.
    pub struct TerminalSize {
        /// Its width.
        pub columns: u16,
        /// Its height.
        pub rows: u16,
    }

    /// For `engineLoginStatus` and `engineLogout`.
    pub struct EngineAccountParams {
        /// The engine, with whatever decides where it keeps its login, such as `HOME` in `env`.
        pub launch: Launch,
    }

    /// Whether an engine is logged in, and how it can be.
    pub struct LoginStatus {
        /// Whether it can work without a further login; null if it cannot tell. A key may still turn out to be wrong.
        pub logged_in: Option<bool>,
        /// What it calls the account in use.
        pub account: Option<String>,
        /// The ways that `engineLogin` takes.
        pub methods: Vec<LoginMethod>,
        /// Whether it takes `engineLogout`.
        pub can_log_out: bool,
    }

    /// For `engineLogin`.
    pub struct EngineLoginParams {
        /// The engine, with whatever decides where it keeps its login, such as `HOME` in `env`.
        pub launch: Launch,
        /// One of its `methods`.
        pub method_id: String,
        /// For a method of the kind `key`.
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub key: Option<String>,
        /// For a method of the kind `terminal`; 80 by 24 if omitted.
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub size: Option<TerminalSize>,
    }

    /// For methods that name a login of this connection and nothing else.
    pub struct LoginIdParams {
        /// What `engineLogin` gave.
        pub login_id: String,
    }

    /// For `engineLoginWrite`.
    pub struct LoginWriteParams {
        /// What `engineLogin` gave.
        pub login_id: String,
        /// What the user has typed. Enter is `\r`.
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub input: Option<String>,
        /// The terminal's new size.
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub size: Option<TerminalSize>,
    }

    /// The next thing that a login has to show. One of its fields is set.
    pub struct LoginStep {
        /// What its terminal has printed, escape sequences included.
        pub output: Option<String>,
        /// A page that the user is to visit.
        pub page: Option<LoginPage>,
        /// It is over, and its processes are gone.
        pub end: Option<LoginEnd>,
    }

    /// A page at which a login goes on.
    pub struct LoginPage {
        /// Its http or https address.
        pub url: String,
        /// What the agent says about it, such as a code to enter there.
        pub message: String,
    }

    /// How a login has ended.
    pub struct LoginEnd {
        /// Why it failed; null if it succeeded.
        pub error: Option<ResponseError>,
        /// The exit status of a terminal's program, unless it was cancelled.
        pub exit_code: Option<i32>,
    }
}
