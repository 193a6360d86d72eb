//! A connection's bytes between a gateway and a host, as numbered pieces over plain NATS subjects.
//!
//! Nothing is sent twice. On any gap or doubt the pipe ends, and with it the client's socket, whose `resume` loses nothing.
//!
//! A piece is its number (8 bytes), how much of the other side's data its sender has passed on (8 bytes), and data. One
//! without data is an acknowledgement or a heartbeat. An empty message ends the pipe, and that is also what NATS itself
//! answers when the other process is gone.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use alwith_runtime::embedding::locked;
use anyhow::{Context, Result, ensure};
use async_nats::{Client, Message, Subject};
use bytes::{Buf, Bytes};
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};
use tokio::time::timeout;

use super::nats::Nats;
use crate::link::Refusal;

const PIECE: usize = 64 * 1024;

/// How much may be on its way, in each direction. It is all that a stalled reader costs, here and in NATS.
const WINDOW: u64 = 512 * 1024;

/// What a piece counts for beyond its data, so that the window bounds their number too.
const OVERHEAD: u64 = 256;

const HEARTBEAT: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(9);

type Pipes = Arc<Mutex<BTreeMap<Subject, mpsc::UnboundedSender<Bytes>>>>;

/// One process's end of all its pipes. They share a subscription, so a new one need not wait for NATS to spread it.
pub struct Relay {
    client: Client,
    prefix: String,
    pipes: Pipes,
}

impl Relay {
    pub async fn start(nats: &Nats, prefix: String) -> Result<Self> {
        let mut messages = nats.client.subscribe(format!("{prefix}.>")).await?;
        let (client, mut breaks, pipes) = (nats.client.clone(), nats.breaks.clone(), Pipes::default());
        let relay = Self { client: client.clone(), prefix, pipes: pipes.clone() };
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Some(message) = messages.next() => hand_over(&client, &pipes, message),
                    Ok(()) = breaks.changed() => locked(&pipes).clear(),
                    else => return,
                }
            }
        });
        Ok(relay)
    }

    /// This end of a pipe to the relay with the prefix `peer`.
    pub fn pipe(&self, peer: &str, generation: u64, connection: &str) -> Pipe {
        let [own, peer] =
            [&self.prefix, peer].map(|prefix| Subject::from(format!("{prefix}.{generation}.{connection}")));
        let (sender, pieces) = mpsc::unbounded_channel();
        locked(&self.pipes).insert(own.clone(), sender);
        Pipe {
            sending: Sending { client: self.client.clone(), own, peer, next: 0 },
            receiving: Receiving { pieces, next: 0 },
            pipes: self.pipes.clone(),
        }
    }
}

fn hand_over(client: &Client, pipes: &Pipes, message: Message) {
    match (locked(pipes).get(&message.subject), message.reply) {
        // A copy, since the payload would keep the whole of the library's read buffer alive.
        (Some(pipe), _) => drop(pipe.send(Bytes::copy_from_slice(&message.payload))),
        (None, Some(sender)) => say_ended(client, sender),
        (None, None) => {}
    }
}

fn say_ended(client: &Client, peer: Subject) {
    let client = client.clone();
    tokio::spawn(timeout(SILENCE, async move { client.publish(peer, Bytes::new()).await }));
}

struct Sending {
    client: Client,
    own: Subject,
    peer: Subject,
    next: u64,
}

impl Sending {
    async fn send(&mut self, passed_on: u64, data: &[u8]) -> Result<()> {
        let piece = [&self.next.to_be_bytes(), &passed_on.to_be_bytes(), data].concat();
        self.next += 1;
        Ok(timeout(SILENCE, self.client.publish_with_reply(self.peer.clone(), self.own.clone(), piece.into()))
            .await??)
    }
}

struct Receiving {
    pieces: mpsc::UnboundedReceiver<Bytes>,
    next: u64,
}

impl Receiving {
    /// How much the other side has passed on, and its data.
    async fn receive(&mut self) -> Result<(u64, Bytes)> {
        let mut piece = timeout(SILENCE, self.pieces.recv()).await?.context("the connection to NATS has broken")?;
        ensure!(piece.try_get_u64()? == self.next, "a piece is lost");
        self.next += 1;
        Ok((piece.try_get_u64()?, piece))
    }
}

pub struct Pipe {
    sending: Sending,
    receiving: Receiving,
    pipes: Pipes,
}

/// What the parts of [`Pipe::carry`] share. Both counts are of bytes, with [`OVERHEAD`].
#[derive(Default)]
struct Flow {
    passed_on_there: AtomicU64,
    passed_on_here: AtomicU64,
    changed: Notify,
}

fn cost(data: &[u8]) -> u64 {
    data.len() as u64 + OVERHEAD
}

impl Pipe {
    /// The host's end: tells the gateway that it is still at work.
    pub(super) async fn keep_alive_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = std::pin::pin!(work);
        loop {
            match timeout(HEARTBEAT, &mut work).await {
                Ok(done) => return Ok(done),
                Err(_) => self.sending.send(0, &[]).await?,
            }
        }
    }

    /// The host's first data says whether it serves the space.
    pub(super) async fn send_verdict(&mut self, verdict: Result<(), &Refusal>) -> Result<()> {
        self.sending.send(0, &serde_json::to_vec(&verdict)?).await
    }

    pub(super) async fn hear_verdict(&mut self) -> Result<Result<(), Refusal>> {
        loop {
            let (_, data) = self.receiving.receive().await?;
            if !data.is_empty() {
                return Ok(serde_json::from_slice(&data)?);
            }
        }
    }

    /// Sends what `source` gives, and writes to `sink` what comes, until either side ends.
    pub async fn carry(mut self, source: impl AsyncRead + Unpin, sink: impl AsyncWrite + Unpin) -> Result<()> {
        let flow = Flow::default();
        let (queue, queued) = mpsc::unbounded_channel();
        // What came before the end is still written, such as the runtime's reason for closing.
        let take_in = async {
            let _ = take_in(&mut self.receiving, &flow, queue).await;
            tokio::time::sleep(SILENCE).await;
        };
        tokio::select! {
            biased;
            () = take_in => Ok(()),
            written = pass_on(queued, &flow, sink) => written,
            read = send_out(&mut self.sending, &flow, source) => read,
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        locked(&self.pipes).remove(&self.sending.own);
        say_ended(&self.sending.client, self.sending.peer.clone());
    }
}

/// Goes on while a write waits, so that a stalled reader is not taken for a silent peer.
async fn take_in(receiving: &mut Receiving, flow: &Flow, queue: mpsc::UnboundedSender<Bytes>) -> Result<()> {
    let mut received = 0;
    loop {
        let (passed_on, data) = receiving.receive().await?;
        if flow.passed_on_there.swap(passed_on, Relaxed) != passed_on {
            flow.changed.notify_one();
        }
        if !data.is_empty() {
            ensure!(received - flow.passed_on_here.load(Relaxed) < WINDOW, "the other side ignores the window");
            received += cost(&data);
            queue.send(data)?;
        }
    }
}

async fn pass_on(
    mut queued: mpsc::UnboundedReceiver<Bytes>,
    flow: &Flow,
    mut sink: impl AsyncWrite + Unpin,
) -> Result<()> {
    while let Some(data) = queued.recv().await {
        sink.write_all(&data).await?;
        flow.passed_on_here.fetch_add(cost(&data), Relaxed);
        flow.changed.notify_one();
    }
    Ok(())
}

async fn send_out(sending: &mut Sending, flow: &Flow, mut source: impl AsyncRead + Unpin) -> Result<()> {
    let (mut sent, mut told) = (0u64, 0);
    // Never filled with zeros, so a quiet connection's pages are never touched.
    let mut data = Vec::with_capacity(PIECE);
    let mut heartbeat = tokio::time::interval(HEARTBEAT);
    loop {
        heartbeat.reset();
        data.clear();
        while data.is_empty() && flow.passed_on_here.load(Relaxed) - told < WINDOW / 4 {
            let has_room = sent.saturating_sub(flow.passed_on_there.load(Relaxed)) < WINDOW;
            tokio::select! {
                length = source.read_buf(&mut data), if has_room => {
                    if length? == 0 {
                        return Ok(());
                    }
                    sent += cost(&data);
                }
                () = flow.changed.notified() => {}
                _ = heartbeat.tick() => break,
            }
        }
        told = flow.passed_on_here.load(Relaxed);
        sending.send(told, &data).await?;
    }
}
