//! Reads the access that is stated in the upgrade of a connection to a Unix socket.

use hyper::HeaderMap;
use percent_encoding::percent_decode;

use crate::core::state::Grant;

const MAX_ID_BYTES: usize = 512;

/// The error is the body of a 400.
pub fn stated_in(headers: &HeaderMap) -> Result<Grant, &'static str> {
    let conversation = single(headers, "alwith-conversation")?;
    match (single(headers, "alwith-access")?, conversation) {
        (None | Some(b"full"), None) => Ok(Grant::Full),
        (None | Some(b"full"), Some(_)) => Err("Alwith-Conversation needs Alwith-Access: watch"),
        (Some(b"watch"), None) => Ok(Grant::Watch),
        (Some(b"watch"), Some(encoded)) => match percent_decode(encoded).decode_utf8() {
            Ok(id) if (1..=MAX_ID_BYTES).contains(&id.len()) => Ok(Grant::WatchOne(id.into())),
            _ => Err("Alwith-Conversation: expected a conversation's id, percent-encoded"),
        },
        (Some(_), _) => Err("Alwith-Access: expected full or watch"),
    }
}

fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a [u8]>, &'static str> {
    let mut values = headers.get_all(name).iter();
    match (values.next(), values.next()) {
        (value, None) => Ok(value.map(|value| value.as_bytes())),
        (_, Some(_)) => Err("Alwith-Access and Alwith-Conversation may each be given once"),
    }
}
