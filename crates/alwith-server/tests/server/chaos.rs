//! Clients at work while servers, runtimes and NATS are killed, and the links between them are cut.
//!
//! `CHAOS_KILLS` sets the number of faults and `CHAOS_SEED` their choice. The system's timing is not seeded.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use testkit::eventually;
use testkit::process::{self, SIGKILL};

use crate::harness::{Machine, Process, words};
use crate::nats::Nats;
use crate::network::{Neighbour, in_own_network, ip};
use crate::worker::{Shared, Worker};

/// How many spaces are at work from the start. As many again are new in the midst of the faults.
const SPACES: usize = 3;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Ends the work, even when a fault's code panics.
struct Over<'a>(&'a Shared);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
    }
}

/// Calls `fault` again and again while clients work, and then audits the hosts' disks.
fn play(gateways: &[SocketAddr], hosts: &[Machine], mut fault: impl FnMut(&mut Rng, usize) -> &'static str) {
    let (faults, seed) = (setting("CHAOS_KILLS", 8) as usize, setting("CHAOS_SEED", 1));
    println!("CHAOS_SEED={seed} CHAOS_KILLS={faults}");
    let (mut rng, shared, mut tally) = (Rng::with_seed(seed), Shared::default(), BTreeMap::<_, usize>::new());
    let spaces = thread::scope(|scope| {
        let _over = Over(&shared);
        let mut workers = Vec::new();
        let mut hire = |rng: &mut Rng| {
            let worker = Worker::new(format!("space-{}", workers.len()), gateways, &shared, rng.fork());
            workers.push(scope.spawn(|| worker.work()));
        };
        (0..SPACES).for_each(|_| hire(&mut rng));
        eventually("the work has begun", || shared.turns.load(SeqCst) > 0);
        for number in 0..faults {
            if number % faults.div_ceil(SPACES) == 0 {
                hire(&mut rng);
            }
            *tally.entry(fault(&mut rng, number)).or_default() += 1;
            // Half of the faults strike while the last one is still being mended.
            let until = shared.turns.load(SeqCst) + if rng.bool() { 2 } else { 0 };
            eventually("the work goes on", || shared.turns.load(SeqCst) >= until);
        }
        workers.len()
    });
    let mut names = Vec::from_iter(hosts.iter().flat_map(Machine::spaces).map(|space| space["name"].to_string()));
    names.sort();
    assert_eq!(names, Vec::from_iter((0..spaces).map(|number| format!("\"space-{number}\""))), "each is on one disk");
    for host in hosts {
        assert!(!host.dir().join("aside").exists(), "a space was made twice");
        assert!(!host.scratch.log().contains("panicked"));
        let all =
            Vec::from_iter(host.spaces().iter().flat_map(|space| host.processes_of(space["name"].as_str().unwrap())));
        host.run(&["spaces", "stop", "--all"]).unwrap();
        eventually("no process is left", || all.iter().all(|(pid, _)| !process::is_alive(*pid)));
    }
    let [turns, chunks, resumptions] =
        [&shared.turns, &shared.chunks, &shared.resumptions].map(|count| count.load(SeqCst));
    assert!(resumptions > 0, "no fault has reached a client");
    println!("{tally:#?}\n{turns} turns, {chunks} chunks, {resumptions} resumptions");
}

fn pause(rng: &mut Rng, longest_ms: u64) {
    thread::sleep(Duration::from_millis(rng.u64(..longest_ms)));
}

fn kill_a_runtime(host: &Machine, rng: &mut Rng) -> &'static str {
    let runtime = rng.choice(host.spaces()).and_then(|space| host.runtime_of(space["name"].as_str().unwrap()));
    runtime.map_or("nothing", |pid| {
        process::signal(pid, SIGKILL);
        "a runtime is killed"
    })
}

#[test]
fn one_server_keeps_the_promises_whatever_dies() {
    // So that nothing else takes its port between two servers.
    in_own_network(|| {
        let machines = [Machine::new()];
        let first = machines[0].start(&[]);
        let mut server = Some(first.process);
        play(&[first.address], &machines, |rng, number| {
            pause(rng, 300);
            if number % 2 == 0 {
                return kill_a_runtime(&machines[0], rng);
            }
            server = None;
            pause(rng, 300);
            server = Some(machines[0].spawn(&[]).process);
            "the server is killed"
        });
    });
}

/// Nodes 0 to 2 run NATS, 3 to 5 are hosts, and 6 and 7 are gateways.
const NODES: usize = 8;

fn address(node: usize) -> String {
    format!("10.9.0.{}", node + 10)
}

/// Packets between `node` and each of `others` vanish, in both directions, for a time that may outlast a lease.
fn cut(network: &[Neighbour], node: usize, others: &[usize], rng: &mut Rng) {
    let route = |verb: &str| {
        for (from, to) in others.iter().flat_map(|other| [(node, *other), (*other, node)]) {
            ip(&network[from].under, &format!("route {verb} blackhole {}", address(to)));
        }
    };
    route("add");
    let longest = if rng.u8(..4) == 0 { 16_000 } else { 3000 };
    pause(rng, longest);
    route("del");
}

#[test]
fn a_cluster_keeps_the_promises_whatever_dies_or_is_cut_off() {
    in_own_network(|| {
        ip(&[], "link add switch up type bridge");
        ip(&[], "address add 10.9.0.1/24 dev switch");
        let network: [Neighbour; NODES] = std::array::from_fn(|node| {
            let neighbour = Neighbour::new(&format!("node{node}"), &[&format!("{}/24", address(node))]);
            ip(&[], &format!("link set node{node} master switch"));
            neighbour
        });
        let urls = |port: u16| [0, 1, 2].map(|node| format!("nats://{}:{port}", address(node))).join(",");
        let mut nats = [0, 1, 2].map(|node| {
            let flags = format!(
                "--name n{node} --cluster_name test --cluster nats://{}:6222 --routes {}",
                address(node),
                urls(6222)
            );
            Nats::new(&network[node].under, words(&flags))
        });
        let machines = [3, 4, 5, 6, 7].map(|node| {
            let mut machine = crate::cluster::machine(&urls(4222));
            machine.under = network[node].under.clone();
            machine
        });
        let spawn = |index: usize| {
            let role = if index < 3 { "host" } else { "gateway" };
            machines[index].spawn(&["--role", role, "--listen", "ws://0.0.0.0:7000"])
        };
        let mut servers: [Option<Process>; 5] = std::array::from_fn(spawn).map(|server| Some(server.ready().process));
        let gateways = [6, 7].map(|node| format!("{}:7000", address(node)).parse().unwrap());

        let mut kinds = Vec::new();
        play(&gateways, &machines[..3], |rng, _| {
            if kinds.is_empty() {
                kinds = Vec::from_iter(0..8);
                rng.shuffle(&mut kinds);
            }
            let mut restart = |index: usize, rng: &mut Rng| {
                servers[index] = None;
                pause(rng, 1500);
                servers[index] = Some(spawn(index).process);
            };
            match kinds.pop().unwrap() {
                0 => {
                    restart(rng.usize(3..5), rng);
                    "a gateway is killed"
                }
                1 => {
                    restart(rng.usize(..3), rng);
                    "a host is killed"
                }
                2 => kill_a_runtime(&machines[rng.usize(..3)], rng),
                3 => {
                    let server = &mut nats[rng.usize(..3)];
                    server.kill();
                    pause(rng, 3000);
                    server.start();
                    "a NATS server is killed"
                }
                4 => {
                    let loses_data = rng.u8(..3) == 0;
                    nats.iter_mut().for_each(if loses_data { Nats::lose_data } else { Nats::kill });
                    nats.iter_mut().for_each(Nats::start);
                    if loses_data { "all NATS servers lose their data" } else { "all NATS servers are killed" }
                }
                5 => {
                    cut(&network, rng.usize(3..NODES), &[0, 1, 2], rng);
                    "a host or a gateway is cut off"
                }
                6 => {
                    let node = rng.usize(..3);
                    cut(&network, node, &[(node + 1) % 3, (node + 2) % 3], rng);
                    "a NATS server is cut off from the others"
                }
                _ => {
                    let node = rng.usize(..3);
                    cut(&network, node, &[(node + rng.usize(1..NODES)) % NODES], rng);
                    "one link is cut"
                }
            }
        });
    });
}
