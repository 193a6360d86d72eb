//! The WebSocket transport, which comes back after a break and carries on where it left off.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::SplitSink;
use futures_util::{FutureExt, SinkExt, StreamExt, TryFutureExt};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{Instant, MissedTickBehavior, sleep, timeout};
use tokio_io_timeout::TimeoutReader;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::handshake::client::Request;
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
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
        Self::connect_by(url, Token::Fixed(token.to_owned()), options).await
    }

    /// [`connect_with`](Self::connect_with) for tokens that expire: `token` is called before each attempt to connect.
    ///
    /// An attempt fails if `token` does, if it takes longer than the `silence_timeout`, or if its token is refused.
    /// The first attempt's failure is this function's. A later one shows in [`connection`](Self::connection), and is
    /// followed by another attempt.
    ///
    /// ```no_run
    /// # use alwith_api::{ConnectOptions, RuntimeClient};
    /// # async fn first(url: &str) -> std::io::Result<()> {
    /// let token = || async { std::fs::read_to_string("/run/secrets/token") };
    /// let client = RuntimeClient::connect_renewing(url, token, ConnectOptions::default()).await?;
    /// # Ok(()) }
    /// ```
    pub async fn connect_renewing<F, E>(
        url: &str,
        token: impl Fn() -> F + Send + Sync + 'static,
        options: ConnectOptions,
    ) -> io::Result<Self>
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: Display,
    {
        let renew = move || token().map_err(|error| error.to_string()).boxed();
        Self::connect_by(url, Token::Renewed(Box::new(renew)), options).await
    }

    async fn connect_by(url: &str, token: Token, options: ConnectOptions) -> io::Result<Self> {
        let failed = |error: io::Error| io::Error::new(error.kind(), format!("cannot connect to {url}: {error}"));
        let request = upgrade_request(url).map_err(failed)?;
        let link = Arc::new(Link::new());
        let secret = uuid::Uuid::new_v4().to_string();
        let dialer = Dialer { request, token, secret, options, link: link.clone() };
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

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, why)
}

fn upgrade_request(url: &str) -> io::Result<Request> {
    let request = url.into_client_request().map_err(|error| invalid(&error.to_string()))?;
    match request.uri().scheme_str() {
        Some("ws") => {}
        Some("wss") if cfg!(feature = "tls") => {}
        Some("wss") => return Err(invalid("wss:// needs the feature \"tls\" of alwith-api")),
        _ => return Err(invalid("the URL must begin with ws:// or wss://")),
    }
    Ok(request)
}

enum Token {
    Fixed(String),
    Renewed(Box<dyn Fn() -> BoxFuture<'static, Result<String, String>> + Send + Sync>),
}

impl Token {
    async fn current(&self, patience: Duration) -> io::Result<String> {
        let renewal = match self {
            Self::Fixed(token) => return Ok(token.clone()),
            Self::Renewed(renew) => timeout(patience, renew()).await,
        };
        let token = renewal.unwrap_or_else(|_| Err(format!("none came within {patience:?}")));
        token.map_err(|cause| io::Error::other(format!("cannot get a token: {cause}")))
    }
}

struct Dialer {
    /// It lacks the token.
    request: Request,
    token: Token,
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
        // With a fixed token a break is told once, unless a server has something to say about it.
        let mut tells_attempts = matches!(self.token, Token::Renewed(_));
        let attempts = async {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
                match self.dial().await {
                    Ok(socket) => return Ok(socket),
                    Err(error) if self.is_final(&error) => return Err(error.to_string()),
                    Err(error) if error.to_string() == last => {}
                    Err(error) => {
                        last = error.to_string();
                        tells_attempts |= error.kind() == ErrorKind::ResourceBusy;
                        if tells_attempts {
                            self.link.connection.send_replace(Connection::Reconnecting { reason: last.clone() });
                        }
                    }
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

    /// Trying again cannot mend a refused token, unless the next attempt has another.
    fn is_final(&self, error: &io::Error) -> bool {
        error.kind() == ErrorKind::PermissionDenied && matches!(self.token, Token::Fixed(_))
    }

    async fn dial(&self) -> io::Result<Socket> {
        let token = self.token.current(self.options.silence_timeout).await?;
        let protocols = format!("{SUBPROTOCOL}, {AUTH_SUBPROTOCOL_PREFIX}{token}").parse();
        let protocols = protocols.map_err(|_| invalid("the token has characters that a header cannot carry"))?;
        let mut request = self.request.clone();
        request.headers_mut().insert("Sec-WebSocket-Protocol", protocols);
        let dialing = async {
            let mut socket = self.open(request).await.map_err(explain)?;
            self.resume(&mut socket).await?;
            Ok(socket)
        };
        let unanswered = |_| Err(io::Error::new(ErrorKind::TimedOut, "no answer; is that an alwith-runtime?"));
        timeout(self.options.silence_timeout, dialing).await.unwrap_or_else(unanswered)
    }

    async fn open(&self, request: Request) -> Result<Socket, Error> {
        let uri = request.uri();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("wss") { 443 } else { 80 });
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let mut stream = TimeoutReader::new(stream);
        stream.set_timeout(Some(self.options.silence_timeout));
        let stream = Box::pin(stream);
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
        // If this fails, so does the reading, but only after a server's last message, which may say why.
        let _ = socket.send(Message::text(request.to_string())).await;
        while let Some(message) = socket.next().await {
            let line = match message.map_err(explain)? {
                Message::Text(line) => line,
                Message::Close(Some(frame)) if says_unavailable(&frame) => {
                    return Err(io::Error::new(ErrorKind::ResourceBusy, frame.reason.as_str()));
                }
                _ => continue,
            };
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
                    Ok(Message::Close(Some(frame))) if says_unavailable(&frame) => return frame.reason.to_string(),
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

/// Whether a server that took the token says why it cannot serve it now.
fn says_unavailable(frame: &CloseFrame) -> bool {
    frame.code == CloseCode::Again && !frame.reason.is_empty()
}

/// Only a refused token is `PermissionDenied`.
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
