//! `cargo xtask cluster`: a whole deployment on loopback, to try out. Its data stays in `target/cluster`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use xshell::cmd;

use crate::{app, workspace};

const HOSTS: [&str; 3] = ["host-1", "host-2", "host-3"];
const GATEWAYS: [&str; 2] = ["gateway-1", "gateway-2"];

pub fn run(arguments: &[String]) -> Result<()> {
    let (no_open, flags): (Vec<_>, Vec<_>) = arguments.iter().partition(|argument| *argument == "--no-open");
    let nats_server =
        workspace::system_program("nats-server").context("nats-server is not on PATH; install that package")?;
    let sh = workspace::shell()?;
    workspace::page(&sh)?;
    cmd!(sh, "cargo build --workspace --bin alwith-server").run()?;
    let server = workspace::executable(&sh, "debug", "alwith-server");
    let root =
        sh.create_dir(sh.var_os("ALWITH_CLUSTER_DIR").map_or(workspace::target(&sh).join("cluster"), PathBuf::from))?;
    let only_one = File::open(&root)?;
    only_one.try_lock().ok().with_context(|| format!("a cluster is running in {} already", root.display()))?;
    // No signal reaches the spaces, so this process must outlive one to stop them.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let mut cluster = Cluster { root: root.clone(), server: server.clone(), children: Vec::new() };

    let nats = cluster.start_nats(&nats_server)?;
    eprintln!("waiting for NATS to choose a leader; the logs are in {}", root.display());
    // The gateways share the secret that this makes, so its warning of a new one does not apply.
    let token = cmd!(sh, "{server} token you --dir {root}/keys").ignore_stderr().read()?;
    let secret = sh.var("ALWITH_SERVER_SECRET").or_else(|_| sh.read_file(root.join("keys/secret")))?;
    for name in HOSTS {
        let mut host = Command::new(&server);
        host.args(["--role", "host", "--nats", &nats, "--dir"]).arg(root.join(name)).args(&flags);
        cluster.start_server(name, &mut host)?;
    }
    let mut urls = Vec::new();
    for name in GATEWAYS {
        let mut gateway = Command::new(&server);
        gateway.args(["--role", "gateway", "--nats", &nats, "--ui"]).arg(sh.current_dir().join("apps/workbuddy/dist"));
        urls.push(cluster.start_server(name, gateway.env("ALWITH_SERVER_SECRET", secret.trim()))?);
    }

    let server = server.display();
    println!("The gateways are {}", urls.join(" and "));
    println!("Another user's token: {server} token NAME --dir {}/keys", root.display());
    println!("The hosts: {server} hosts list --nats {nats}");
    app::show(&urls[0], &[("token", &token)], no_open.is_empty());
    signals.forever().next();
    Ok(())
}

/// Dropping it ends every process.
struct Cluster {
    root: PathBuf,
    server: PathBuf,
    children: Vec<Child>,
}

impl Cluster {
    /// Gives the servers' addresses.
    fn start_nats(&mut self, program: &Path) -> Result<String> {
        let free =
            std::iter::repeat_with(|| TcpListener::bind("127.0.0.1:0")).take(6).collect::<Result<Vec<_>, _>>()?;
        let ports = free.into_iter().map(|port| Ok(port.local_addr()?.port())).collect::<Result<Vec<_>>>()?;
        let urls =
            |ports: &[u16]| Vec::from_iter(ports.iter().map(|port| format!("nats://127.0.0.1:{port}"))).join(",");
        let (clients, routes) = ports.split_at(3);
        for index in 0..3 {
            let name = format!("nats-{}", index + 1);
            let mut nats = Command::new(program);
            nats.args(["--jetstream", "--name", &name, "--addr", "127.0.0.1", "--port", &clients[index].to_string()]);
            nats.args([
                "--cluster_name",
                "alwith",
                "--cluster",
                &urls(&routes[index..=index]),
                "--routes",
                &urls(routes),
            ]);
            self.start(&name, nats.arg("--store_dir").arg(self.root.join(&name)))?;
        }
        Ok(urls(clients))
    }

    /// Waits until it is ready, and gives its address.
    fn start_server(&mut self, name: &str, command: &mut Command) -> Result<String> {
        let stdout = self.start(name, command.stdout(Stdio::piped()))?.stdout.take().context("it has no stdout")?;
        let mut ready = String::new();
        BufReader::new(stdout).read_line(&mut ready)?;
        let url = serde_json::from_str::<Value>(&ready).ok().and_then(|ready| ready["url"].as_str().map(String::from));
        let log = || std::fs::read_to_string(self.root.join(format!("{name}.log"))).unwrap_or_default();
        url.with_context(|| format!("{name} did not start:\n{}", log()))
    }

    fn start(&mut self, name: &str, command: &mut Command) -> Result<&mut Child> {
        let log = File::create(self.root.join(format!("{name}.log")))?;
        command.env_remove("ALWITH_SERVER_DIR").stdin(Stdio::null()).stderr(log);
        Ok(self.children.push_mut(command.spawn().with_context(|| format!("cannot start {name}"))?))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for child in self.children.iter_mut().rev() {
            let _ = child.kill();
            let _ = child.wait();
        }
        for name in HOSTS {
            let _ = Command::new(&self.server)
                .args(["spaces", "stop", "--all", "--dir"])
                .arg(self.root.join(name))
                .output();
        }
    }
}
