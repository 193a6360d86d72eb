//! A connection over a WebSocket: one frame a message, and a watch on whether the peer is still there.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, StreamExt, future};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::Server;
use super::cursor::Outlet;
use super::request::Peer;
use crate::framing::lines;
use crate::hub::Seat;

/// A longer message goes out in fragments, so that the socket's buffer never grows to the size of a frame.
const FRAGMENT: usize = 128 * 1024;

/// How many pings go unanswered before a peer counts as silent.
const PINGS: u32 = 6;

type Sink = SplitSink<WebSocketStream<TcpStream>, Message>;

struct Socket {
    sink: Mutex<Sink>,
    /// Whether the peer has shown any sign of life since the last ping.
    heard: AtomicBool,
}

impl Socket {
    /// A write that had to wait and then went through shows that the peer is reading, however far behind its pongs are.
    async fn write(&self, write: impl Future<Output = Result<(), Error>>) -> io::Result<()> {
        let mut write = std::pin::pin!(write);
        let written = match future::poll_immediate(&mut write).await {
            Some(written) => written,
            None => write.await.inspect(|()| self.heard.store(true, Ordering::Relaxed)),
        };
        written.map_err(io::Error::other)
    }

    /// Pings the peer, and returns when it has been silent for `limit`.
    async fn watch(&self, limit: Duration) {
        let mut missed = 0;
        while missed < PINGS {
            let ping = async {
                tokio::time::sleep(limit / PINGS / 2).await;
                let _ = self.sink.lock().await.send(Message::Ping(Bytes::new())).await;
                future::pending::<()>().await
            };
            let _ = tokio::time::timeout(limit / PINGS, ping).await;
            missed = if self.heard.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
        }
    }
}

struct Messages<'a> {
    socket: &'a Socket,
    /// Whether the last fragment left its message unfinished.
    unfinished: bool,
}

impl Outlet for Messages<'_> {
    async fn send(&mut self, frames: Vec<u8>) -> io::Result<()> {
        let (mut rest, mut sink) = (Bytes::from(frames), self.socket.sink.lock().await);
        while !rest.is_empty() {
            let most = rest.len().min(FRAGMENT);
            let end = memchr::memchr(b'\n', &rest[..most]);
            let data = if std::mem::replace(&mut self.unfinished, end.is_none()) { Data::Continue } else { Data::Text };
            let fragment = Frame::message(rest.split_to(end.unwrap_or(most)), OpCode::Data(data), end.is_some());
            rest.advance(usize::from(end.is_some()));
            self.socket.write(sink.feed(Message::Frame(fragment))).await?;
        }
        self.socket.write(sink.flush()).await
    }
}

impl Server {
    /// Serves the connection in `seat` until it ends. `early` is what was read together with the upgrade.
    pub(super) async fn serve_websocket(&self, seat: Seat, stream: TcpStream, early: Vec<u8>) {
        // Room for a request that is over the limit to be refused under its own id.
        let longest = Some(self.limits.max_frame * 2 + 16 * 1024 * 1024);
        let config =
            WebSocketConfig::default().read_buffer_size(8 * 1024).max_message_size(longest).max_frame_size(longest);
        let (sink, stream) =
            WebSocketStream::from_partially_read(stream, early, Role::Server, Some(config)).await.split();
        let (socket, too_long) =
            (Socket { sink: Mutex::new(sink), heard: AtomicBool::new(false) }, AtomicBool::new(false));
        let texts = stream.scan((), |(), message| {
            socket.heard.store(true, Ordering::Relaxed);
            too_long.store(matches!(message, Err(Error::Capacity(_))), Ordering::Relaxed);
            future::ready(match message {
                Ok(Message::Text(text)) => Some(text.as_str().to_owned()),
                Ok(Message::Binary(bytes)) => Some(lines::text(bytes.into())),
                Ok(Message::Close(_)) | Err(_) => None,
                Ok(_) => Some(String::new()),
            })
        });
        let key = seat.key;
        tokio::select! {
            biased;
            () = self.serve(seat, Peer::Web, texts, Messages { socket: &socket, unfinished: false }) => {}
            () = socket.watch(self.limits.silence_timeout) => {}
        }
        self.tell(crate::hub::Event::Core(crate::core::Input::Disconnected(key))).await;
        let farewell = match too_long.into_inner() {
            true => CloseFrame { code: CloseCode::Size, reason: "a message exceeds the limit (--max-frame)".into() },
            false => CloseFrame { code: CloseCode::Away, reason: "".into() },
        };
        let mut sink = socket.sink.into_inner();
        let close = async {
            let _ = sink.send(Message::Close(Some(farewell))).await;
            sink.close().await
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), close).await;
    }
}
