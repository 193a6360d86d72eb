//! One client's socket: its bytes go to its space and back, unread.

use std::net::SocketAddr;
use std::time::Duration;

use alwith_runtime::embedding::web::{self, Protocol};
use anyhow::Result;
use futures_util::StreamExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::io::{self, AsyncReadExt, BufReader};
use tokio::net::TcpStream;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};

use super::{Spaces, Way};
use crate::link::{Link, Refusal};
use crate::metrics::{Counted, METRICS};
use crate::tokens::Grant;

/// All that a connection holds in the gateway, towards its client and towards its space.
const DOWN_BUFFER: usize = 64 * 1024;
const UP_BUFFER: usize = 16 * 1024;

/// The runtime drops a silent client, but that is not seen here while a write to the client waits.
const STALLED_MS: u32 = 120_000;

const CLOSING: Duration = Duration::from_secs(2);

/// Serves an upgraded request until either side ends.
pub async fn serve(request: Request<Incoming>, peer: SocketAddr, grant: Grant, protocol: Protocol, spaces: Spaces) {
    let upgraded = hyper::upgrade::on(request).await.map(|upgraded| upgraded.downcast::<TokioIo<TcpStream>>());
    let Ok(Ok(parts)) = upgraded else { return };
    let (client, early) = (parts.io.into_inner(), parts.read_buf);
    let _counted = Counted::new(&METRICS.connections);
    // On a task of its own, so that a token's end does not break off the start of a space.
    let space = grant.space.clone();
    let Ok(opened) = tokio::spawn(async move { spaces.open(&grant, &protocol).await }).await else { return };
    match opened {
        Ok(way) => drop(relay(client, &early, way).await),
        Err(refusal) => {
            let reason = refusal.reason.word();
            METRICS.refused(&reason);
            tracing::warn!(%peer, space, reason, cause = refusal.message, "connection refused");
            let _ = tokio::time::timeout(CLOSING, refuse(client, early.into(), &refusal)).await;
        }
    }
}

async fn relay(mut client: TcpStream, early: &[u8], way: Way) -> Result<()> {
    rustix::net::sockopt::set_tcp_user_timeout(&client, STALLED_MS)?;
    let (from_client, mut to_client) = client.split();
    let from_client = early.chain(from_client);
    let Link { stream, _counted } = match way {
        Way::Direct(link) => link,
        Way::Relayed(pipe) => return pipe.carry(from_client, to_client).await,
    };
    let (from_space, mut to_space) = io::split(stream);
    let mut from_client = BufReader::with_capacity(UP_BUFFER, from_client);
    let mut from_space = BufReader::with_capacity(DOWN_BUFFER, from_space);
    tokio::select! {
        biased;
        down = io::copy_buf(&mut from_space, &mut to_client) => down?,
        up = io::copy_buf(&mut from_client, &mut to_space) => up?,
    };
    Ok(())
}

/// Reads on to the client's own close frame: unread bytes would turn the end into a reset, which loses the reason.
async fn refuse(client: TcpStream, early: Vec<u8>, refusal: &Refusal) -> Result<()> {
    let reason = web::close_reason(&refusal.message);
    let config = WebSocketConfig::default().max_message_size(Some(DOWN_BUFFER)).max_frame_size(Some(DOWN_BUFFER));
    let mut socket = WebSocketStream::from_partially_read(client, early, Role::Server, Some(config)).await;
    socket.close(Some(CloseFrame { code: CloseCode::Again, reason: reason.into() })).await?;
    while socket.next().await.transpose()?.is_some() {}
    Ok(())
}
