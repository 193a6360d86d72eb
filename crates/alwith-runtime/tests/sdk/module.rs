//! A module written in Rust. The runtime runs a relay, which hands the module's stdio to this process.

use std::os::unix::fs::PermissionsExt;

use alwith_api::{ClientEvent, ResponseError, RuntimeClient, RuntimeEvent};
use serde_json::json;
use testkit::{DEADLINE, Sandbox};
use tokio::net::{TcpListener, TcpStream};

use crate::scene::*;

/// Starts a runtime with the module `m`, and gives a client and the module's stdio.
pub async fn host(sandbox: &Sandbox) -> (RuntimeClient, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let relay = sandbox.write(
        "modules/m/relay",
        format!("#!/bin/bash\nexec 3<>/dev/tcp/127.0.0.1/{port}\ncat <&3 &\ncat >&3\nkill $!\n"),
    );
    std::fs::set_permissions(relay, std::fs::Permissions::from_mode(0o755)).unwrap();
    let manifest = json!({"name": "m", "version": "1.0.0", "entry": {"default": "relay"}});
    sandbox.write("modules/m/alwith-module.json", manifest.to_string());
    let command = sandbox.runtime().env("ALWITH_MODULES_DIR", sandbox.path("modules")).command;
    (RuntimeClient::spawn(command.into()).await.unwrap(), listener.accept().await.unwrap().0)
}

#[test]
fn a_module_answers_calls_in_any_order_and_survives_a_panic() {
    run(async {
        let sandbox = Sandbox::new();
        let (client, stdio) = host(&sandbox).await;
        let (reader, writer) = stdio.into_split();
        let module =
            RuntimeClient::over_with_handler(reader, writer, async |_, method, params| match method.as_str() {
                "echo" => Ok(params),
                "hang" => std::future::pending().await,
                "panic" => panic!("as the test asked"),
                _ => Err(ResponseError::new(7, "no such thing")),
            });
        let hanging = client.request("modules/m/hang", None).begin();
        assert_eq!(client.request("modules/m/panic", None).await.unwrap_err().code, -32603);
        assert_eq!(client.request("modules/m/other", None).await, Err(ResponseError::new(7, "no such thing")));
        assert_eq!(client.request("modules/m/echo", Some(json!({"x": "你好"}))).await.unwrap(), json!({"x": "你好"}));

        let mut events = client.events();
        module.emit(json!({"no": "type"})).await.unwrap_err();
        client.emit(json!({"type": "not a module"})).await.unwrap_err();
        module.emit(json!({"type": "tick"})).await.unwrap();
        let Some(ClientEvent::Runtime(RuntimeEvent::Module { event, .. })) = events.recv().await else { panic!() };
        assert_eq!(event, json!({"type": "tick"}));

        client.close(DEADLINE).await;
        module.wait_closed().await;
        hanging.await.unwrap_err();
    });
}
