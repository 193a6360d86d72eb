//! How a server, or an operator's command, talks to a supervisor: protocol 1. Supervisors outlive an upgrade, so it may
//! only be added to.
//!
//! The supervisor greets each connection with one line, and closes it when the space has no process left. The line
//! `stop` asks it to end the space.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::Notify;

use crate::store::{Key, Lock, Store};

/// The sockets of a running space: its supervisor's and its runtime's. The sandbox sees neither path.
pub const CONTROL: &str = "control";
pub const RUNTIME: &str = "runtime";

const GREETING: &str = "{\"protocol\":1}\n";
const STOP: &str = "stop";

/// A connection to the supervisor of a running space.
pub struct Supervisor {
    /// Every process of the space descends from this one.
    pub pid: u32,
    stream: UnixStream,
}

impl Supervisor {
    /// `None` if the space does not run. It does not wait for the greeting, so a supervisor that hangs holds up nobody.
    pub async fn find(store: &Store, key: Key) -> Option<Self> {
        let stream = UnixStream::connect(store.socket(key, CONTROL)).await.ok()?;
        Some(Self { pid: stream.peer_cred().ok()?.pid()? as u32, stream })
    }

    /// Waits until the space has stopped.
    pub async fn ended(mut self) {
        let _ = tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await;
    }

    pub async fn stop(mut self) {
        let _ = self.stream.write_all(format!("{STOP}\n").as_bytes()).await;
        self.ended().await;
    }
}

/// Stops a space if it runs, and keeps it stopped while the lock is held.
pub async fn stop_and_lock(store: &Arc<Store>, key: Key) -> Result<Lock> {
    let waiting = store.clone();
    // A client's reconnection may start the space again before the lock comes here.
    let stop_again_and_again = async {
        loop {
            match Supervisor::find(store, key).await {
                Some(supervisor) => supervisor.stop().await,
                None => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! {
        lock = tokio::task::spawn_blocking(move || waiting.lock(key)) => lock?,
        never = stop_again_and_again => never,
    }
}

/// The supervisor's side. It notifies `stop` when it is asked to.
pub async fn serve(listener: UnixListener, stop: Arc<Notify>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(stream, stop.clone()))),
            // A lack of descriptors passes, and the space must be within reach afterwards.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(mut stream: UnixStream, stop: Arc<Notify>) -> Result<()> {
    stream.write_all(GREETING.as_bytes()).await?;
    let mut lines = BufReader::with_capacity(64, stream).lines();
    while let Some(line) = lines.next_line().await? {
        if line == STOP {
            stop.notify_one();
        }
    }
    Ok(())
}
