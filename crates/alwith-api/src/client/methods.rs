//! A typed method for each row of the protocol's table. Required params are arguments; [`Call::with`] sets the rest.

use std::path::Path;

use serde_json::{Value, json};

use super::{Call, RuntimeClient};
use crate::protocol::*;

/// What a prompt says: plain text, or ACP content blocks.
#[derive(Debug, Clone, PartialEq)]
pub struct Content(pub Vec<Value>);

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self(vec![json!({"type": "text", "text": text})])
    }
}

impl From<&String> for Content {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Vec<Value>> for Content {
    fn from(blocks: Vec<Value>) -> Self {
        Self(blocks)
    }
}

/// The type of an argument, by its kind.
macro_rules! argument {
    (text) => { impl Into<String> };
    (path) => { impl AsRef<Path> };
    (json) => { impl Into<Value> };
    (content) => { impl Into<Content> };
    (optional) => { impl Into<Option<Value>> };
    (types) => { Option<&[&str]> };
    ($exact:ty) => { $exact };
}

/// An argument as the field that it becomes.
#[rustfmt::skip]
macro_rules! field {
    (path $value:ident) => { $value.as_ref().to_string_lossy().into_owned() };
    (content $value:ident) => { $value.into().0 };
    (types $value:ident) => { $value.map(|types| types.iter().map(|name| name.to_string()).collect()) };
    ($other:ident $value:ident) => { $value.into() };
}

macro_rules! method {
    ([$(#[$doc:meta])* $snake:ident $name:literal $params:ident $result:ty] $($field:ident: $kind:ident),*) => {
        $(#[$doc])*
        #[allow(clippy::needless_update, clippy::useless_conversion)]
        pub fn $snake(&self, $($field: argument!($kind)),*) -> Call<$params, $result> {
            Call::new(self.clone(), $name.into(), $params { $($field: field!($kind $field),)* ..Default::default() })
        }
    };
}

/// The required fields of each type of params. A type that is not listed here is taken whole.
#[rustfmt::skip]
macro_rules! with_required {
    (StartParams $row:tt) => { method!($row agent_id: text, launch: Launch); };
    (AgentParams $row:tt) => { method!($row agent_id: text); };
    (SessionParams $row:tt) => { method!($row session_id: text); };
    (InitializeParams $row:tt) => { method!($row agent_id: text); };
    (LoginParams $row:tt) => { method!($row agent_id: text, method_id: text); };
    (SessionNewParams $row:tt) => { method!($row agent_id: text, cwd: path); };
    (SessionOpenParams $row:tt) => { method!($row agent_id: text, session_id: text, cwd: path); };
    (SetConfigOptionParams $row:tt) => { method!($row agent_id: text, session_id: text, config_id: text, value: json); };
    (PromptParams $row:tt) => { method!($row agent_id: text, session_id: text, prompt: content); };
    (CancelParams $row:tt) => { method!($row agent_id: text, session_id: text); };
    (AcpRequestParams $row:tt) => { method!($row agent_id: text, method: text, params: optional); };
    (AcpNotifyParams $row:tt) => { method!($row agent_id: text, method: text, params: optional); };
    (AcpRespondParams $row:tt) => { method!($row agent_id: text, id: json, result: optional); };
    (SendParams $row:tt) => { method!($row agent_id: text, line: text); };
    (DetachOwnerParams $row:tt) => { method!($row owner: text); };
    (MarkReadParams $row:tt) => { method!($row session_id: text); };
    (SetSessionTitleParams $row:tt) => { method!($row session_id: text, title: text); };
    (ReleaseExecutionParams $row:tt) => { method!($row execution_id: text); };
    (SessionEventsParams $row:tt) => { method!($row session_id: text); };
    (SetSlowModeParams $row:tt) => { method!($row delay_ms: u64); };
    (SubscribeParams $row:tt) => { method!($row events: types); };
    (ResumeParams $row:tt) => { method!($row client: text); };
    (RegistryAgentParams $row:tt) => { method!($row id: text); };
    (SessionsParams $row:tt) => { method!($row); };
    (OwnerIdParams $row:tt) => { method!($row); };
    (NoParams $row:tt) => { method!($row); };
    ($other:ident [$(#[$doc:meta])* $snake:ident $name:literal $params:ident $result:ty]) => {
        $(#[$doc])*
        pub fn $snake(&self, params: $params) -> Call<$params, $result> {
            Call::new(self.clone(), $name.into(), params)
        }
    };
}

macro_rules! declare_methods {
    ($($(#[$doc:meta])* $variant:ident $snake:ident $name:literal ($p:ident: $params:ident) -> $result:ty { $($row:tt)* })*) => {
        impl RuntimeClient {
            $(with_required!($params [$(#[$doc])* $snake $name $params $result]);)*
        }
    };
}
for_each_method!(declare_methods);
