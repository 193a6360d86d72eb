//! The WebSocket transport, which comes back after a break and carries on where it left off.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::SplitSink;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{Instant, MissedTickBehavior, sleep, timeout};
use tokio_io_timeout::TimeoutReader;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::{Bytes, Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::link::{EndOnDrop, LONGEST_LINE, Link, Response};
use super::{Connection, RuntimeClient, parse_json};
use crate::{AUTH_SUBPROTOCOL_PREFIX, ResponseError, SUBPROTOCOL};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A longer request goes out in fragments, and a ping follows whenever this much has been sent.
const FRAGMENT: usize = 128 * 1024;

/// Silence is measured in bytes, so that a large message on a slow line is not taken for it.
type Socket = WebSocketStream<MaybeTlsStream<Pin<Box<TimeoutReader<TcpStream>>>>>;

/// How patient a WebSocket client is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// How long to try to come back after a break before closing for good: 10 minutes, not counting a machine's sleep.
    pub give_up_after: Duration,
    /// How long the runtime may be silent before the socket counts as broken: 30 s. Pings go out three times as often.
    pub silence_timeout: Duration,
}

impl Default for ConnectOptions {
    fn default() -> Self {
        Self { give_up_after: Duration::from_secs(600), silence_timeout: Duration::from_secs(30) }
    }
}

impl RuntimeClient {
    /// Connects to a WebSocket runtime. `wss://` needs the feature `tls`.
    ///
    /// After a broken socket or a restart of the runtime it resumes unseen: open requests are answered once, and no
    /// event is lost or doubled. If the runtime cannot resume it, the requests that had been sent fail with
    /// [`ResponseError::DISCONNECTED`] and receivers get a `Lagged` event.
    pub async fn connect(url: &str, token: &str) -> io::Result<Self> {
        Self::connect_with(url, token, ConnectOptions::default()).await
    }

    /// [`connect`](Self::connect) with other timeouts.
    pub async fn connect_with(url: &str, token: &str, options: ConnectOptions) -> io::Result<Self> {
        let failed = |error: io::Error| io::Error::new(error.kind(), format!("cannot connect to {url}: {error}"));
        let request = upgrade_request(url, token).map_err(failed)?;
        let link = Arc::new(Link::new());
        let dialer = Dialer { request, secret: uuid::Uuid::new_v4().to_string(), options, link: link.clone() };
        let socket = dialer.dial().await.map_err(failed)?;
        let client = Self::new(link.clone(), None);
        let guard = EndOnDrop(link);
        tokio::spawn(async move {
            let link = &guard.0;
            let reason = tokio::select! {
                reason = dialer.keep_connected(socket) => reason,
                () = async { sleep(link.closing().await).await } => None,
            };
            link.end(reason.unwrap_or_else(|| "the client was closed".into()));
        });
        Ok(client)
    }
}

fn upgrade_request(url: &str, token: &str) -> io::Result<Request> {
    let invalid = |why: &str| io::Error::new(ErrorKind::InvalidInput, why);
    let mut request = url.into_client_request().map_err(|error| invalid(&error.to_string()))?;
    match request.uri().scheme_str() {
        Some("ws") => {}
        Some("wss") if cfg!(feature = "tls") => {}
        Some("wss") => return Err(invalid("wss:// needs the feature \"tls\" of alwith-api")),
        _ => return Err(invalid("the URL must begin with ws:// or wss://")),
    }
    let protocols = format!("{SUBPROTOCOL}, {AUTH_SUBPROTOCOL_PREFIX}{token}").parse();
    let protocols = protocols.map_err(|_| invalid("the token has characters that a header cannot carry"))?;
    request.headers_mut().insert("Sec-WebSocket-Protocol", protocols);
    Ok(request)
}

struct Dialer {
    request: Request,
    /// What the runtime knows this client by.
    secret: String,
    options: ConnectOptions,
    link: Arc<Link>,
}

impl Dialer {
    /// Gives the reason for giving up, or `None` if the application closed the client.
    async fn keep_connected(&self, mut socket: Socket) -> Option<String> {
        loop {
            let reason = self.converse(socket).await;
            socket = tokio::select! {
                biased;
                _ = self.link.closing() => return None,
                redialed = self.redial(reason) => match redialed {
                    Ok(socket) => socket,
                    Err(reason) => return Some(reason),
                },
            };
        }
    }

    async fn redial(&self, reason: String) -> Result<Socket, String> {
        self.link.connection.send_replace(Connection::Reconnecting { reason: reason.clone() });
        let mut last = reason;
        let attempts = async {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
                match self.dial().await {
                    Err(error) if error.kind() != ErrorKind::PermissionDenied => last = error.to_string(),
                    settled => return settled.map_err(|error| error.to_string()),
                }
            }
        };
        tokio::select! {
            biased;
            settled = attempts => return settled,
            () = sleep_while_awake(self.options.give_up_after) => {}
        }
        Err(format!("gave up after {:?}: {last}", self.options.give_up_after))
    }

    async fn dial(&self) -> io::Result<Socket> {
        let dialing = async {
            let mut socket = self.open().await.map_err(explain)?;
            self.resume(&mut socket).await?;
            Ok(socket)
        };
        let unanswered = |_| Err(io::Error::new(ErrorKind::TimedOut, "no answer; is that an alwith-runtime?"));
        timeout(self.options.silence_timeout, dialing).await.unwrap_or_else(unanswered)
    }

    async fn open(&self) -> Result<Socket, Error> {
        let uri = self.request.uri();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("wss") { 443 } else { 80 });
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let mut stream = TimeoutReader::new(stream);
        stream.set_timeout(Some(self.options.silence_timeout));
        let stream = Box::pin(stream);
        let request = self.request.clone();
        let config = WebSocketConfig::default().max_message_size(Some(LONGEST_LINE)).max_frame_size(Some(LONGEST_LINE));
        #[cfg(feature = "tls")]
        let upgrade = {
            // rustls panics if it has to choose between providers. One that the application installed stays.
            let _ = rustls::crypto::ring::default_provider().install_default();
            tokio_tungstenite::client_async_tls_with_config(request, stream, Some(config), None)
        };
        #[cfg(not(feature = "tls"))]
        let upgrade = tokio_tungstenite::client_async_with_config(request, MaybeTlsStream::Plain(stream), Some(config));
        Ok(upgrade.await?.0)
    }

    /// `resume` takes id 0, which leaves the rising ids of the other requests undisturbed.
    async fn resume(&self, socket: &mut Socket) -> io::Result<()> {
        let request = json!({"id": 0, "method": "resume", "params": self.link.resume_params(&self.secret)});
        socket.send(Message::text(request.to_string())).await.map_err(explain)?;
        while let Some(message) = socket.next().await {
            let Message::Text(line) = message.map_err(explain)? else { continue };
            let frame: Value = parse_json(&line)?;
            if frame.get("type").is_none() && frame["id"] == 0 {
                let result = serde_json::from_value::<Response>(frame)?.outcome().map_err(io::Error::other)?;
                self.link.resumed(serde_json::from_value(result)?);
                return Ok(());
            }
        }
        Err(io::Error::new(ErrorKind::UnexpectedEof, "the runtime closed the socket"))
    }

    /// Runs one socket, and tells what ended it.
    async fn converse(&self, socket: Socket) -> String {
        let (mut sink, mut stream) = socket.split();
        let reading = async {
            while let Some(message) = stream.next().await {
                match message {
                    Ok(Message::Text(line)) => drop(self.link.receive(&line)),
                    Ok(Message::Close(Some(frame))) if frame.code == CloseCode::Size => self.link.refuse_largest(),
                    Ok(_) => {}
                    Err(error) => return explain(error).to_string(),
                }
                // Messages that are buffered already would otherwise keep the receivers from running.
                tokio::task::coop::consume_budget().await;
            }
            "the runtime closed the socket".into()
        };
        let writing = async {
            let period = (self.options.silence_timeout / 3).max(Duration::from_millis(1));
            let mut pings = tokio::time::interval_at(Instant::now() + period, period);
            pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let mut bytes_since_ping = 0;
            loop {
                let sent = tokio::select! {
                    line = self.link.next_line() => match line {
                        Some(line) => send_line(&mut sink, line.into(), &mut bytes_since_ping).await,
                        None => {
                            let _ = sink.send(Message::Close(None)).await;
                            break;
                        }
                    },
                    _ = pings.tick() => sink.send(Message::Ping(Bytes::new())).await,
                };
                if sent.is_err() {
                    break;
                }
            }
            // The reader ends the socket: the runtime's last message may say why a write failed.
            std::future::pending().await
        };
        tokio::select! {
            reason = reading => reason,
            reason = writing => reason,
        }
    }
}

/// Sends one message with pings among its fragments. Their pongs show that a slow upload moves, which the writes
/// cannot, since buffers on the way take them.
async fn send_line(
    sink: &mut SplitSink<Socket, Message>,
    mut rest: Bytes,
    bytes_since_ping: &mut usize,
) -> Result<(), Error> {
    let mut data = Data::Text;
    while !rest.is_empty() {
        let fragment = rest.split_to(rest.len().min(FRAGMENT));
        *bytes_since_ping += fragment.len();
        sink.feed(Message::Frame(Frame::message(fragment, OpCode::Data(data), rest.is_empty()))).await?;
        data = Data::Continue;
        if *bytes_since_ping >= FRAGMENT {
            *bytes_since_ping = 0;
            sink.feed(Message::Ping(Bytes::new())).await?;
        }
    }
    sink.flush().await
}

/// Waits in short steps, so that a machine's sleep of any length uses up one of them at most.
async fn sleep_while_awake(mut left: Duration) {
    while !left.is_zero() {
        let step = left.min(Duration::from_millis(250));
        sleep(step).await;
        left -= step;
    }
}

/// Only a refused token is `PermissionDenied`, since trying again cannot mend that.
fn explain(error: Error) -> io::Error {
    match error {
        Error::Io(error) => match error.kind() {
            kind @ ErrorKind::ConnectionRefused => io::Error::new(
                kind,
                "nothing listens there; is the runtime running, with --listen ws:// and that port?",
            ),
            kind @ ErrorKind::TimedOut => io::Error::new(kind, "the runtime went silent"),
            _ => io::Error::other(error),
        },
        Error::Http(response) if response.status() == 401 => {
            io::Error::new(ErrorKind::PermissionDenied, "the runtime refused the token")
        }
        Error::Http(response) => {
            let refusal = serde_json::from_slice::<ResponseError>(response.body().as_deref().unwrap_or_default());
            io::Error::other(refusal.map_or_else(|_| format!("HTTP {}", response.status()), |error| error.message))
        }
        error => io::Error::other(error),
    }
}
