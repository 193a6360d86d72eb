//! Messages that take longer to cross than a peer may be silent.

use crate::scene::*;

/// Bytes a second.
const RATE: usize = 512 * 1024;
/// Takes two and a half times the silence timeout.
const LARGE: usize = 5 * RATE;

fn on_a_slow_line() -> (Sandbox, Runtime, Proxy, Client) {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(["--silence-timeout", "2s"]).ws();
    let proxy = Proxy::new(runtime.port());
    let client = Client::connect(proxy.port(), TOKEN).unwrap();
    proxy.throttle(RATE);
    (sandbox, runtime, proxy, client)
}

#[test]
fn a_slow_upload_is_no_silence() {
    let (_sandbox, _runtime, _proxy, mut client) = on_a_slow_line();
    assert!(client.write(&ping_of(LARGE)));
    assert_eq!(client.result(900), "pong");
}

#[test]
fn a_slow_download_is_no_silence() {
    let (_sandbox, _runtime, _proxy, mut client) = on_a_slow_line();
    let mut puppet = Puppet::with_session(&mut client, "a", 1, "s");
    puppet.say("s", &"x".repeat(LARGE));
    assert_eq!(client.chunk().len(), LARGE);
    assert_eq!(client.call("ping", json!({})), "pong");
}
