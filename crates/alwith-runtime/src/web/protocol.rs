//! The two protocols that a WebSocket can speak, and the handshake of each.

use alwith_api::{AUTH_SUBPROTOCOL_PREFIX, SUBPROTOCOL};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::{Request, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

use super::{Reply, bearer_token, plain};

/// A longer name is cut, so that it always fits into a request that is passed on.
const MAX_ENGINE_CHARS: usize = 256;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Protocol {
    /// The runtime's own, at `/`.
    #[default]
    Runtime,
    /// Standard ACP, at `/acp?engine=NAME`. The name is empty if none was given.
    Acp { engine: String },
}

impl Protocol {
    /// The protocol that is served at the address of `request`.
    pub fn of(request: &Request<Incoming>) -> Option<Self> {
        match request.uri().path() {
            "/" => Some(Self::Runtime),
            "/acp" => {
                let mut pairs = request.uri().query().unwrap_or_default().split('&');
                let encoded = pairs.find_map(|pair| pair.strip_prefix("engine=")).unwrap_or_default().replace('+', " ");
                let engine = percent_decode_str(&encoded).decode_utf8_lossy().chars().take(MAX_ENGINE_CHARS).collect();
                Some(Self::Acp { engine })
            }
            _ => None,
        }
    }

    /// The path and the query at which it is served.
    pub fn address(&self) -> String {
        match self {
            Self::Runtime => "/".into(),
            Self::Acp { engine } => format!("/acp?engine={}", utf8_percent_encode(engine, NON_ALPHANUMERIC)),
        }
    }

    pub fn subprotocol(&self) -> &'static str {
        match self {
            Self::Runtime => SUBPROTOCOL,
            Self::Acp { .. } => "acp.v1",
        }
    }

    /// The token that `request` offers beside this protocol's subprotocol. ACP also takes it as `Authorization`.
    pub fn offered_token<'a>(&self, request: &'a Request<Incoming>) -> Option<&'a str> {
        let beside = |prefix: &str| {
            let token = subprotocols(request).find_map(|name| name.strip_prefix(prefix));
            token.filter(|_| self.is_offered(request))
        };
        match self {
            Self::Runtime => beside(AUTH_SUBPROTOCOL_PREFIX),
            Self::Acp { .. } => beside("bearer.").or_else(|| bearer_token(request)),
        }
    }

    /// The reply that accepts a WebSocket, or another if `request` asks for none, or its access is not enough.
    pub fn accept(&self, request: &Request<Incoming>, has_full_access: bool) -> Reply {
        let accept = request.headers().get(header::SEC_WEBSOCKET_KEY).map(|key| derive_accept_key(key.as_bytes()));
        let Some(accept) = accept.and_then(|accept| HeaderValue::try_from(accept).ok()) else {
            return plain(StatusCode::UPGRADE_REQUIRED, "this is a WebSocket endpoint");
        };
        let is_acp = matches!(self, Self::Acp { .. });
        if is_acp && !has_full_access {
            return plain(StatusCode::FORBIDDEN, "/acp starts an agent, so it needs full access; a watcher has less\n");
        }
        let mut reply = plain(StatusCode::SWITCHING_PROTOCOLS, "");
        let headers = reply.headers_mut();
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        headers.insert(header::SEC_WEBSOCKET_ACCEPT, accept);
        // A client gives up if it is told a subprotocol that it has not offered, and an ACP client need offer none.
        if !is_acp || self.is_offered(request) {
            headers.insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(self.subprotocol()));
        }
        if is_acp && let Ok(id) = HeaderValue::try_from(uuid::Uuid::new_v4().to_string()) {
            headers.insert("acp-connection-id", id);
        }
        reply
    }

    fn is_offered(&self, request: &Request<Incoming>) -> bool {
        subprotocols(request).any(|name| name == self.subprotocol())
    }
}

fn subprotocols(request: &Request<Incoming>) -> impl Iterator<Item = &str> {
    let lists = request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).map(str::trim)
}
