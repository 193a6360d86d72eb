//! The one task that owns the sidecar, the router and the outboxes. Everything else sends it orders.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use tauri::{Runtime, Webview};
use tokio::sync::mpsc;

use crate::outbox::Outbox;
use crate::router::{Route, Router};
use crate::sidecar::{Reply, Sidecar};

/// Makes the command that starts the runtime.
pub(crate) type Launcher = Box<dyn Fn() -> Result<Command, String> + Send>;

pub(crate) enum Order<R: Runtime> {
    Connect {
        webview: Box<Webview<R>>,
        connection_id: String,
        reply: Reply,
    },
    Send {
        webview: String,
        connection_id: String,
        line: String,
        reply: Reply,
    },
    /// The webview is loading another page.
    Unload {
        webview: String,
    },
    /// The window is gone, with all its webviews.
    Close {
        window: String,
    },
    /// The callback runs once the runtime is gone.
    Shutdown(Box<dyn FnOnce() + Send>),
}

struct Page {
    window: String,
    outbox: Outbox,
}

struct Relay {
    launcher: Launcher,
    sidecar: Option<Sidecar>,
    router: Router,
    /// By the label of the webview.
    pages: HashMap<String, Page>,
}

pub(crate) async fn run<R: Runtime>(launcher: Launcher, mut orders: mpsc::UnboundedReceiver<Order<R>>) {
    let mut relay = Relay { launcher, sidecar: None, router: Router::default(), pages: HashMap::new() };
    loop {
        let lagging = relay.pages.values().any(|page| page.outbox.is_lagging());
        tokio::select! {
            order = orders.recv() => match order {
                Some(order) => relay.obey(order).await,
                None => return relay.end_sidecar().await,
            },
            Some(line) = async { Some(relay.sidecar.as_mut()?.next_line().await) } => match line {
                Some(line) => {
                    let route = relay.router.runtime_sent(line);
                    relay.follow(route).await;
                }
                None => relay.end_sidecar().await,
            },
            () = tokio::time::sleep(Duration::from_millis(250)), if lagging => {
                relay.pages.values_mut().for_each(|page| page.outbox.report_loss_if_drained());
            }
        }
    }
}

impl Relay {
    async fn obey<R: Runtime>(&mut self, order: Order<R>) {
        match order {
            Order::Connect { webview, connection_id, reply } => {
                let _ = reply.send(self.connect(*webview, &connection_id).await);
            }
            Order::Send { webview, connection_id, line, reply } => {
                match (self.router.window_sent(&webview, &connection_id, &line), &self.sidecar) {
                    (Ok(Route::Runtime(line)), Some(sidecar)) => sidecar.send(line, Some(reply)),
                    (Ok(refusal), _) => {
                        self.follow([refusal]).await;
                        let _ = reply.send(Ok(()));
                    }
                    (Err(error), _) => _ = reply.send(Err(error)),
                }
            }
            Order::Unload { webview } => self.forget(&webview).await,
            Order::Close { window } => {
                let closed: Vec<_> = self.pages.extract_if(|_, page| page.window == window).collect();
                for (webview, _) in closed {
                    self.forget(&webview).await;
                }
            }
            Order::Shutdown(done) => {
                self.end_sidecar().await;
                done();
            }
        }
    }

    async fn connect<R: Runtime>(&mut self, webview: Webview<R>, connection_id: &str) -> Result<(), String> {
        if self.sidecar.is_none() {
            self.sidecar = Some(Sidecar::start((self.launcher)()?).await?);
        }
        let routes = self.router.connect(webview.label(), connection_id);
        (self.pages.entry(webview.label().into()))
            .or_insert_with(|| Page { window: webview.window().label().into(), outbox: Outbox::new(webview) });
        self.follow(routes).await;
        Ok(())
    }

    async fn forget(&mut self, webview: &str) {
        self.pages.remove(webview);
        let routes = self.router.disconnect(webview);
        self.follow(routes).await;
    }

    async fn follow(&mut self, routes: impl IntoIterator<Item = Route>) {
        for route in routes {
            match route {
                Route::Runtime(line) => {
                    if let Some(sidecar) = &self.sidecar {
                        sidecar.send(line, None);
                    }
                }
                Route::Response { window, line } => {
                    if let Some(page) = self.pages.get_mut(&window) {
                        page.outbox.response(line);
                    }
                }
                Route::Event { windows, line } => {
                    for window in windows {
                        if let Some(page) = self.pages.get_mut(&window) {
                            page.outbox.event(line.clone()).await;
                        }
                    }
                }
            }
        }
    }

    /// Ends every connection too. The next `runtime_start` starts a new runtime.
    async fn end_sidecar(&mut self) {
        let Some(sidecar) = self.sidecar.take() else { return };
        let exit = sidecar.end().await;
        self.router = Router::default();
        self.pages.values().for_each(|page| page.outbox.exit(exit));
    }
}
