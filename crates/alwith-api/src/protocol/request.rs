//! A request as the runtime sees it, derived from the table of methods.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::description::{Access, Description, FullDisk, Handshake, Secrets, Target};
use super::methods::for_each_method;
use super::*;

macro_rules! declare_request {
    ($($(#[$doc:meta])* $variant:ident $snake:ident $name:literal ($p:ident: $params:ty) -> $result:ty { $($row:tt)* })*) => {
        /// A method with its params. It serializes as `{method, params}`.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "method", content = "params")]
        #[doc(hidden)] // For the runtime, whose one `match` on it must have a handler for every row.
        #[allow(clippy::large_enum_variant)] // It is boxed whole wherever it is kept.
        pub enum Request {
            $($(#[$doc])* #[serde(rename = $name)] $variant($params),)*
        }

        impl Request {
            /// Reads the params of `method` from JSON text. The error names the unknown method or the bad field.
            pub fn parse(method: &str, params: &str) -> Result<Self, ResponseError> {
                match method {
                    $($name => parse_params(method, params).map(Self::$variant),)*
                    _ => Err(ResponseError::new(ResponseError::UNKNOWN_METHOD, format!("unknown runtime method {method}"))),
                }
            }

            /// What the table says of it.
            #[allow(unused_variables)] // Many rows need nothing of the params.
            pub fn describe(&self) -> Description<'_> {
                use {Access::*, FullDisk::*, Handshake::*, Secrets::{AsFrame, At, InLine}, Target::*};
                match self {
                    $(Self::$variant($p) => Description { $($row)* },)*
                }
            }

            /// Its params, as [`Self::parse`] takes them.
            pub fn params(&self) -> String {
                let json = match self {
                    $(Self::$variant(params) => serde_json::to_string(params),)*
                };
                json.expect("params have string keys only")
            }

            /// The method's name on the wire.
            pub fn method(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }
        }
    };
}
for_each_method!(declare_request);

impl Request {
    /// Whether it belongs to the level of conversations, as against those of agents and sessions.
    pub fn is_about_conversations(&self) -> bool {
        self.method().starts_with("conversation")
    }
}

fn parse_params<P: DeserializeOwned>(method: &str, params: &str) -> Result<P, ResponseError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(params))
        .map_err(|error| ResponseError::new(ResponseError::INVALID_PARAMS, format!("bad params for {method}: {error}")))
}
