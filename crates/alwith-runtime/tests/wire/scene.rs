//! The openings that many tests share, and ways to read what came back.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

pub use serde_json::{Value, json};
pub use testkit::{Client, DEADLINE, Proxy, Puppet, Runtime, Sandbox, TOKEN, eventually, parse, process, said};

/// The scripted agent on each ACP version.
pub const ENGINES: [&str; 2] = ["v1", "v2"];

/// What [`resuming`] calls itself.
pub const SECRET: &str = "the-secret-of-this-client";

/// A WebSocket runtime with these flags, and a client of it.
#[track_caller]
pub fn scene(flags: &[&str]) -> (Sandbox, Runtime, Client) {
    let sandbox = Sandbox::new();
    let runtime = sandbox.runtime().args(flags).ws();
    let client = runtime.connect();
    (sandbox, runtime, client)
}

/// The same, where the client owns the agent `a`: a puppet that holds the session `s`.
#[track_caller]
pub fn puppet_scene(acp: u8, flags: &[&str]) -> (Sandbox, Runtime, Client, Puppet) {
    let (sandbox, runtime, mut client) = scene(flags);
    let puppet = Puppet::with_session(&mut client, "a", acp, "s");
    (sandbox, runtime, client, puppet)
}

/// Prompts the session `s`, and gives the id of the call and the request that the puppet received.
#[track_caller]
pub fn open_turn(client: &mut Client, puppet: &mut Puppet) -> (u64, Value) {
    (client.prompt("a", "s", "go"), puppet.expect("session/prompt"))
}

/// The params of `acpRespond` that allow the request of this event.
pub fn allow(request: &Value) -> Value {
    json!({"agentId": request["agentId"], "id": request["id"], "position": request["position"], "result": allowed()})
}

/// The result that allows a permission request.
pub fn allowed() -> Value {
    json!({"outcome": {"outcome": "selected", "optionId": "allow"}})
}

/// The params of `send` for this frame to the agent `a`.
pub fn raw(mut frame: Value) -> Value {
    frame["jsonrpc"] = "2.0".into();
    json!({"agentId": "a", "line": frame.to_string()})
}

/// A v2 `state_update`.
pub fn state(state: &str) -> Value {
    json!({"sessionUpdate": "state_update", "state": state})
}

/// The v2 `state_update` that ends a turn.
pub fn idle(stop_reason: &str) -> Value {
    json!({"sessionUpdate": "state_update", "state": "idle", "stopReason": stop_reason})
}

/// The text of a frame in which the agent says `text` in the session `s`. `text` goes in unescaped.
pub fn chunk_line(text: &str) -> String {
    let update = format!(r#"{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"{text}"}}}}"#);
    format!(r#"{{"jsonrpc":"2.0","method":"session/update","params":{{"sessionId":"s","update":{update}}}}}"#)
}

/// The text that `make` gives around some padding, exactly `bytes` long.
pub fn sized(bytes: usize, make: impl Fn(&str) -> String) -> String {
    make(&"x".repeat(bytes - make("").len()))
}

/// A `ping` with the id 900, exactly `bytes` long.
pub fn ping_of(bytes: usize) -> String {
    sized(bytes, |pad| format!(r#"{{"id":900,"method":"ping","params":{{"pad":"{pad}"}}}}"#))
}

/// What `flood` and `drip` say.
pub fn counted(chunks: usize) -> String {
    (0..chunks).map(|number| format!("{number} ")).collect()
}

/// A field that is known to be a string.
#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

/// A field that is known to be a whole number.
#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// A field that is known to be an array.
#[track_caller]
pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no array"))
}

/// One field of each of these objects, as an array.
pub fn pluck<'a>(objects: impl IntoIterator<Item = &'a Value>, field: &str) -> Value {
    objects.into_iter().map(|object| object[field].clone()).collect()
}

/// The frames in the `lines` of these events.
pub fn lines_of(events: Vec<&Value>) -> Vec<&str> {
    events.into_iter().flat_map(|event| items(&event["lines"])).map(text).collect()
}

/// The session updates of a kind that a client has read.
pub fn updates<'a>(client: &'a Client, kind: &str) -> Vec<&'a Value> {
    let updates = client.events("acpNotification").into_iter().map(|event| &event["params"]["update"]);
    updates.filter(|update| update["sessionUpdate"] == kind).collect()
}

/// What the agent said in these history entries.
pub fn history_text(entries: &[Value]) -> String {
    entries.iter().filter_map(|entry| said(&parse(text(&entry["line"]))).map(String::from)).collect()
}

/// Asserts that the sequences of these events or entries count up from `first`.
#[track_caller]
pub fn assert_numbered<'a>(entries: impl IntoIterator<Item = &'a Value>, first: u64) {
    let sequences: Vec<_> = entries.into_iter().filter_map(|entry| entry["sequence"].as_u64()).collect();
    assert!(!sequences.is_empty(), "nothing is numbered");
    for (expected, sequence) in (first..).zip(sequences) {
        assert_eq!(sequence, expected);
    }
}

/// Asserts that `message` holds `part`.
#[track_caller]
pub fn assert_mentions(message: &str, part: &str) {
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}

/// Opens a connection with a first `resume`, and gives the journal's name too.
#[track_caller]
pub fn resuming(port: u16) -> (Client, Value) {
    let mut client = Client::connect(port, TOKEN).unwrap();
    let result = client.call("resume", json!({"client": SECRET}));
    assert_eq!(result["resumed"], false);
    // Stands for the position that the client starts from.
    client.forget();
    client.frames.push(json!({"position": result["position"]}));
    (client, result["journal"].clone())
}

/// Comes back as `old` on a new connection, whose `frames` carry on from those of the old one.
#[track_caller]
pub fn come_back(port: u16, old: &Client, journal: &Value) -> Client {
    let mut client = Client::connect(port, TOKEN).unwrap();
    client.last_id = old.last_id + 1;
    let params = json!({"client": SECRET, "journal": journal, "position": old.position()});
    client.write(&json!({"id": client.last_id, "method": "resume", "params": params}).to_string());
    let response = std::iter::repeat_with(|| parse(&client.read())).find(|frame| frame.get("type").is_none()).unwrap();
    assert_eq!((&response["result"]["resumed"], &response["result"]["journal"]), (&json!(true), journal), "{response}");
    client.inherit(old);
    client
}

/// Sends a request again under its id.
pub fn repeat(client: &mut Client, id: u64, method: &str, params: Value) {
    assert!(client.write(&json!({"id": id, "method": method, "params": params}).to_string()));
}

/// The params of a `prompt` to the agent `a`.
pub fn prompt_params(session: &str, script: &str) -> Value {
    json!({"agentId": "a", "sessionId": session, "prompt": [{"type": "text", "text": script}]})
}

/// Sends a GET with these extra header lines, and gives the response: all of it, or the head of an upgrade.
pub fn http_get(port: u16, path: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(DEADLINE)).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n{headers}\r\n").as_bytes()).unwrap();
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        head.extend(byte);
    }
    let mut response = String::from_utf8(head).unwrap();
    let length = response.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut response).unwrap();
    response
}

/// Every regular file below a directory.
pub fn files(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).filter(|path| path.is_file()).collect()
}

/// Waits until none of these processes is left.
#[track_caller]
pub fn await_gone(pids: &[u32]) {
    eventually(&format!("{pids:?} are gone"), || !pids.iter().any(|&pid| process::is_alive(pid)));
}

/// Has the agent `a` start two children that are hard to end, and gives the pids of its keeper, itself and them.
#[track_caller]
pub fn grow_tree(client: &mut Client, session: &str) -> Vec<u32> {
    client.turn("a", session, "spawn");
    let agent = client.pid("a");
    let mut tree = vec![process::parent(agent), agent];
    tree.extend(client.chunk().split(' ').map(|pid| pid.parse::<u32>().unwrap()));
    assert!(tree.len() == 4 && tree.iter().all(|&pid| process::is_alive(pid)));
    tree
}

/// Whether these bytes are anywhere in the state directory.
pub fn stores(sandbox: &Sandbox, needle: &str) -> bool {
    let holds =
        |file: &PathBuf| memchr::memmem::find(&std::fs::read(file).unwrap_or_default(), needle.as_bytes()).is_some();
    files(&sandbox.path("state")).iter().any(holds)
}
