//! A registry on loopback, the archives that it serves, and a user of it.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::EntryType;
use testkit::{Launcher, Sandbox, agent_binary};
use zip::write::SimpleFileOptions;

use crate::shell::{Ended, command, finish};

#[derive(Default)]
struct Served {
    responses: HashMap<String, Vec<u8>>,
    /// The path whose last bytes are held back.
    held: Option<String>,
    /// The head of each request.
    requests: Vec<String>,
}

/// A user without an engine table, and with a registry.
pub struct Site {
    pub url: String,
    served: Arc<(Mutex<Served>, Condvar)>,
    pub sandbox: Sandbox,
}

fn answer(mut stream: TcpStream, (served, changed): &(Mutex<Served>, Condvar)) -> std::io::Result<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    let path = head.split(' ').nth(1).unwrap_or_default().to_owned();
    let mut state = served.lock().unwrap();
    state.requests.push(head);
    let response = state.responses.get(&path).cloned().unwrap_or_else(|| response("404 Not Found", b""));
    drop(state);
    let (start, end) = response.split_at(response.len() - 4);
    stream.write_all(start)?;
    drop(changed.wait_while(served.lock().unwrap(), |state| state.held.as_ref() == Some(&path)));
    stream.write_all(end)
}

/// `status` may be followed by headers.
pub fn response(status: &str, body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body]
        .concat()
}

impl Site {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let site = Self { url, served: Arc::default(), sandbox: Sandbox::new() };
        let served = site.served.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let served = served.clone();
                std::thread::spawn(move || answer(stream, &served));
            }
        });
        site
    }

    pub fn respond(&self, path: &str, response: Vec<u8>) -> String {
        self.served.0.lock().unwrap().responses.insert(path.into(), response);
        format!("{}{path}", self.url)
    }

    /// Gives the file's URL.
    pub fn serve(&self, path: &str, body: &[u8]) -> String {
        self.respond(path, response("200 OK", body))
    }

    pub fn list(&self, agents: &[Value]) {
        self.serve("/registry.json", json!({"version": "1.0.0", "agents": agents}).to_string().as_bytes());
    }

    pub fn hold(&self, path: Option<&str>) {
        self.served.0.lock().unwrap().held = path.map(Into::into);
        self.served.1.notify_all();
    }

    /// The heads of the requests whose path begins so.
    pub fn requests(&self, path: &str) -> Vec<String> {
        let state = self.served.0.lock().unwrap();
        state.requests.iter().filter(|head| head.starts_with(&format!("GET {path}"))).cloned().collect()
    }

    /// Makes the registry list this version of one agent alone, as the archive `/VERSION.tgz` with its checksum.
    pub fn publish(&self, id: &str, version: &str) {
        let archive = gzip(&tar(&[Item::File("agent", &script(version))]));
        let url = self.serve(&format!("/{version}.tgz"), &archive);
        let sha256 = format!("{:X}", Sha256::digest(&archive));
        let args = json!(["--acp", "2", "--store", self.sandbox.path("conversations")]);
        self.list(&[binary(id, version, json!({"archive": url, "sha256": sha256, "cmd": "./agent", "args": args}))]);
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = command(&self.sandbox, args);
        command.env_remove("ALWITH_RUNTIME_ENGINES").env("ALWITH_RUNTIME_REGISTRY", self.address());
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ended {
        finish(self.command(args), "")
    }

    /// A runtime that has the sandbox's fixed table.
    pub fn fixed_runtime(&self) -> Launcher {
        self.sandbox.runtime().env("ALWITH_RUNTIME_REGISTRY", self.address())
    }

    pub fn runtime(&self) -> Launcher {
        self.fixed_runtime().without("ALWITH_RUNTIME_ENGINES")
    }

    fn address(&self) -> String {
        format!("{}/registry.json", self.url)
    }

    /// The version that a new agent of `engine` has.
    #[track_caller]
    pub fn version_of(&self, engine: &str) -> String {
        self.cli(&["run", engine, "env VERSION"]).with(0, "").stdout.trim().into()
    }

    pub fn store(&self) -> PathBuf {
        self.sandbox.path(".local/share/alwith-runtime/engines")
    }

    /// The directories that hold versions of an agent.
    pub fn directories(&self, id: &str) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.store().join(id)).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }
}

pub fn entry(id: &str, version: &str, distribution: Value) -> Value {
    json!({"id": id, "name": "An agent", "version": version, "description": "For tests", "distribution": distribution})
}

pub fn platform() -> String {
    format!("linux-{}", std::env::consts::ARCH)
}

pub fn binary(id: &str, version: &str, target: Value) -> Value {
    entry(id, version, json!({"binary": {platform(): target}}))
}

/// The scripted agent, with this version in the variable `VERSION`.
pub fn script(version: &str) -> String {
    format!("#!/bin/sh\nVERSION={version} exec {} \"$@\"\n", agent_binary().display())
}

/// An entry of an archive: its name, and its content or its target.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    File(&'a str, &'a str),
    Link(&'a str, &'a str),
    HardLink(&'a str, &'a str),
    Pipe(&'a str),
}

/// Names go in as they are, which the library's own methods would refuse.
pub fn tar(items: &[Item]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for item in items {
        let (kind, name, target, content) = match *item {
            Item::File(name, content) => (EntryType::Regular, name, "", content),
            Item::Link(name, target) => (EntryType::Symlink, name, target, ""),
            Item::HardLink(name, target) => (EntryType::Link, name, target, ""),
            Item::Pipe(name) => (EntryType::Fifo, name, "", ""),
        };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_mode(0o644);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Zip has only files and symbolic links.
pub fn zip(items: &[Item]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for item in items {
        match *item {
            Item::File(name, content) => {
                archive.start_file(name, SimpleFileOptions::default()).unwrap();
                archive.write_all(content.as_bytes()).unwrap();
            }
            Item::Link(name, target) => archive.add_symlink(name, target, SimpleFileOptions::default()).unwrap(),
            Item::HardLink(..) | Item::Pipe(_) => unreachable!(),
        }
    }
    archive.finish().unwrap().into_inner()
}
