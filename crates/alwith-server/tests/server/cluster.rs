//! Gateways and hosts on NATS.

use std::fs;
use std::thread;

use serde_json::{Value, json};
use testkit::{Proxy, eventually, parse};

use crate::harness::{Machine, Server, assert_has, say, send, words};
use crate::nats::Nats;

pub fn machine(nats: &str) -> Machine {
    let mut machine = Machine::new();
    machine.variables.push(("ALWITH_SERVER_NATS", nats.into()));
    machine
}

fn at(port: u16) -> Machine {
    machine(&format!("nats://127.0.0.1:{port}"))
}

fn host(machine: &Machine) -> Server {
    machine.start(&["--role", "host"])
}

fn gateway(machine: &Machine) -> Server {
    machine.start(&["--role", "gateway", "--dir", "unused"])
}

fn name(machine: &Machine) -> String {
    parse(&fs::read_to_string(machine.dir().join("cluster.json")).unwrap())["host"].as_str().unwrap().into()
}

fn hosts(machine: &Machine) -> Vec<Value> {
    serde_json::from_str(&machine.run(&["hosts", "list", "--json"]).unwrap_or("[]".into())).unwrap()
}

#[test]
fn a_raced_space_is_made_once_and_new_ones_spread_until_all_are_full() {
    let (_nats, port) = Nats::alone(Vec::new());
    let (machines, fronts) = ([at(port), at(port), at(port)], [at(port), at(port)]);
    let _hosts = machines
        .each_ref()
        .map(|machine| machine.spawn(&["--role", "host", "--max-spaces", "2"]))
        .map(|host| host.ready());
    // It would have the most room.
    let mut broken = at(port);
    broken.forbid_user_namespaces();
    let _broken = host(&broken);
    let gateways = fronts.each_ref().map(gateway);
    let journals: Vec<Value> = thread::scope(|scope| {
        let racers = Vec::from_iter(gateways.iter().cycle().take(20).enumerate().map(|(number, gateway)| {
            let resume = json!({"client": format!("the client of number {number}")});
            scope.spawn(move || gateway.connect("raced").call("resume", resume)["journal"].take())
        }));
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    assert!(journals.iter().all(|journal| journal.is_string() && *journal == journals[0]));
    let counts = || machines.each_ref().map(|machine| machine.spaces().len());
    assert_eq!(counts().iter().sum::<usize>(), 1);
    drop(["b", "c"].map(|space| gateways[0].connect(space)));
    assert_eq!(counts(), [1, 1, 1]);

    fronts[0].run(&["hosts", "close", &name(&machines[0])]).unwrap();
    drop(["d", "e"].map(|space| gateways[1].connect(space)));
    assert_eq!(counts(), [1, 2, 2]);
    assert_has(&gateways[0].refusal("f"), "every host is full");
    assert_has(&fronts[0].run(&["hosts", "list"]).unwrap(), "closed");
    fronts[0].run(&["hosts", "open", &name(&machines[0])]).unwrap();
    let turn = say(&mut gateways[0].connect_patiently("f"), "hello");
    assert_eq!(gateways[1].connect("f").call("conversationTurn", turn)["text"], "hello");
    assert_has(&gateways[1].refusal("g"), "every host is full");

    let listed =
        fronts[0].command().env_remove("ALWITH_SERVER_DIR").args(["spaces", "list", "--json"]).output().unwrap();
    let listed = parse(&String::from_utf8(listed.stdout).unwrap());
    assert_eq!(listed[4], json!({"name": "f", "host": name(&machines[0]), "generation": 1}));
    assert_has(&machines[1].run(&["spaces", "delete", "f"]).unwrap_err(), "delete it there");
    machines[0].run(&["spaces", "delete", "f"]).unwrap();
    assert_eq!(gateways[1].connect("f").call("conversations", json!({}))["items"], json!([]));
}

#[test]
fn large_frames_pass_both_ways_and_a_stalled_reader_loses_nothing() {
    let (_nats, port) = Nats::alone(words("--user us --pass p@ss"));
    let wrong = machine(&format!("nats://us:wrong-word@127.0.0.1:{port}")).run(&["--role", "gateway"]).unwrap_err();
    assert!(wrong.contains("authorization") && !wrong.contains("wrong-word"), "{wrong}");
    let both = machine(&format!("nats://us:p%40ss@127.0.0.1:{port}"));
    let server = both.start(&[]);
    let (mut stalled, mut client) = (server.connect("ann"), server.connect("ann"));
    for client in [&mut stalled, &mut client] {
        client.call("subscribe", json!({"events": ["acpNotification"]}));
    }
    let session = client.start_session("a", "scripted");
    client.turn("a", &session, "image 30000000; flood 1000");
    let image = |frame: &Value| frame["params"]["update"]["content"]["data"].as_str().map(str::len);
    assert_eq!(client.frames.iter().find_map(image), Some(30_000_000));
    let large = json!({"text": "x".repeat(3_000_000)});
    assert!(client.call("acpRequest", json!({"agentId": "a", "method": "_echo", "params": large})) == large);
    say(&mut server.connect("bob"), "not held up");
    stalled.catch_up();
    assert_eq!((stalled.frames.iter().find_map(image), stalled.text()), (Some(30_000_000), client.text()));
    assert!(!both.scratch.log().contains("p%40ss"));
}

#[test]
fn nats_is_reached_over_tls_with_an_authority_of_ones_own() {
    let keys = testkit::Sandbox::new();
    let key = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    let signed = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("other", ""), ("nats", signed)] {
        let line = format!("{key} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        assert!(keys.command("openssl").args(words(&line)).output().unwrap().status.success());
    }
    let path = |name| keys.path(name).display().to_string();
    let (_nats, port) =
        Nats::alone(words(&format!("--tls --tlscert {} --tlskey {}", path("nats.pem"), path("nats.key"))));
    let both = machine(&format!("tls://127.0.0.1:{port}"));
    assert_has(&both.run(&["hosts", "list", "--nats-ca", &path("other.pem")]).unwrap_err(), "certificate");
    both.start(&["--nats-ca", &path("ca.pem")]).connect("ann");
}

#[test]
fn after_nats_has_lost_its_data_nobody_gets_an_empty_space() {
    let (mut nats, port) = Nats::alone(Vec::new());
    let (machines, front) = ([at(port), at(port)], at(port));
    // Ann fills it, so Bob waits until the second host is known to it and may take spaces.
    let first = machines[0].start(&["--role", "host", "--max-spaces", "1"]);
    let old_gateway = gateway(&front);
    let of_ann = say(&mut old_gateway.connect("ann"), "of ann");
    let second = host(&machines[1]);
    let of_bob = send(&mut old_gateway.connect_patiently("bob"), "chat", "wait go; say of bob");
    assert_eq!(machines[1].spaces().len(), 1);

    // Nothing is left in any memory, and Bob's host stays away.
    drop((first, second, old_gateway));
    nats.lose_data();
    nats.start();
    let gateway = gateway(&front);
    assert_has(&gateway.refusal("ann"), "directory of spaces is out of reach");
    assert!(gateway.get("/readyz", "").starts_with("HTTP/1.1 503"));
    fs::write(machines[1].directory_of("bob").join("home/go"), "").unwrap();
    let _first = host(&machines[0]);
    assert_eq!(gateway.connect("ann").call("conversationTurn", of_ann.clone())["text"], "of ann");
    assert_has(&gateway.refusal("bob"), &format!("waits for the host {}", name(&machines[1])));
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/samples/space-1.tar.zst");
    assert_has(&machines[0].run(&["spaces", "import", "bob", sample]).unwrap_err(), "which may have a space");
    assert_eq!(machines[0].spaces().len(), 1);
    let second = host(&machines[1]);
    assert_eq!(gateway.connect("bob").call("conversationTurn", of_bob.clone())["text"], "of bob");

    // Hosts that run rebuild it by themselves.
    nats.lose_data();
    nats.start();
    assert_eq!(gateway.connect_patiently("bob").call("conversationTurn", of_bob)["text"], "of bob");
    assert_eq!(gateway.connect_patiently("ann").call("conversationTurn", of_ann)["text"], "of ann");

    // New spaces wait for a host that is gone for good only until it is forgotten.
    drop(second);
    nats.lose_data();
    nats.start();
    eventually("it is awaited", || {
        hosts(&front).iter().any(|host| host["awaited"] == true && host["present"] == false)
    });
    front.run(&["hosts", "forget", &name(&machines[1])]).unwrap();
    say(&mut gateway.connect_patiently("cy"), "new");
}

#[test]
fn a_host_that_comes_back_serves_nothing_stale_and_deletes_nothing() {
    let (mut nats, port) = Nats::alone(Vec::new());
    let line = Proxy::new(port);
    let (former, later, front) = (at(line.port()), at(port), at(port));
    let (cut_off, gateway) = (host(&former), gateway(&front));
    let (before, of_bob) = (say(&mut gateway.connect("ann"), "before"), say(&mut gateway.connect("bob"), "of bob"));
    let archive = later.scratch.path("ann.tar.zst");
    former.run(&["spaces", "export", "ann", archive.to_str().unwrap()]).unwrap();
    let mut client = gateway.connect("ann");
    former.shell(&mut client, "ann", "echo unsaved >only-here");
    let taker = host(&later);

    line.partition();
    assert_has(&later.run(&["spaces", "import", "ann", "ann.tar.zst"]).unwrap_err(), "--replace");
    assert_has(&gateway.refusal("bob"), "is away");
    later.run(&["spaces", "import", "ann", "ann.tar.zst", "--replace"]).unwrap();
    assert!(cut_off.get("/readyz", "").starts_with("HTTP/1.1 503"));
    client.read_to_end();
    let mut client = gateway.connect("ann");
    assert_eq!(client.call("conversationTurn", before)["text"], "before");
    let after = say(&mut client, "after");

    // It comes back at the worst time: the directory is lost, and the host that knows better is away.
    drop(taker);
    nats.lose_data();
    nats.start();
    line.heal();
    eventually("it has registered", || {
        hosts(&front).iter().any(|host| host["name"] == name(&former) && host["awaited"] == false)
    });
    assert_has(&gateway.refusal("ann"), "rejoining");
    let _taker = host(&later);
    assert_eq!(gateway.connect_patiently("ann").call("conversationTurn", after)["text"], "after");
    assert_eq!(gateway.connect_patiently("bob").call("conversationTurn", of_bob)["text"], "of bob");
    assert_eq!(former.spaces().len(), 1);
    let mut kept = walkdir::WalkDir::new(former.dir().join("aside")).into_iter().flatten();
    let file = kept.find(|entry| entry.file_name() == "only-here").unwrap();
    assert_eq!(fs::read_to_string(file.path()).unwrap(), "unsaved\n");

    // A host that is there gives a space up at once.
    former.run(&["spaces", "import", "ann", archive.to_str().unwrap(), "--replace"]).unwrap();
    assert_eq!(later.spaces().len(), 0);
    say(&mut gateway.connect("ann"), "back again");
}

#[test]
fn a_lone_server_joins_with_its_spaces_and_format_1_is_read() {
    let (_nats, port) = Nats::alone(Vec::new());
    let mut machine = Machine::new();
    let turn = say(&mut machine.start(&[]).connect("ann"), "alone");
    machine.scratch.write("dir/cluster.json", include_str!("samples/cluster-1.json"));
    assert_has(&machine.run(&[]).unwrap_err(), "give --nats");
    assert_has(&machine.run(&["spaces", "delete", "ann"]).unwrap_err(), "needs --nats");

    let nats = format!("nats://127.0.0.1:{port}");
    let other = self::machine(&nats);
    let _other = host(&other);
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = async_nats::connect(&nats).await.unwrap();
        for (subject, value) in parse(include_str!("samples/buckets-1.json")).as_object().unwrap() {
            client.request(subject.clone(), value.to_string().into()).await.unwrap();
        }
    });
    machine.variables.push(("ALWITH_SERVER_NATS", nats.clone()));
    let server = machine.start(&[]);
    assert_eq!(server.connect("ann").call("conversationTurn", turn)["text"], "alone");
    assert_has(&server.refusal("bob"), "host west-00000002 is away");
    let west = hosts(&machine).into_iter().find(|host| host["name"] == "west-00000002").unwrap();
    assert_eq!(west["state"], "closed");

    let lone = Machine::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/samples/space-1.tar.zst");
    lone.run(&["spaces", "import", "cy", sample]).unwrap();
    drop(lone.start(&["--nats", &nats]));
    let namesake = Machine::new();
    namesake.run(&["spaces", "import", "ann", sample]).unwrap();
    assert_has(&namesake.run(&["--nats", &nats]).unwrap_err(), "such as [\"ann\"]");

    let twin = self::machine(&nats);
    twin.scratch.write("dir/cluster.json", include_str!("samples/cluster-1.json"));
    assert_has(&twin.run(&[]).unwrap_err(), "east-00000001 is running already");
}
