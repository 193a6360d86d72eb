//! A client whose token comes from a function, and a server that takes a token but cannot serve it.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use alwith_api::{ConnectOptions, Connection, Launch, RuntimeClient, SUBPROTOCOL};
use futures_util::StreamExt;
use testkit::{Proxy, Sandbox, TOKEN};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::handshake::server::{Request, Response};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

use crate::scene::*;

const FULL: &str = "This host has no room for another space.";

async fn reconnects_because(client: &RuntimeClient, cause: &str) {
    let is_told = |state: &Connection| matches!(state, Connection::Reconnecting { reason } if reason.contains(cause));
    client.connection().wait_for(is_told).await.unwrap();
}

/// Closes each socket as soon as it is open.
#[allow(clippy::result_large_err)] // The callback's type is tungstenite's.
async fn turn_away(listener: TcpListener) {
    while let Ok((stream, _)) = listener.accept().await {
        let agree = |_: &Request, mut response: Response| {
            response.headers_mut().insert("Sec-WebSocket-Protocol", SUBPROTOCOL.parse().unwrap());
            Ok(response)
        };
        let mut socket = tokio_tungstenite::accept_hdr_async(stream, agree).await.unwrap();
        socket.close(Some(CloseFrame { code: CloseCode::Again, reason: FULL.into() })).await.unwrap();
        while let Some(Ok(_)) = socket.next().await {}
    }
}

#[test]
fn a_stream_arrives_whole_though_the_function_fails_hangs_and_gives_a_refused_token() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let proxy = Proxy::new(runtime.port());
        let calls = AtomicUsize::new(0);
        let token = move || {
            let call = calls.fetch_add(1, Ordering::Relaxed);
            async move {
                match call {
                    1 => Err("the login is down"),
                    2 => std::future::pending().await,
                    3 => Ok("expired".to_owned()),
                    _ => Ok(TOKEN.to_owned()),
                }
            }
        };
        let mut options = ConnectOptions::default();
        options.silence_timeout = Duration::from_secs(3);
        let client = RuntimeClient::connect_renewing(&proxy.url(), token, options).await.unwrap();
        let session = session(&client, Launch::new("v2")).await;
        let (mut events, mut all) = (client.events(), client.events());
        let turn = client.prompt("a", &session, "drip 200 2").begin();
        while said(&events.recv().await.unwrap()) != "20 " {}

        proxy.cut();
        reconnects_because(&client, "cannot get a token: the login is down").await;
        reconnects_because(&client, "cannot get a token: none came within 3s").await;
        reconnects_because(&client, "refused the token").await;
        assert_eq!(turn.await.unwrap().stop_reason.as_deref(), Some("end_turn"));
        assert_eq!(heard(&mut all).await, counted(200));
    });
}

#[test]
fn a_first_attempt_fails_with_the_functions_error() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let token = || async { Err::<String, _>("signed out") };
        let error = RuntimeClient::connect_renewing(runtime.url(), token, ConnectOptions::default()).await.unwrap_err();
        assert!(error.to_string().ends_with("cannot get a token: signed out"), "{error}");
    });
}

#[test]
fn a_servers_reason_reaches_a_client_that_reconnects_a_new_one_and_the_command_line() {
    run(async {
        let sandbox = Sandbox::new();
        let runtime = sandbox.runtime().ws();
        let (client, url, port) = (connect(&runtime).await, runtime.url().to_owned(), runtime.port());
        runtime.kill();
        let server = tokio::spawn(turn_away(TcpListener::bind(("127.0.0.1", port)).await.unwrap()));
        reconnects_because(&client, FULL).await;

        let error = RuntimeClient::connect(&url, TOKEN).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ResourceBusy);
        assert_eq!(error.to_string(), format!("cannot connect to {url}: {FULL}"));

        let mut ps = tokio::process::Command::from(sandbox.command(env!("CARGO_BIN_EXE_alwith-runtime")));
        let output = ps.args(["ps", "--url", &url]).env("ALWITH_RUNTIME_TOKEN", TOKEN).output().await.unwrap();
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains(FULL), "{output:?}");

        server.abort();
        let _ = server.await;
        let _runtime = sandbox.runtime().ws();
        client.ping().await.unwrap();
    });
}
