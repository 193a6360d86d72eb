//! Whatever a client sends is a request or a refusal under the right id, and only a module speaks as a module.

#![no_main]

use alwith_api::Request;
use alwith_fuzz::core::state::Peer;
use alwith_fuzz::core::{Message, response};
use alwith_fuzz::request::parse;
use serde_json::Value;

const MAX_FRAME: usize = 1024;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let line = String::from_utf8_lossy(input);
    let tree: Option<Value> = serde_json::from_str(&line).ok();
    for peer in [Peer::Host, Peer::Web, Peer::Module] {
        let message = parse(&line, peer, MAX_FRAME);
        assert!(line.len() <= MAX_FRAME || matches!(message, Some(Message::Refused(..))), "the limit holds");
        match message {
            None => assert!(peer == Peer::Module || line.trim_start_matches('\u{feff}').trim().is_empty()),
            Some(Message::ModuleAnswer(..) | Message::ModuleEvent(_)) => assert_eq!(peer, Peer::Module),
            Some(Message::ModuleCall { id, path, .. }) => {
                tree.as_ref().inspect(|tree| assert!(tree["id"] == id && tree["method"] == format!("modules/{path}")));
            }
            Some(Message::Request(id, request)) => {
                assert!(peer == Peer::Host || !matches!(*request, Request::Shutdown(_)));
                tree.as_ref().inspect(|tree| assert!(tree["id"] == id && tree["method"] == request.method()));
                let params = serde_json::to_value(&request).unwrap()["params"].to_string();
                assert_eq!(Request::parse(request.method(), &params), Ok(*request), "params survive the wire");
            }
            Some(Message::Refused(id, error)) => {
                assert!([-32000, -32601, -32602].contains(&error.code) && !error.message.is_empty());
                let frame = response(id, &Err(error));
                assert!(!frame.contains('\n') && serde_json::from_str::<Value>(&frame).unwrap()["id"] == id);
            }
        }
    }

    // Written out again, it has no repeated key, so even a refusal must reach whoever waits for that id.
    if let Some(tree) = tree
        && let Some(sent) = tree["id"].as_u64()
    {
        match parse(&tree.to_string(), Peer::Web, usize::MAX) {
            Some(Message::Request(id, _) | Message::Refused(id, _) | Message::ModuleCall { id, .. }) => {
                assert_eq!(id, sent)
            }
            other => panic!("request {sent} became {other:?}"),
        }
    }
});
