//! HTTP to a space's runtime. Whatever answers may be the space's user, so little of an answer is believed.

use alwith_runtime::embedding::web::Protocol;
use anyhow::Result;
use bytes::Bytes;
use http_body_util::Empty;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper::http::request::Builder;
use hyper::{Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::net::UnixStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;

use crate::link::{Reason, Refusal, Stream};
use crate::sandbox::control;
use crate::store::{Key, Store};
use crate::tokens::Grant;

const MAX_HEAD_BYTES: usize = 16 * 1024;

/// Sends a request without a body, on a connection of its own.
pub async fn request(store: &Store, key: Key, request: Builder) -> Result<Response<Incoming>> {
    let socket = UnixStream::connect(store.socket(key, control::RUNTIME)).await?;
    let (mut sender, connection) =
        http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender.send_request(request.header(header::HOST, "space").body(Empty::<Bytes>::new())?).await?)
}

/// Opens a WebSocket with the access of `grant`. The outer error is a broken connection, which is worth another try.
pub async fn open(
    store: &Store,
    key: Key,
    grant: &Grant,
    protocol: &Protocol,
) -> Result<Result<Box<dyn Stream>, Refusal>> {
    let mut upgrade = Request::get(protocol.address())
        .header(header::CONNECTION, "upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key())
        .header(header::SEC_WEBSOCKET_PROTOCOL, protocol.subprotocol())
        .header("alwith-access", alwith_runtime::embedding::word(&grant.access));
    if let Some(conversation) = &grant.conversation {
        upgrade =
            upgrade.header("alwith-conversation", utf8_percent_encode(conversation, NON_ALPHANUMERIC).to_string());
    }
    let response = request(store, key, upgrade).await?;
    Ok(match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?))),
        StatusCode::SERVICE_UNAVAILABLE => Err(Reason::Limit.because("the space takes no more connections now")),
        status => Err(Reason::Runtime.because(format!("the space's runtime has answered HTTP {}", status.as_u16()))),
    })
}
