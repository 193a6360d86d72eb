//! Ties the relay to the life of the application and its windows.

use std::process::Command;

use alwith_api::process::{HideConsoleExt, login_shell_path, sidecar};
use tauri::plugin::{Builder, TauriPlugin};
use tauri::webview::PageLoadEvent;
use tauri::{AppHandle, Manager, Resource, RunEvent, Runtime, WindowEvent};
use tokio::sync::{mpsc, oneshot};

use crate::relay::{self, Order};

const BINARY: &str = "alwith-runtime";
const JOURNAL: &str = "ALWITH_RUNTIME_JOURNAL";

/// Bounded by the commands that pages await.
struct Orders<R: Runtime>(mpsc::UnboundedSender<Order<R>>);

/// Tauri drops its resources in `cleanup_before_exit`, which quitting, `restart` and the updater's installer all call.
/// The last two may skip `RunEvent::Exit`.
struct EndsRuntime<R: Runtime>(Orders<R>);

impl<R: Runtime> Resource for EndsRuntime<R> {}

impl<R: Runtime> Drop for EndsRuntime<R> {
    fn drop(&mut self) {
        let (done, ended) = std::sync::mpsc::sync_channel(1);
        let _ = self.0.0.send(Order::Shutdown(Box::new(move || _ = done.send(()))));
        let _ = ended.recv();
    }
}

/// The plugin, running [`command`].
pub fn init<R: Runtime>() -> TauriPlugin<R> {
    init_with(command)
}

/// The plugin, running a command of your own. `command` is called at each start of the runtime, off the main thread.
/// The runtime's state is temporary unless that command itself names a directory.
pub fn init_with<R: Runtime>(
    command: impl Fn(&AppHandle<R>) -> tauri::Result<Command> + Send + 'static,
) -> TauriPlugin<R> {
    Builder::new("alwith")
        .setup(|app, _| {
            let (orders, received) = mpsc::unbounded_channel();
            app.manage(Orders::<R>(orders.clone()));
            app.resources_table().add(EndsRuntime(Orders(orders)));

            let app = app.clone();
            let launcher =
                Box::new(move || command(&app).map_err(|error| format!("cannot start the runtime: {error}")));
            // A thread of its own, since whichever thread quits the application waits for it.
            let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            std::thread::Builder::new()
                .name("alwith-relay".into())
                .spawn(move || executor.block_on(relay::run(launcher, received)))?;
            Ok(())
        })
        .on_page_load(|webview, page| {
            if page.event() == PageLoadEvent::Started {
                let _ = order(webview, Order::Unload { webview: webview.label().into() });
            }
        })
        .on_event(|app, event| {
            if let RunEvent::WindowEvent { label, event: WindowEvent::Destroyed, .. } = event {
                let _ = order(app, Order::Close { window: label.clone() });
            }
        })
        .build()
}

/// The usual way to start the runtime: `alwith-runtime` beside the executable, or else on PATH, with the login shell's
/// PATH, and with its state in the application's local data directory unless `ALWITH_RUNTIME_JOURNAL` is set.
pub fn command<R: Runtime>(app: &AppHandle<R>) -> tauri::Result<Command> {
    let mut command = Command::new(sidecar(BINARY).unwrap_or_else(|_| BINARY.into()));
    command.args(["--listen", "stdio://"]).hide_console();
    if let Some(path) = login_shell_path() {
        command.env("PATH", path);
    }
    match std::env::var_os(JOURNAL) {
        Some(chosen) => command.env(JOURNAL, chosen),
        None => command.env(JOURNAL, app.path().app_local_data_dir()?.join("runtime")),
    };
    Ok(command)
}

/// Ends the runtime and its agents, and returns when they are gone. Quitting does this by itself; call it before you
/// replace the runtime's binary. Windows hear [`EXIT_EVENT`](crate::EXIT_EVENT), and a new connection starts it again.
pub async fn shutdown<R: Runtime>(app: &AppHandle<R>) {
    let (done, ended) = oneshot::channel();
    let _ = order(app, Order::Shutdown(Box::new(move || _ = done.send(()))));
    let _ = ended.await;
}

pub(crate) fn order<R: Runtime>(app: &impl Manager<R>, order: Order<R>) -> Result<(), &'static str> {
    let orders = app.try_state::<Orders<R>>().ok_or("the host lacks .plugin(alwith_tauri::init())")?;
    orders.0.send(order).map_err(|_| "the relay has ended")
}
