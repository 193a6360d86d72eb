//! The HTTP side of the WebSocket listener: the token, the probes, the metrics and the UI's files.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::{AUTH_SUBPROTOCOL_PREFIX, SUBPROTOCOL};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tower_http::services::ServeDir;
use tower_http::services::fs::ServeFileSystemResponseBody;

use super::Server;
use crate::core::state::Peer;
use crate::core::{Input, Refusal, to_json};
use crate::hub::Event;
use crate::{logging, metrics};

const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; script-src 'self'; img-src 'self' data: blob:; \
    object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// How many sockets may be open that are no WebSocket yet. More wait in the system's backlog.
const PLAIN_SOCKETS: usize = 256;
const HEADERS_WITHIN: Duration = Duration::from_secs(10);

type Reply = Response<Either<Full<bytes::Bytes>, ServeFileSystemResponseBody>>;

/// What the listener serves, and to whom.
pub struct Site {
    /// The connections' shared side.
    pub server: Arc<Server>,
    /// The token that a WebSocket must offer.
    pub token: String,
    /// The directory of a built UI.
    pub ui: Option<PathBuf>,
}

/// Whether a browser can send `token` inside a subprotocol's name.
pub fn is_sendable(token: &str) -> bool {
    !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// Listens at `address`; port 0 takes `previous` again if it is free.
pub async fn bind(address: SocketAddr, previous: Option<u16>) -> std::io::Result<TcpListener> {
    let again = previous.filter(|_| address.port() == 0).map(|port| SocketAddr::new(address.ip(), port));
    TcpListener::bind(&Vec::from_iter(again.into_iter().chain([address]))[..]).await
}

fn plain(status: StatusCode, text: impl Into<bytes::Bytes>) -> Reply {
    let mut reply = Response::new(Either::Left(Full::new(text.into())));
    *reply.status_mut() = status;
    reply
}

impl Site {
    /// Serves `listener` for ever.
    pub async fn serve(self, listener: TcpListener) {
        let (site, plain_sockets) = (Arc::new(self), Arc::new(Semaphore::new(PLAIN_SOCKETS)));
        while let Ok(permit) = plain_sockets.clone().acquire_owned().await {
            let Ok((stream, peer)) =
                listener.accept().await.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
            else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let site = site.clone();
            tokio::spawn(async move {
                let service = hyper::service::service_fn(|request| site.answer(request, peer));
                let mut http = http1::Builder::new();
                http.timer(TokioTimer::new()).header_read_timeout(HEADERS_WITHIN);
                let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
                drop(permit);
            });
        }
    }

    async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> std::io::Result<Reply> {
        let upgrades = request.headers().contains_key(header::UPGRADE);
        Ok(match (request.uri().path(), &self.ui) {
            ("/healthz", _) => plain(StatusCode::OK, "ok"),
            ("/readyz", _) => match self.server.readiness().await {
                Ok(()) => plain(StatusCode::OK, "ok"),
                // The cause may name paths, and this needs no token.
                Err(_) => plain(StatusCode::SERVICE_UNAVAILABLE, "the journal cannot be written"),
            },
            ("/metrics", _) => self.metrics(&request, peer).await,
            (_, Some(ui)) if !upgrades => {
                let mut reply = ServeDir::new(ui).try_call(request).await?.map(Either::Right);
                let headers = [
                    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
                    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
                    (header::REFERRER_POLICY, "no-referrer"),
                    (header::CACHE_CONTROL, "no-cache"),
                ];
                reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
                reply
            }
            ("/", _) if self.admits(&request) => self.upgrade(request, peer).await,
            ("/", _) => {
                logging::refused_token(peer);
                plain(StatusCode::UNAUTHORIZED, "")
            }
            _ => plain(StatusCode::NOT_FOUND, ""),
        })
    }

    fn admits(&self, request: &Request<Incoming>) -> bool {
        let lists =
            request.headers().get_all(header::SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
        let offered: Vec<&str> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
        let token = offered.iter().find_map(|name| name.strip_prefix(AUTH_SUBPROTOCOL_PREFIX));
        offered.contains(&SUBPROTOCOL) && token.is_some_and(|token| self.is_token(token))
    }

    fn is_token(&self, offered: &str) -> bool {
        // Digests have one length, so the time taken does not tell the token's either.
        Sha256::digest(offered).ct_eq(&Sha256::digest(&self.token)).into()
    }

    async fn metrics(&self, request: &Request<Incoming>, peer: SocketAddr) -> Reply {
        let credentials = request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.split_once(' '));
        let is_admitted = credentials
            .is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && self.is_token(token.trim()));
        let (mut reply, name, value) = if !is_admitted {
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
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
        reply
    }

    async fn upgrade(&self, request: Request<Incoming>, peer: SocketAddr) -> Reply {
        let accept = request.headers().get(header::SEC_WEBSOCKET_KEY).map(|key| derive_accept_key(key.as_bytes()));
        let Some(accept) = accept.and_then(|accept| HeaderValue::try_from(accept).ok()) else {
            return plain(StatusCode::UPGRADE_REQUIRED, "this is a WebSocket endpoint");
        };
        let admission = match self.server.admit(format!("web-{}", uuid::Uuid::new_v4()), Peer::Web, None).await {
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
            match hyper::upgrade::on(request).await.map(|upgraded| upgraded.downcast::<TokioIo<TcpStream>>()) {
                Ok(Ok(parts)) => server.serve_websocket(admission, parts.io.into_inner(), parts.read_buf.into()).await,
                _ => server.tell(Event::Core(Input::Disconnected(admission.key))).await,
            }
        });
        let mut reply = plain(StatusCode::SWITCHING_PROTOCOLS, "");
        reply.headers_mut().extend([
            (header::CONNECTION, HeaderValue::from_static("upgrade")),
            (header::UPGRADE, HeaderValue::from_static("websocket")),
            (header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL)),
            (header::SEC_WEBSOCKET_ACCEPT, accept),
        ]);
        reply
    }
}
