//! What tells the daemon to end, besides a client.

use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use crate::install::Installer;
use crate::system::processes;

const PARENT_CHECK: Duration = Duration::from_millis(250);

/// Resolves when the process `pid` is gone, and never without one.
pub async fn parent_gone(pid: Option<u32>) {
    let Some(pid) = pid else { return std::future::pending().await };
    let started = processes::start_time(pid);
    while started.is_some() && processes::start_time(pid) == started {
        tokio::time::sleep(PARENT_CHECK).await;
    }
}

/// Resolves when the runtime has not been in use for the given time, and never without one.
pub async fn idle(watched: Option<(Duration, watch::Receiver<bool>)>, installer: &Installer) {
    if let Some((time, mut is_in_use)) = watched {
        while is_in_use.wait_for(|is_in_use| !is_in_use).await.is_ok() {
            // An install outlasts the connection that asked for it.
            installer.finished().await;
            if tokio::time::timeout(time, is_in_use.changed()).await.is_err() {
                return;
            }
        }
    }
    std::future::pending().await
}

/// A stdio runtime goes with its host's terminal. For a WebSocket runtime SIGHUP is left as it is, so `nohup` works.
#[cfg(unix)]
pub fn signals(stdio: bool) -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    // With a handler, passing a limit on file size fails the write and does not end the process.
    let _ = signal(SignalKind::from_raw(libc::SIGXFSZ))?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = stdio.then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        tokio::select! {
            Some(()) = async { hangup.as_mut()?.recv().await } => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// The keys and the closing of its console, the system's shutdown, and `daemon stop`.
#[cfg(windows)]
pub fn signals(_stdio: bool) -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
    let (mut interrupt, mut quit) = (ctrl_c()?, ctrl_break()?);
    let (mut close, mut shutdown) = (ctrl_close()?, ctrl_shutdown()?);
    let asked = crate::system::windows::end_request::listen()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = quit.recv() => {}
            _ = close.recv() => {}
            _ = shutdown.recv() => {}
            () = asked => {}
        }
    })
}
