//! Lines of stdin and Ctrl-C, as things that can be waited for beside events.

use std::io::BufRead;

use tokio::sync::mpsc;

/// Reads on a thread of its own, which unlike tokio's stdin does not keep the process from ending.
pub fn lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(16);
    std::thread::spawn(move || {
        for line in std::io::stdin().lock().split(b'\n').map_while(Result::ok) {
            let line = line.strip_suffix(b"\r").unwrap_or(&line);
            if sender.blocking_send(String::from_utf8_lossy(line).into_owned()).is_err() {
                return;
            }
        }
    });
    lines
}

#[cfg(unix)]
pub type Interrupts = tokio::signal::unix::Signal;
#[cfg(windows)]
pub type Interrupts = tokio::signal::windows::CtrlC;

/// From now on Ctrl-C no longer ends the process.
pub fn interrupts() -> std::io::Result<Interrupts> {
    #[cfg(unix)]
    return tokio::signal::unix::signal(tokio::signal::unix::SignalKind::interrupt());
    #[cfg(windows)]
    return tokio::signal::windows::ctrl_c();
}

/// Waits until the process is asked to end.
pub async fn termination() -> std::io::Result<()> {
    let mut interrupts = interrupts()?;
    #[cfg(unix)]
    let mut terminations = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminations = tokio::signal::windows::ctrl_close()?;
    tokio::select! {
        _ = interrupts.recv() => Ok(()),
        _ = terminations.recv() => Ok(()),
    }
}
