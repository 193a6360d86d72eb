//! Starts servers, signs their tokens, and clears their spaces away.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::SystemTime;

use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use testkit::{Client, DEADLINE, Sandbox, agent_binary, eventually, parse};

pub const SERVER: &str = env!("CARGO_BIN_EXE_alwith-server");
pub const SECRET: &str = "the-secret-of-the-tests-is-this-long";
pub const METRICS_TOKEN: &str = "the-token-for-metrics";

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

pub fn claims(space: &str) -> Value {
    json!({"sub": space, "aud": "alwith-server", "exp": now() + 24 * 3600, "access": "full"})
}

pub fn sign(claims: &Value, secret: &str) -> String {
    jsonwebtoken::encode(&Header::default(), claims, &EncodingKey::from_secret(secret.as_bytes()).unwrap()).unwrap()
}

pub fn token(space: &str) -> String {
    sign(&claims(space), SECRET)
}

pub fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

/// A machine: the server's directory is `dir` in its scratch directory.
pub struct Machine {
    pub scratch: Sandbox,
    /// The command that its programs are run under, such as `nsenter`.
    pub under: Vec<String>,
    pub program: PathBuf,
    pub agent: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl Machine {
    pub fn new() -> Self {
        let variables =
            vec![("ALWITH_SERVER_SECRET", SECRET.into()), ("ALWITH_SERVER_METRICS_TOKEN", METRICS_TOKEN.into())];
        Self {
            scratch: Sandbox::new(),
            under: Vec::new(),
            program: SERVER.into(),
            agent: agent_binary().into(),
            variables,
        }
    }

    pub fn forbid_user_namespaces(&mut self) {
        let forbid = "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$0\" \"$@\"";
        self.under = [words("unshare --user --map-root-user sh -c"), vec![forbid.into()]].concat();
    }

    pub fn dir(&self) -> PathBuf {
        self.scratch.path("dir")
    }

    pub fn command(&self) -> Command {
        let mut line = self.under.iter().map(Path::new).chain([self.program.as_path()]);
        let mut command = self.scratch.command(line.next().unwrap());
        let scripted = json!({"command": self.agent, "args": ["--store", "/home/user/.sessions"]});
        command.env("ALWITH_RUNTIME_ENGINES", json!({"scripted": scripted, "sh": {"command": "/bin/sh"}}).to_string());
        command.args(line).env("ALWITH_SERVER_DIR", self.dir()).envs(self.variables.clone());
        command
    }

    /// Starts a server, and does not wait for it.
    pub fn spawn(&self, flags: &[&str]) -> Starting {
        let log = File::options().create(true).append(true).open(self.scratch.path("runtime.log")).unwrap();
        let mut command = self.command();
        command.arg("--mount").arg(&self.agent).args(flags);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let (mut lines, (sender, ready)) = (BufReader::new(child.stdout.take().unwrap()).lines(), mpsc::channel());
        std::thread::spawn(move || lines.next().map(|line| sender.send(parse(&line.unwrap()))));
        Starting { process: Process(child), ready }
    }

    #[track_caller]
    pub fn start(&self, flags: &[&str]) -> Server {
        self.spawn(flags).ready()
    }

    /// Runs an operator's command, and gives its stdout, or its stderr if it fails.
    pub fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let output = self.command().args(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    pub fn spaces(&self) -> Vec<Value> {
        serde_json::from_str(&self.run(&["spaces", "list", "--json"]).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn space(&self, name: &str) -> Value {
        self.spaces().into_iter().find(|space| space["name"] == name).expect("the space is listed")
    }

    pub fn directory_of(&self, space: &str) -> PathBuf {
        self.space(space)["directory"].as_str().unwrap().into()
    }

    /// The processes of a running space, from its supervisor down, with their command lines.
    pub fn processes_of(&self, space: &str) -> Vec<(u32, String)> {
        self.space(space)["pid"].as_u64().map_or(Vec::new(), |pid| tree(pid as u32))
    }

    pub fn runtime_of(&self, space: &str) -> Option<u32> {
        self.processes_of(space).into_iter().find(|(_, line)| line.contains("--listen=fd://0")).map(|(pid, _)| pid)
    }

    /// Has an agent of the space run a shell script, and gives all that it prints.
    #[track_caller]
    pub fn shell(&self, client: &mut Client, space: &str, script: &str) -> String {
        let name = format!("output-{}", fastrand::u64(..));
        let script = format!("({script}\n) >{name}.part 2>&1 </dev/null; mv {name}.part {name}");
        client.send("start", json!({"agentId": name, "launch": {"engine": "sh", "args": ["-c", script]}}));
        let file = self.directory_of(space).join("home").join(name);
        eventually("the script ends", || file.exists());
        fs::read_to_string(file).unwrap()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // The servers go first, or they would start the spaces again.
        self.scratch.processes().into_iter().for_each(|pid| testkit::process::signal(pid, testkit::process::SIGKILL));
        let _ = self.run(&["spaces", "stop", "--all"]);
    }
}

fn tree(pid: u32) -> Vec<(u32, String)> {
    let line = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default().replace('\0', " ");
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    let below = children.split_whitespace().flat_map(|child| tree(child.parse().unwrap()));
    [(pid, line)].into_iter().chain(below).collect()
}

/// Dropping it is `kill -9`.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Starting {
    pub process: Process,
    ready: mpsc::Receiver<Value>,
}

impl Starting {
    #[track_caller]
    pub fn ready(self) -> Server {
        let ready = self.ready.recv_timeout(DEADLINE).expect("the server says that it is ready");
        let address = ready["url"].as_str().unwrap().trim_start_matches("ws://").parse().unwrap();
        Server { process: self.process, address }
    }
}

pub struct Server {
    pub process: Process,
    pub address: SocketAddr,
}

impl Server {
    /// A connection whose runtime has answered, or the reason that the gateway has closed it with.
    pub fn try_connect(&self, space: &str) -> Result<Client, String> {
        let mut client = Client::connect_at(self.address, &token(space))?;
        client.write(r#"{"id":0,"method":"ping","params":{}}"#);
        while let Ok(frame) = client.read_within(DEADLINE) {
            if parse(&frame)["result"] == "pong" {
                return Ok(client);
            }
        }
        let (code, reason) = client.closed_with.ok_or("the socket has ended without a reason")?;
        assert_eq!(code, 1013, "{reason}");
        Err(reason)
    }

    #[track_caller]
    pub fn connect(&self, space: &str) -> Client {
        self.try_connect(space).unwrap()
    }

    /// Tries until the space is served, as the SDKs do.
    #[track_caller]
    pub fn connect_patiently(&self, space: &str) -> Client {
        let mut client = None;
        eventually("the space is served", || {
            client = self.try_connect(space).ok();
            client.is_some()
        });
        client.unwrap()
    }

    #[track_caller]
    pub fn refusal(&self, space: &str) -> String {
        self.try_connect(space).err().expect("the connection is refused")
    }

    /// The whole HTTP response.
    pub fn get(&self, path: &str, headers: &str) -> String {
        let mut stream = TcpStream::connect(self.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n{headers}\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}

/// Opens the conversation with this key, sends it a prompt, and gives the params that ask for that turn's result.
#[track_caller]
pub fn send(client: &mut Client, key: &str, script: &str) -> Value {
    let opened = client.call("conversationOpen", json!({"key": key, "launch": {"engine": "scripted"}}));
    let (id, turn) = (&opened["conversationId"], format!("turn-{}", fastrand::u64(..)));
    client.call(
        "conversationSend",
        json!({"conversationId": id, "id": turn, "prompt": [{"type": "text", "text": script}]}),
    );
    json!({"conversationId": id, "turnId": turn, "wait": true})
}

/// Runs a turn, and gives what [`send`] gives.
#[track_caller]
pub fn say(client: &mut Client, text: &str) -> Value {
    let turn = send(client, "chat", &format!("say {text}"));
    assert_eq!(client.call("conversationTurn", turn.clone())["text"], text);
    turn
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
