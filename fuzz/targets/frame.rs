//! The borrowed view of a line points into that line, and agrees with a full parse of it.

#![no_main]

use alwith_fuzz::framing::frame::{Body, Frame, Piece, pieces};
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let line = String::from_utf8_lossy(input);
    let mut count = 0;
    pieces(&line, |piece| {
        count += 1;
        match piece {
            Piece::Noise(noise) => assert_inside(&line, noise),
            Piece::Frame(frame) => {
                assert_inside(&line, frame.line);
                check(&frame);
            }
        }
    });
    assert_eq!(count == 0, line.trim().is_empty(), "only a blank line is dropped");

    // Written out again, it has no repeated key, which is the one excuse for taking a call for noise.
    if let Ok(tree) = serde_json::from_str::<Value>(&line)
        && tree["jsonrpc"] == "2.0"
        && tree["method"].is_string()
    {
        let plain = tree.to_string();
        let Some(Frame { body: Body::Call(call), .. }) = Frame::parse(&plain) else { panic!("a call was missed") };
        assert_eq!(call.session.as_deref(), tree["params"]["sessionId"].as_str());
        if call.session.is_some() && tree["params"]["update"].is_object() {
            assert_eq!(call.update.as_deref(), tree["params"]["update"]["sessionUpdate"].as_str());
        }
    }
});

/// The journal stores a part as its offsets in the whole.
fn assert_inside(whole: &str, part: &str) {
    let (whole, part) = (whole.as_bytes().as_ptr_range(), part.as_bytes().as_ptr_range());
    assert!(whole.start <= part.start && part.end <= whole.end);
}

fn check(frame: &Frame) {
    assert_eq!(Frame::parse(frame.line).as_ref(), Some(frame));
    if let Body::Call(call) = &frame.body {
        call.params.inspect(|params| assert_inside(frame.line, params));
    }
    // A tree cannot hold all that the view passes through: lone surrogates, huge numbers, deep nesting.
    let Ok(tree) = serde_json::from_str::<Value>(frame.line) else { return };
    let value = |json: Option<&str>| json.map_or(Value::Null, |json| serde_json::from_str(json).unwrap());
    assert_eq!(value(frame.id), tree["id"]);
    match &frame.body {
        Body::Answer(Ok(result)) => {
            assert_eq!(value(Some(result)), tree["result"]);
            assert!(tree["error"].is_null() && tree["method"].is_null());
        }
        Body::Answer(Err(error)) => assert_eq!(value(Some(error)), tree["error"]),
        Body::Call(call) => {
            assert_eq!(tree["method"], *call.method);
            assert_eq!(value(call.params), tree["params"]);
            call.session.as_deref().inspect(|session| assert_eq!(tree["params"]["sessionId"], *session));
            call.update.as_deref().inspect(|kind| assert_eq!(tree["params"]["update"]["sessionUpdate"], *kind));
        }
    }
}
