//! The one definition of the wire protocol. The runtime uses these types, and the TypeScript ones are generated
//! from them. ACP payloads stay JSON values, so that what this crate does not know passes through.

/// Declares wire structs: camelCase names, and a TypeScript twin.
macro_rules! wire_structs {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// Declares wire structs whose `Option` fields may be left out.
macro_rules! wire_params {
    ($($item:item)*) => {
        wire_structs! {$(
            #[cfg_attr(feature = "typescript", ts(optional_fields))]
            $item
        )*}
    };
}

/// Declares enums that are a word on the wire.
macro_rules! wire_words {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        $item
    )*};
}

mod access;
mod conversation_params;
mod conversations;
#[doc(hidden)] // For the runtime.
pub mod description;
mod error;
mod events;
mod import;
mod json;
mod login;
mod methods;
mod params;
mod registry;
mod request;
mod results;
mod rules;
mod sleep;
#[cfg(all(test, feature = "typescript"))]
mod typescript;
mod workspace;

pub use access::*;
pub use conversation_params::*;
pub use conversations::*;
pub use error::*;
pub use events::*;
pub use import::*;
pub use json::*;
pub use login::*;
#[cfg(feature = "client")]
pub(crate) use methods::for_each_method;
pub use params::*;
pub use registry::*;
pub use request::*;
pub use results::*;
pub use rules::*;
pub use sleep::SleepAfter;
pub use workspace::*;

/// The WebSocket subprotocol that names this protocol.
pub const SUBPROTOCOL: &str = "alwith-runtime-v1";

/// A WebSocket client offers its token as a second subprotocol, behind this prefix.
pub const AUTH_SUBPROTOCOL_PREFIX: &str = "alwith-auth.";
