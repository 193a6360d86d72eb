//! A connection over a WebSocket: one frame a message, and a watch on whether the peer is still there.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, StreamExt, future};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::Mutex;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::Server;
use super::cursor::Outlet;
use crate::core::state::Peer;
use crate::core::{Input, Refusal};
use crate::framing::lines;
use crate::hub::{Admission, Event};
use crate::logging;
use crate::web::{self, Protocol};

/// A longer message goes out in fragments, so that the socket's buffer never grows to the size of a frame.
const FRAGMENT: usize = 128 * 1024;

/// How many pings go unanswered before a peer counts as silent.
const PINGS: u32 = 6;

/// A TCP or Unix socket.
pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Socket for S {}

/// A stream that notes every sign of its peer's life, however small a part of a message it is.
struct WatchedStream<'a, S> {
    stream: S,
    heard: &'a AtomicBool,
    /// Whether the last write found no room.
    blocked: bool,
}

impl<S: Socket> AsyncRead for WatchedStream<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if read.is_ready() {
            self.heard.store(true, Ordering::Relaxed);
        }
        read
    }
}

impl<S: Socket> AsyncWrite for WatchedStream<'_, S> {
    /// Only a write that had to wait shows that the peer reads: the system takes the others on its behalf.
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        if self.blocked && written.is_ready() {
            self.heard.store(true, Ordering::Relaxed);
        }
        self.blocked = written.is_pending();
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

type Sink<'a, S> = Mutex<SplitSink<WebSocketStream<WatchedStream<'a, S>>, Message>>;

/// Pings the peer, and returns when it has been silent for `limit`.
///
/// It counts pings and not time, so a machine's sleep of any length is one missed ping at most.
async fn wait_for_silence(sink: &Sink<'_, impl Socket>, heard: &AtomicBool, limit: Duration) {
    let mut missed = 0;
    while missed < PINGS {
        let ping = async {
            tokio::time::sleep(limit / PINGS / 2).await;
            let _ = sink.lock().await.send(Message::Ping(Bytes::new())).await;
            future::pending::<()>().await
        };
        let _ = tokio::time::timeout(limit / PINGS, ping).await;
        missed = if heard.swap(false, Ordering::Relaxed) { 0 } else { missed + 1 };
    }
}

struct Messages<'a, 'b, S> {
    sink: &'a Sink<'b, S>,
    /// Whether the last fragment left its message unfinished.
    unfinished: bool,
    bytes_since_ping: usize,
}

impl<S: Socket> Outlet for Messages<'_, '_, S> {
    async fn send(&mut self, frames: Vec<u8>) -> io::Result<()> {
        let mut rest = Bytes::from(frames);
        let mut sink = self.sink.lock().await;
        while !rest.is_empty() {
            let most = rest.len().min(FRAGMENT);
            let end = memchr::memchr(b'\n', &rest[..most]);
            let length = end.unwrap_or(most);
            let data = if std::mem::replace(&mut self.unfinished, end.is_none()) { Data::Continue } else { Data::Text };
            let fragment = Frame::message(rest.split_to(length), OpCode::Data(data), end.is_some());
            rest.advance(usize::from(end.is_some()));
            sink.feed(Message::Frame(fragment)).await.map_err(io::Error::other)?;

            // Buffers on the way can hold minutes of a slow line. Pings among the data are answered as it arrives.
            self.bytes_since_ping += length;
            if self.bytes_since_ping >= FRAGMENT {
                self.bytes_since_ping = 0;
                sink.feed(Message::Ping(Bytes::new())).await.map_err(io::Error::other)?;
            }
        }
        sink.flush().await.map_err(io::Error::other)
    }
}

impl Server {
    /// Serves an admitted connection until it ends. `early` is what was read together with the upgrade.
    pub(super) async fn serve_websocket(
        self: Arc<Self>,
        admission: Admission,
        protocol: Protocol,
        stream: impl Socket,
        early: Vec<u8>,
    ) {
        // Room for a request that is over the limit to be refused under its own id.
        let longest = Some(self.limits.max_frame * 2 + 16 * 1024 * 1024);
        let config =
            WebSocketConfig::default().read_buffer_size(8 * 1024).max_message_size(longest).max_frame_size(longest);
        let heard = AtomicBool::new(false);
        let stream = WatchedStream { stream, heard: &heard, blocked: false };
        let (sink, stream) =
            WebSocketStream::from_partially_read(stream, early, Role::Server, Some(config)).await.split();
        let sink = Mutex::new(sink);
        let too_long = AtomicBool::new(false);
        let texts = stream.scan((), |(), message| {
            too_long.store(matches!(message, Err(Error::Capacity(_))), Ordering::Relaxed);
            future::ready(match message {
                Ok(Message::Text(text)) => Some(text.as_str().to_owned()),
                Ok(Message::Binary(bytes)) => Some(lines::text(bytes.into())),
                Ok(Message::Close(_)) | Err(_) => None,
                Ok(_) => Some(String::new()),
            })
        });
        let outlet = Messages { sink: &sink, unfinished: false, bytes_since_ping: 0 };
        // A bridge outlasts its socket to clear up, and ends its own connection.
        let ends_with_socket = (protocol == Protocol::Runtime).then_some(admission.key);
        let serving = async {
            match protocol {
                Protocol::Runtime => {
                    self.serve(admission, Peer::Web, texts, outlet).await;
                    Ok(())
                }
                Protocol::Acp { engine } => self.clone().serve_acp(admission, engine, texts, outlet).await,
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = serving => outcome,
            () = wait_for_silence(&sink, &heard, self.limits.silence_timeout) => Ok(()),
        };
        if let Some(key) = ends_with_socket {
            self.tell(Event::Core(Input::Disconnected(key))).await;
        }
        let (code, reason) = match &outcome {
            _ if too_long.into_inner() => {
                logging::refused_request(None, None, &Refusal::Limit(Some("--max-frame".into())));
                (CloseCode::Size, "a message exceeds the limit (--max-frame)")
            }
            Ok(()) => (CloseCode::Away, ""),
            Err(cause) => (CloseCode::Error, web::close_reason(cause)),
        };
        let farewell = CloseFrame { code, reason: reason.into() };
        let mut sink = sink.into_inner();
        let close = async {
            let _ = sink.send(Message::Close(Some(farewell))).await;
            sink.close().await
        };
        let _ = tokio::time::timeout(Duration::from_secs(1), close).await;
    }
}
