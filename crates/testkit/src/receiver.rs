//! A webhook's receiver, whose every answer the test chooses.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::{DEADLINE, eventually, parse};

/// What the tests' webhooks are signed with.
pub const WEBHOOK_SECRET: &str = "whsec_dGhlIGtleSBvZiB0aGUgdGVzdHMsIDMyIGJ5dGVzISE=";

/// It holds its port from the start. Posts wait unanswered until the test takes them.
pub struct Receiver(TcpListener);

/// A request that has not been answered.
pub struct Post {
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub event: Value,
    pub stream: TcpStream,
}

impl Receiver {
    #[allow(clippy::new_without_default)]
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.0.local_addr().unwrap())
    }

    #[track_caller]
    pub fn next(&self) -> Post {
        let mut accepted = None;
        eventually("a post comes", || {
            accepted = self.0.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let mut reader = BufReader::new(&stream);
        let mut head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let target = head.next().unwrap();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: BTreeMap<String, String> = head.filter_map(header).collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        Post { target, headers, event: parse(&body), stream }
    }

    /// Answers the next post well, and gives its event.
    #[track_caller]
    pub fn take(&self) -> Value {
        self.next().answer("204 No Content")
    }
}

impl Post {
    /// Answers with a status, which may be followed by lines of headers, and gives the event.
    pub fn answer(mut self, head: &str) -> Value {
        write!(self.stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        self.event
    }
}
