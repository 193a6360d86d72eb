//! The gateway's HTTP side: the token, the probes, the metrics and the UI's files. It keeps no state.

mod socket;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use alwith_api::AccessLevel;
use alwith_runtime::embedding::web::{self, Protocol, Reply, plain};
use hyper::body::Incoming;
use hyper::{Request, StatusCode, header};
use tokio::net::TcpListener;

use crate::cluster::{Member, Pipe, Router};
use crate::host::Host;
use crate::link::{Link, Refusal};
use crate::metrics::{self, METRICS};
use crate::tokens::{Grant, Verifier};

/// Where a gateway finds spaces.
#[derive(Clone)]
pub enum Spaces {
    Here(Arc<Host>),
    Cluster(Arc<Router>),
}

enum Way {
    Direct(Link),
    Relayed(Box<Pipe>),
}

impl Spaces {
    async fn open(&self, grant: &Grant, protocol: &Protocol) -> Result<Way, Refusal> {
        match self {
            Self::Here(host) => {
                host.make(&grant.space, 1).await?;
                host.connect(grant, protocol).await.map(Way::Direct)
            }
            Self::Cluster(router) => router.open(grant, protocol).await.map(|pipe| Way::Relayed(Box::new(pipe))),
        }
    }
}

/// What the listener serves, and to whom.
pub struct Gateway {
    /// `None` in a process that is only a host, and so serves only probes and metrics.
    pub clients: Option<(Verifier, Spaces)>,
    /// The host in this process.
    pub host: Option<Arc<Host>>,
    pub member: Option<Arc<Member>>,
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
            ("/readyz", _) => match self.trouble() {
                None => plain(StatusCode::OK, "ok"),
                Some(trouble) => plain(StatusCode::SERVICE_UNAVAILABLE, format!("{trouble}; the log says why")),
            },
            ("/metrics", _) => self.metrics(&request, peer),
            (_, Some(ui)) if !upgrades => web::ui_file(ui, request).await?,
            _ => match Protocol::of(&request) {
                Some(protocol) => self.upgrade(request, protocol, peer).await,
                None => plain(StatusCode::NOT_FOUND, ""),
            },
        })
    }

    fn trouble(&self) -> Option<&'static str> {
        if self.host.as_ref().is_some_and(|host| !host.can_make_sandboxes()) {
            return Some("no sandbox can be made");
        }
        if self.member.as_ref().is_some_and(|member| !member.is_serving()) {
            return Some("this host is out of touch with the others");
        }
        match &self.clients {
            Some((_, Spaces::Cluster(router))) if !router.is_ready() => Some("the directory of spaces is out of reach"),
            _ => None,
        }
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
    async fn upgrade(&self, request: Request<Incoming>, protocol: Protocol, peer: SocketAddr) -> Reply {
        let Some((verifier, spaces)) = &self.clients else {
            return plain(StatusCode::NOT_FOUND, "this is a host; clients connect to a gateway\n");
        };
        let Some(token) = protocol.offered_token(&request) else { return refuse_token(peer, "there is none") };
        let (grant, time_left) = match verifier.verify(token).await {
            Ok(verified) => verified,
            Err(cause) => return refuse_token(peer, cause),
        };
        let reply = protocol.accept(&request, grant.access == AccessLevel::Full);
        if reply.status() == StatusCode::SWITCHING_PROTOCOLS {
            tokio::spawn(tokio::time::timeout(
                time_left,
                socket::serve(request, peer, grant, protocol, spaces.clone()),
            ));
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
