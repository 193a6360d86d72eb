//! The socket on which the daemon takes WebSockets, and how it says so.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use tokio::net::TcpListener;

#[cfg(unix)]
use super::unix_socket;
use crate::config::state_dir::{ENDPOINT, Endpoint, StateDir};
use crate::core::to_json;
use crate::server::http::{self, Site};
use crate::web;

/// What `--listen` names, unless that is stdio.
pub enum Address {
    Tcp(SocketAddr),
    #[cfg(unix)]
    Unix(unix_socket::Address),
}

impl Address {
    /// `default` is for a `ws://` that names no address.
    pub fn parse(url: &str, default: &str) -> Result<Self> {
        let cannot = || format!("cannot listen on {url:?}");
        match url.split_once("://") {
            Some(("ws", named)) => web::resolve(named, default).map(Self::Tcp),
            #[cfg(unix)]
            Some(("unix", path)) => unix_socket::Address::at(path).map(Self::Unix).with_context(cannot),
            #[cfg(unix)]
            Some(("fd", number)) => unix_socket::Address::inherit(number).map(Self::Unix).with_context(cannot),
            _ => bail!("{}: --listen takes stdio:// or ws://[host:port], and on Unix unix://PATH or fd://N", cannot()),
        }
    }

    pub async fn bind(self, token: Option<String>, state: &StateDir) -> Result<Listening> {
        match self {
            Self::Tcp(address) => {
                let (listener, token) = bind_tcp(address, token, state).await?;
                Ok(Listening::Tcp(listener, token))
            }
            #[cfg(unix)]
            Self::Unix(address) => address.bind().await.map(Listening::Unix),
        }
    }
}

/// A socket that is bound, and not served yet.
pub enum Listening {
    /// With its token.
    Tcp(TcpListener, String),
    #[cfg(unix)]
    Unix(unix_socket::Bound),
}

impl Listening {
    /// An inherited socket has none.
    pub fn url(&self) -> Option<String> {
        match self {
            Self::Tcp(listener, _) => listener.local_addr().ok().map(|address| format!("ws://{address}")),
            #[cfg(unix)]
            Self::Unix(bound) => bound.url(),
        }
    }

    /// Prints the ready line, and serves `site` from now on. On TCP, the site gets the token.
    pub fn serve(self, site: Site, state: &StateDir) -> Result<()> {
        match self {
            Self::Tcp(listener, token) => {
                announce(listener.local_addr()?, &token, state)?;
                tokio::spawn(Site { token: Some(token), ..site }.serve(listener));
            }
            #[cfg(unix)]
            Self::Unix(bound) => {
                web::say_ready_on("unix", bound.url(), None);
                // The end of the daemon drops its local tasks at once, and with this one the socket's file.
                tokio::task::spawn_local(site.serve(bound));
            }
        }
        Ok(())
    }
}

async fn bind_tcp(address: SocketAddr, token: Option<String>, state: &StateDir) -> Result<(TcpListener, String)> {
    let token = match token.or_else(|| state.read("token")) {
        Some(token) => token,
        None => {
            let token = uuid::Uuid::new_v4().simple().to_string();
            state.write("token", &token).map(|()| token)?
        }
    };
    ensure!(
        http::is_sendable(&token),
        "a browser cannot send this token as a subprotocol: use only letters, digits and !#$%&'*+-.^_`|~"
    );
    ensure!(
        address.ip().is_loopback() || token.len() >= 16,
        "listening on {address}, beyond loopback, needs a token of 16 characters or more"
    );
    let listener = web::bind(address, state.read("port").and_then(|port| port.parse().ok())).await;
    Ok((listener.with_context(|| format!("cannot listen on {address}"))?, token))
}

fn announce(address: SocketAddr, token: &str, state: &StateDir) -> Result<()> {
    let address = web::reachable(address);
    let url = format!("ws://{address}");
    let port = address.port();
    let endpoint = to_json(&Endpoint { url, token: token.into(), pid: std::process::id() });
    // On a full disk, a runtime that can be reached to stop agents and erase sessions is better than none.
    if let Err(error) = state.write(ENDPOINT, &endpoint).and_then(|()| state.write("port", &port.to_string())) {
        tracing::error!("{error:#}");
    }
    web::say_ready(address);
    Ok(())
}
