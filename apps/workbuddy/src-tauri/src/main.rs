//! WorkBuddy's desktop host: its windows, and the runtime behind them.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

use std::sync::atomic::{AtomicU32, Ordering};

use tauri::webview::{NewWindowResponse, PermissionKind, PermissionResponse};
use tauri::{AppHandle, WebviewUrl, WebviewWindowBuilder};

fn main() -> tauri::Result<()> {
    tauri::Builder::default()
        .plugin(alwith_tauri::init())
        .invoke_handler(tauri::generate_handler![alwith_tauri::runtime_start, alwith_tauri::runtime_send, new_window])
        .setup(|app| Ok(open_window(app.handle(), "")?))
        .run(tauri::generate_context!())
}

/// Async, because building a window in a synchronous command deadlocks on Windows.
#[tauri::command]
async fn new_window(app: AppHandle, fragment: String) -> tauri::Result<()> {
    open_window(&app, &fragment)
}

fn open_window(app: &AppHandle, fragment: &str) -> tauri::Result<()> {
    static OPENED: AtomicU32 = AtomicU32::new(0);
    let label = format!("window-{}", OPENED.fetch_add(1, Ordering::Relaxed));
    WebviewWindowBuilder::new(app, label, WebviewUrl::App(format!("index.html#{fragment}").into()))
        .title("WorkBuddy")
        .inner_size(1200.0, 820.0)
        .min_inner_size(360.0, 480.0)
        // The page takes dropped images itself.
        .disable_drag_drop_handler()
        // A webview has nobody to ask, and would refuse.
        .on_permission_request(|_, kind| match kind {
            PermissionKind::Notifications => PermissionResponse::Allow,
            _ => PermissionResponse::Default,
        })
        // A link opens in the user's browser, where it cannot reach the runtime.
        .on_new_window(|url, _| {
            if matches!(url.scheme(), "http" | "https" | "mailto") {
                let _ = open::that_detached(url.as_str());
            }
            NewWindowResponse::Deny
        })
        .build()?;
    Ok(())
}
