//! What the runtime's listener and the server's have in common: HTTP, tokens in headers, and the UI's files.

mod protocol;

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alwith_api::RuntimeEvent;
use anyhow::{Context, Result, bail};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tower_http::services::ServeDir;
use tower_http::services::fs::ServeFileSystemResponseBody;

pub use self::protocol::Protocol;

const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; script-src 'self'; img-src 'self' data: blob:; \
    object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// How many sockets may be open that are no WebSocket yet. More wait in the system's backlog.
const PLAIN_SOCKETS: usize = 256;
const HEADERS_WITHIN: Duration = Duration::from_secs(10);

pub type Reply = Response<Either<Full<bytes::Bytes>, ServeFileSystemResponseBody>>;

/// A socket that takes connections.
pub trait Listener {
    type Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static;
    /// Who has connected.
    type Peer: Copy + Send + Sync + 'static;

    fn next(&self) -> impl Future<Output = std::io::Result<(Self::Stream, Self::Peer)>> + Send;
}

impl Listener for TcpListener {
    type Stream = TcpStream;
    type Peer = SocketAddr;

    async fn next(&self) -> std::io::Result<(TcpStream, SocketAddr)> {
        let (stream, peer) = self.accept().await?;
        let _ = stream.set_nodelay(true);
        Ok((stream, peer))
    }
}

/// The address in what follows `ws://`, or `default` if nothing does.
pub fn resolve(named: &str, default: &str) -> Result<SocketAddr> {
    let address = Some(named.trim_end_matches('/')).filter(|named| !named.is_empty()).unwrap_or(default);
    let found =
        address.to_socket_addrs().with_context(|| format!("cannot listen on {address:?}: expected host:port"))?;
    found.min_by_key(SocketAddr::is_ipv6).with_context(|| format!("cannot listen on {address:?}: it has no address"))
}

/// Listens at `address`; port 0 takes `previous` again if it is free.
pub async fn bind(address: SocketAddr, previous: Option<u16>) -> std::io::Result<TcpListener> {
    let again = previous.filter(|_| address.port() == 0).map(|port| SocketAddr::new(address.ip(), port));
    TcpListener::bind(&Vec::from_iter(again.into_iter().chain([address]))[..]).await
}

/// Where a client on this machine finds a listener at `address`.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    address
}

/// Prints the ready line of a WebSocket listener.
pub fn say_ready(address: SocketAddr) {
    say_ready_on("ws", Some(format!("ws://{address}")), Some(address.port()));
}

pub(crate) fn say_ready_on(transport: &str, url: Option<String>, port: Option<u16>) {
    let ready = RuntimeEvent::Ready { transport: transport.into(), url, port };
    let _ = writeln!(std::io::stdout(), "{}", crate::core::to_json(&ready));
}

/// Serves `listener` for ever.
pub async fn serve<L: Listener, F>(
    listener: L,
    answer: impl Fn(Request<Incoming>, L::Peer) -> F + Send + Sync + 'static,
) where
    F: Future<Output = std::io::Result<Reply>> + Send + 'static,
{
    let (answer, plain_sockets) = (Arc::new(answer), Arc::new(Semaphore::new(PLAIN_SOCKETS)));
    while let Ok(permit) = plain_sockets.clone().acquire_owned().await {
        let Ok((stream, peer)) =
            listener.next().await.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let answer = answer.clone();
        tokio::spawn(async move {
            let service = hyper::service::service_fn(|request| answer(request, peer));
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADERS_WITHIN);
            let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
            drop(permit);
        });
    }
}

pub fn plain(status: StatusCode, text: impl Into<bytes::Bytes>) -> Reply {
    let mut reply = Response::new(Either::Left(Full::new(text.into())));
    *reply.status_mut() = status;
    reply
}

pub fn with_header(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

/// As much of `text` as a close frame can say.
pub fn close_reason(text: &str) -> &str {
    &text[..text.floor_char_boundary(123)]
}

/// Checks what `--ui` names.
pub fn check_ui(directory: Option<&Path>) -> Result<()> {
    if let Some(ui) = directory.filter(|ui| !ui.is_dir()) {
        bail!("cannot serve the UI in {}: there is no such directory; build it first", ui.display());
    }
    Ok(())
}

/// The file of the built UI in `directory` that `request` asks for.
pub async fn ui_file(directory: &Path, request: Request<Incoming>) -> std::io::Result<Reply> {
    let mut reply = ServeDir::new(directory).try_call(request).await?.map(Either::Right);
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    reply.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Ok(reply)
}

/// The token in `Authorization: Bearer TOKEN`.
pub fn bearer_token(request: &Request<Incoming>) -> Option<&str> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

pub fn is_same_token(offered: &str, token: &str) -> bool {
    // Digests have one length, so the time taken does not tell the token's either.
    Sha256::digest(offered).ct_eq(&Sha256::digest(token)).into()
}
