//! The two commands that `TauriRuntimeClient` calls.

use serde::Serialize;
use tauri::{Runtime, Webview};
use tokio::sync::oneshot;

use crate::plugin::order;
use crate::relay::Order;
use crate::sidecar::Reply;

/// The answer to [`runtime_start`].
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Started {
    /// Tells the client that `runtime_send` returns without waiting for the response, so it may send lines in turn.
    sends_return_at_once: bool,
}

/// Starts the runtime unless it runs, and opens this webview's connection in place of any that it had.
#[tauri::command]
pub async fn runtime_start<R: Runtime>(webview: Webview<R>, connection_id: String) -> Result<Started, String> {
    ask(&webview, |reply| Order::Connect { webview: Box::new(webview.clone()), connection_id, reply }).await?;
    Ok(Started { sends_return_at_once: true })
}

/// Writes one request to the runtime. Its response comes as a line of [`LINES_EVENT`](crate::LINES_EVENT).
#[tauri::command]
pub async fn runtime_send<R: Runtime>(webview: Webview<R>, connection_id: String, line: String) -> Result<(), String> {
    ask(&webview, |reply| Order::Send { webview: webview.label().into(), connection_id, line, reply }).await
}

async fn ask<R: Runtime>(webview: &Webview<R>, make: impl FnOnce(Reply) -> Order<R>) -> Result<(), String> {
    let (reply, answer) = oneshot::channel();
    order(webview, make(reply))?;
    answer.await.map_err(|_| "the runtime has ended")?
}
