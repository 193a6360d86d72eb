//! The gateway's HTTP side: the token, the probes, the metrics and the UI's files. It keeps no state.

mod socket;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use alwith_runtime::embedding::web::{self, Reply, plain};
use hyper::body::Incoming;
use hyper::{Request, StatusCode, header};
use tokio::net::TcpListener;

use crate::host::Host;
use crate::link::{Link, Refusal};
use crate::metrics::{self, METRICS};
use crate::tokens::{Grant, Verifier};

/// Where a gateway finds spaces.
#[derive(Clone)]
pub enum Spaces {
    Here(Arc<Host>),
}

impl Spaces {
    async fn open(&self, grant: &Grant) -> Result<Link, Refusal> {
        match self {
            Self::Here(host) => {
                host.make(&grant.space, 1).await?;
                host.connect(grant).await
            }
        }
    }
}

/// What the listener serves, and to whom.
pub struct Gateway {
    pub verifier: Verifier,
    pub spaces: Spaces,
    /// The host in this process.
    pub host: Option<Arc<Host>>,
    pub metrics_token: Option<String>,
    /// The directory of a built UI.
    pub ui: Option<PathBuf>,
}

impl Gateway {
    /// Serves `listener` for ever.
    pub async fn serve(self, listener: TcpListener) {
        let gateway = Arc::new(self);
        web::serve(listener, move |request, peer| gateway.clone().answer(request, peer)).await
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>, peer: SocketAddr) -> std::io::Result<Reply> {
        let upgrades = request.headers().contains_key(header::UPGRADE);
        Ok(match (request.uri().path(), &self.ui) {
            ("/healthz", _) => plain(StatusCode::OK, "ok"),
            ("/readyz", _) => match self.host.as_ref().is_none_or(|host| host.can_make_sandboxes()) {
                true => plain(StatusCode::OK, "ok"),
                false => plain(StatusCode::SERVICE_UNAVAILABLE, "no sandbox can be made; the log says why"),
            },
            ("/metrics", _) => self.metrics(&request, peer),
            (_, Some(ui)) if !upgrades => web::ui_file(ui, request).await?,
            ("/", _) => self.upgrade(request, peer).await,
            _ => plain(StatusCode::NOT_FOUND, ""),
        })
    }

    fn metrics(&self, request: &Request<Incoming>, peer: SocketAddr) -> Reply {
        let offered = web::bearer_token(request).zip(self.metrics_token.as_deref());
        if !offered.is_some_and(|(offered, token)| web::is_same_token(offered, token)) {
            return refuse_token(peer, "it is not the token for metrics");
        }
        let text = METRICS.render(self.host.as_ref().and_then(|host| host.store.count().ok()));
        web::with_header(plain(StatusCode::OK, text), header::CONTENT_TYPE, metrics::CONTENT_TYPE)
    }

    /// The space is looked for after the upgrade. A browser can read why a socket was closed, but no HTTP error; and
    /// a space that is slow to answer then holds none of the listener's places.
    async fn upgrade(&self, request: Request<Incoming>, peer: SocketAddr) -> Reply {
        let Some(token) = web::offered_token(&request) else { return refuse_token(peer, "there is none") };
        let (grant, life) = match self.verifier.verify(token).await {
            Ok(verified) => verified,
            Err(cause) => return refuse_token(peer, cause),
        };
        let reply = web::switch_protocols(&request);
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(tokio::time::timeout(life, socket::serve(request, peer, grant, self.spaces.clone())));
        }
        reply
    }
}

fn refuse_token(peer: SocketAddr, cause: &'static str) -> Reply {
    let reason = "bad_token";
    METRICS.refused(reason);
    tracing::warn!(%peer, reason, cause, "connection refused");
    let reply = plain(StatusCode::UNAUTHORIZED, format!("the token is refused: {cause}\n"));
    web::with_header(reply, header::WWW_AUTHENTICATE, "Bearer")
}
