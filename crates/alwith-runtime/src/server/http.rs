//! The HTTP side of the WebSocket listener: the token, the probes, the metrics and the UI's files.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::sync::Notify;

use super::websocket::Socket;
use super::{Server, grant, outbox};
use crate::core::state::{Grant, Peer};
use crate::core::{Input, Refusal, to_json};
use crate::hub::Event;
use crate::web::{self, Listener, Protocol, Reply, plain};
use crate::{logging, metrics};

/// What the listener serves, and to whom.
pub struct Site {
    /// The connections' shared side.
    pub server: Arc<Server>,
    /// The token that a WebSocket must offer. A Unix socket has none: whoever may connect states its own access.
    pub token: Option<String>,
    /// Notified of each new webhook event, if they are collected at `/outbox`.
    pub outbox: Option<Arc<Notify>>,
    /// The directory of a built UI.
    pub ui: Option<PathBuf>,
}

/// Whether a browser can send `token` inside a subprotocol's name.
pub fn is_sendable(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

impl Site {
    /// Serves `listener` for ever.
    pub async fn serve<L: Listener<Peer: Display>>(self, listener: L) {
        let site = Arc::new(self);
        web::serve(listener, move |request, peer| site.clone().answer::<L::Stream>(request, peer)).await
    }

    async fn answer<S: Socket>(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: impl Display,
    ) -> std::io::Result<Reply> {
        if let (Some(added), Some(rest)) = (&self.outbox, request.uri().path().strip_prefix(outbox::PATH)) {
            return Ok(self.server.outbox(request.method(), rest, added).await);
        }
        let upgrades = request.headers().contains_key(header::UPGRADE);
        Ok(match (request.uri().path(), &self.ui) {
            ("/healthz", _) => plain(StatusCode::OK, "ok"),
            ("/readyz", _) => match self.server.readiness().await {
                Ok(()) => plain(StatusCode::OK, "ok"),
                // The cause may name paths, and this needs no token.
                Err(_) => plain(StatusCode::SERVICE_UNAVAILABLE, "the journal cannot be written"),
            },
            ("/metrics", _) => self.metrics(&request, peer).await,
            (_, Some(ui)) if !upgrades => web::ui_file(ui, request).await?,
            _ => match Protocol::of(&request) {
                Some(protocol) => self.upgrade::<S>(request, protocol, peer).await,
                None => plain(StatusCode::NOT_FOUND, ""),
            },
        })
    }

    fn is_token(&self, offered: Option<&str>) -> bool {
        self.token.as_ref().is_none_or(|token| offered.is_some_and(|offered| web::is_same_token(offered, token)))
    }

    async fn metrics(&self, request: &Request<Incoming>, peer: impl Display) -> Reply {
        let (reply, name, value) = if !self.is_token(web::bearer_token(request)) {
            logging::refused_token(peer);
            let advice = "send the runtime's token as Authorization: Bearer TOKEN\n";
            (plain(StatusCode::UNAUTHORIZED, advice), header::WWW_AUTHENTICATE, "Bearer")
        } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
            (plain(StatusCode::METHOD_NOT_ALLOWED, ""), header::ALLOW, "GET, HEAD")
        } else if let Some(text) = self.server.metrics().await {
            (plain(StatusCode::OK, text), header::CONTENT_TYPE, metrics::CONTENT_TYPE)
        } else {
            return plain(StatusCode::SERVICE_UNAVAILABLE, "the runtime is ending");
        };
        web::with_header(reply, name, value)
    }

    async fn upgrade<S: Socket>(&self, request: Request<Incoming>, protocol: Protocol, peer: impl Display) -> Reply {
        if !self.is_token(protocol.offered_token(&request)) {
            logging::refused_token(peer);
            return web::with_header(plain(StatusCode::UNAUTHORIZED, ""), header::WWW_AUTHENTICATE, "Bearer");
        }
        let grant = match self.token {
            Some(_) => Ok(Grant::Full),
            None => grant::stated_in(request.headers()),
        };
        let grant = match grant {
            Ok(grant) => grant,
            Err(cause) => return plain(StatusCode::BAD_REQUEST, cause),
        };
        let reply = protocol.accept(&request, matches!(grant, Grant::Full));
        if reply.status() != StatusCode::SWITCHING_PROTOCOLS {
            return reply;
        }
        let admission = match self.server.admit(format!("web-{}", uuid::Uuid::new_v4()), Peer::Web, grant, None).await {
            Ok(admission) => admission,
            Err(error) => {
                if let Some(refusal) = Refusal::of(&error) {
                    logging::refused_connection(peer, &refusal);
                }
                return plain(StatusCode::SERVICE_UNAVAILABLE, to_json(&error));
            }
        };
        let server = self.server.clone();
        tokio::spawn(async move {
            match hyper::upgrade::on(request).await.map(|upgraded| upgraded.downcast::<TokioIo<S>>()) {
                Ok(Ok(parts)) => {
                    server.serve_websocket(admission, protocol, parts.io.into_inner(), parts.read_buf.into()).await
                }
                _ => server.tell(Event::Core(Input::Disconnected(admission.key))).await,
            }
        });
        reply
    }
}
