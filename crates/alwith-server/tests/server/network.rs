//! What a space can reach. It is tried in a network of the test's own, which has no way out.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use testkit::eventually;

use crate::harness::{Machine, Process, words};

const INSIDE: &str = "ALWITH_TEST_OWN_NETWORK";

/// Runs `test` in a new process, in a network namespace that has only a loopback.
pub fn in_own_network(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        ip(&[], "link set lo up");
        return test();
    }
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.args(["--user", "--map-root-user"]);
    }
    command.arg("--net").arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    let output = command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    println!("{said}");
    assert!(output.status.success() && said.contains("1 passed"), "the test has failed in its own network");
}

#[track_caller]
pub fn ip(under: &[String], arguments: &str) {
    let line = [under, &words("ip"), &words(arguments)].concat();
    let path = format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap());
    assert!(Command::new(&line[0]).args(&line[1..]).env("PATH", path).status().unwrap().success(), "{line:?}");
}

/// Another machine's network, joined to the test's by a pair of devices. Ours is `name`, and theirs `eth0`.
pub struct Neighbour {
    /// Runs a command there.
    pub under: Vec<String>,
    holder: Process,
}

impl Neighbour {
    pub fn new(name: &str, addresses: &[&str]) -> Self {
        let holder = Process(Command::new("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap());
        let pid = holder.0.id();
        let namespace = |of: &str| std::fs::read_link(format!("/proc/{of}/ns/net")).unwrap();
        eventually("it has its own network", || namespace(&pid.to_string()) != namespace("self"));
        let under = words(&format!("nsenter --target {pid} --net"));
        ip(&[], &format!("link add {name} up type veth peer name eth0 netns {pid}"));
        ip(&under, "link set lo up");
        ip(&under, "link set eth0 up");
        addresses.iter().for_each(|address| ip(&under, &format!("address add {address} dev eth0")));
        Self { under, holder }
    }

    fn listen(&self, port: u16) -> TcpListener {
        use std::os::fd::AsFd;
        let namespace = std::fs::File::open(format!("/proc/{}/ns/net", self.holder.0.id())).unwrap();
        let there = move || {
            rustix::thread::move_into_link_name_space(namespace.as_fd(), None).unwrap();
            TcpListener::bind(("0.0.0.0", port)).unwrap()
        };
        std::thread::spawn(there).join().unwrap()
    }
}

fn greet(listener: TcpListener) {
    std::thread::spawn(move || listener.incoming().flatten().for_each(|mut stream| drop(writeln!(stream, "hello"))));
}

#[test]
fn a_space_reaches_the_internet_and_what_is_allowed_and_nothing_else() {
    in_own_network(|| {
        let (public, own, allowed) = ("203.0.113.2", "203.0.113.1", "10.7.0.2");
        let private = ["10.8.0.2", "172.16.0.2", "192.168.0.2", "169.254.7.2", "100.64.0.2"];
        let neighbour = Neighbour::new("out", &[&["203.0.113.2/24", allowed], &private[..]].concat());
        ip(&[], &format!("address add {own}/24 dev out"));
        ip(&[], &format!("route add default via {public}"));
        greet(neighbour.listen(7000));
        greet(TcpListener::bind("0.0.0.0:7000").unwrap());
        let all = [&[public, own, allowed, "127.0.0.1"], &private[..]].concat();
        all.iter().for_each(|address| drop(std::net::TcpStream::connect((*address, 7000)).unwrap()));

        // The last two are slirp4netns's names for the machine.
        let script = format!(
            "exec 2>/dev/null
             unshare -Ur ip link set tap0 down && echo changed
             for to in {} 10.0.2.2 10.0.2.3; do bash -c \"read word </dev/tcp/$to/7000 && echo \\$word $to\"; done",
            all.join(" ")
        );
        let reached = |flags: &[&str]| {
            let machine = Machine::new();
            let server = machine.start(flags);
            let said = machine.shell(&mut server.connect("ann"), "ann", &script);
            let processes = machine.processes_of("ann");
            machine.run(&["spaces", "stop", "ann"]).unwrap();
            eventually("no process is left", || processes.iter().all(|(pid, _)| !testkit::process::is_alive(*pid)));
            said
        };
        assert_eq!(reached(&["--allow-net", "10.7.0.0/24"]), format!("hello {public}\nhello {allowed}\n"));
        assert_eq!(reached(&["--network", "none"]), "");
    });
}
