//! The core and the conversation layer under random requests, frames, exits, disconnects, restarts and a full disk,
//! held to its invariants.
//!
//! `SIMULATION_SEED` is the first seed and `SIMULATION_RUNS` their number. A seed settles the whole run.

mod client;
mod conversations;
mod folders;
mod ledger;
mod process;
mod sleep;

use std::collections::{BTreeMap, BTreeSet};

use alwith_api::description::FullDisk;
use client::Client;
use fastrand::Rng;
use ledger::Ledger;
use process::Process;
use serde_json::{Value, json};

use crate::config::limits::Limits;
use crate::conversations::Machines;
use crate::core::state::{AgentKey, ClientKey, Grant, Millis, Peer, Work, WorkKey};
use crate::core::{Config, Effect, Input, Job, Urgent, to_json};
use crate::journal::Journal;
use crate::server::request;

const STEPS: usize = 1500;

/// Few names, so that they collide.
const AGENTS: [&str; 3] = ["a", "b", "c"];
const SESSIONS: [&str; 4] = ["s", "t", "u", "v"];

fn pick<T: Copy>(rng: &mut Rng, from: &[T]) -> T {
    from[rng.usize(..from.len())]
}

/// The core and its real journal, with everything around them made up.
struct World {
    rng: Rng,
    now: Millis,
    machines: Machines,
    journal: Journal,
    clients: [Client; 3],
    /// The processes that the core has not released.
    processes: BTreeMap<AgentKey, Process>,
    /// The slow work that the core has asked for.
    work: BTreeMap<WorkKey, Work>,
    ledger: Ledger,
    /// How many of four requests are about conversations.
    share_of_conversations: u8,
    /// The requests that the next commit is to hold, by client and id.
    uncommitted: Vec<(usize, u64)>,
}

#[derive(Debug)]
struct BothVersions;

impl crate::core::EngineNames for BothVersions {
    fn all(&self) -> Vec<String> {
        vec!["v1".into(), "v2".into()]
    }

    fn version_to_offer(&self, name: &str) -> Result<u8, String> {
        match name {
            "v1" => Ok(1),
            "v2" => Ok(2),
            _ => Err(format!("unknown engine {name}")),
        }
    }
}

fn boot(journal: &mut Journal, now: Millis, max_awake: Option<usize>) -> Machines {
    let limits = Limits { max_requests: 8, max_input: 4096, max_awake, ..Limits::default() };
    let config = Config {
        home: None,
        limits,
        engines: std::sync::Arc::new(BothVersions),
        base_dir: "/".into(),
        journal: "journal".into(),
        store: "store".into(),
        copy: None,
        find_command: |_, _, _| None,
        panic_on: None,
    };
    Machines::new(config, journal.load().unwrap(), now)
}

impl World {
    fn step(&mut self) {
        let (client, process) = (self.rng.usize(..self.clients.len()), self.rng.choice(self.processes.keys()).copied());
        match (self.rng.u8(..100), process) {
            (0, _) => self.restart(),
            (1, _) => self.reconnect(client),
            (2, _) => self.pass(&[1000, 1000, 5000, 11_000, 130_000]),
            (6..9, _) => self.pass(&[100, 1000]),
            (3, _) => {
                if let Some(line) = self.clients[client].latest.clone() {
                    self.send(client, &line);
                }
            }
            (4, _) if self.rng.bool() => self.fill_disk(),
            (5 | 9..16, _) => self.work(),
            (4..30, Some(key)) => self.processes.get_mut(&key).unwrap().act(&mut self.rng),
            (30..70, Some(key)) => self.deliver(key),
            _ => {
                let (method, params) = self.invent(client);
                let line = self.clients[client].request(method, params);
                self.ledger.asked(self.clients[client].key, &line);
                self.send(client, &line);
            }
        }
        if self.rng.u8(..3) == 0 {
            self.commit();
        }
    }

    fn invent(&mut self, client: usize) -> (&'static str, Value) {
        if self.rng.u8(..4) < self.share_of_conversations {
            let unique = format!("{}", self.rng.u64(..));
            return self.ledger.conversations.invent(&mut self.rng, &unique);
        }
        self.clients[client].invent(&mut self.rng, &self.machines.core.state)
    }

    fn send(&mut self, client: usize, line: &str) {
        let message = request::parse(line, Peer::Web, usize::MAX).unwrap();
        let connection = self.clients[client].connection;
        self.uncommitted.extend(self.machines.core.on_full_disk(connection, &message).map(|(id, _)| (client, id)));
        self.machines.handle(self.now, Input::Message(connection, message));
    }

    /// Does one piece of slow work, or its next step.
    fn work(&mut self) {
        let Some((key, work)) = self.work.first_key_value().map(|(key, work)| (*key, work.clone())) else { return };
        let result = match &work {
            Work::Erase(erasure) if self.journal.erase(erasure).unwrap() => return,
            Work::Judge(case) => to_json(&case.judge()),
            Work::Erase(_) => "null".into(),
            Work::Transcript { .. } => r#""what was said""#.into(),
            Work::Folder(_, task) => {
                let outcome = folders::outcome(task, &mut self.rng);
                return self.finish_work(key, outcome);
            }
            Work::Scan(agent) => to_json(&self.processes.get(agent).map(Process::scan).unwrap_or_default()),
        };
        self.finish_work(key, Ok(result));
    }

    fn finish_work(&mut self, key: WorkKey, outcome: crate::core::Outcome) {
        let awake = sleep::Awake::now(&self.machines);
        self.machines.handle(self.now, Input::WorkDone(key, outcome));
        self.ledger.seen.extend(awake.check_who_fell_asleep(&self.machines, &self.processes));
        self.work.pop_first();
    }

    /// A commit fails, and for a while nothing can be stored. The hub's part in that is played here.
    fn fill_disk(&mut self) {
        let output = self.machines.core.take_output();
        self.journal.set_full(true);
        let committed = self.journal.commit(&output, &mut self.machines);
        self.journal.set_full(false);
        if committed.is_ok() {
            assert!(output.batch.runs.is_empty(), "a full disk took entries");
            return self.carry_out(output.effects);
        }
        self.machines.roll_back(self.journal.load().unwrap());
        for (client, id) in std::mem::take(&mut self.uncommitted) {
            self.ledger.refused(self.clients[client].key, id);
            self.clients[client].latest = None;
        }
        let urgent: Vec<Urgent> = (0..self.clients.len()).filter_map(|client| self.ask_on_full_disk(client)).collect();
        for (key, process) in &mut self.processes {
            process.rewind(self.machines.core.state.agents[key].record);
            process.stopping |= urgent.contains(&Urgent::Stop(*key));
        }
        for input in urgent.into_iter().map(Input::Unstored).chain([Input::Recovered]) {
            self.machines.handle(self.now, input);
        }
        self.commit();
    }

    /// Has a client ask for something while nothing can be stored, and gives what is done about it all the same.
    fn ask_on_full_disk(&mut self, client: usize) -> Option<Urgent> {
        let (method, params) = self.invent(client);
        let request = alwith_api::Request::parse(method, &params.to_string()).unwrap();
        let urgent = self.machines.core.urgent_part(self.clients[client].connection, &request).ok()??;
        assert!(matches!(request.describe().full_disk, FullDisk::Stops | FullDisk::Cancels));
        self.ledger.seen.insert("urgent".into());
        Some(urgent)
    }

    fn deliver(&mut self, key: AgentKey) {
        let inputs = self.processes.get_mut(&key).unwrap().news(key, self.rng.usize(1..5));
        for input in inputs {
            self.machines.handle(self.now, input);
        }
    }

    fn pass(&mut self, times: &[Millis]) {
        self.now += pick(&mut self.rng, times);
        if self.machines.alarm().is_some_and(|alarm| alarm <= self.now) {
            self.machines.handle(self.now, Input::Alarm);
        }
    }

    fn commit(&mut self) {
        let output = self.machines.core.take_output();
        self.journal.commit(&output, &mut self.machines).unwrap();
        self.uncommitted.clear();
        for run in &output.batch.runs {
            self.ledger.stored(run);
        }
        self.carry_out(output.effects);
        self.ledger.check(&self.machines, &self.processes);
        self.ledger.seen.extend(sleep::check_places(&self.machines));
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Spawn(key, launch) => {
                    let process = Process::new(&self.machines.core.state.agents[&key], &launch, &mut self.rng);
                    let twin = self.processes.values().any(|other| other.id == process.id);
                    assert!(!twin, "agent {} has two processes", process.id);
                    assert!(self.processes.insert(key, process).is_none(), "{key:?} is used twice");
                }
                Effect::Write(key, number, line) => {
                    self.ledger.conversations.written(&parse(line.as_bytes()));
                    self.processes.get_mut(&key).unwrap().take(number, &line);
                }
                Effect::Stop(key) => self.processes.get_mut(&key).unwrap().stopping = true,
                Effect::Release(key) => assert!(self.processes.remove(&key).unwrap().ended, "a live agent is let go"),
                Effect::Work(key, work) => drop(self.work.insert(key, work)),
                Effect::Job(_, Job::Reply(id, outcome)) => panic!("request {id} is malformed: {outcome:?}"),
                Effect::Job(_, Job::Resume(_, resumption)) => {
                    assert_eq!(resumption.position.is_some(), resumption.returning, "a client was forgotten")
                }
                _ => {}
            }
        }
    }

    /// Loses all that is not committed.
    fn restart(&mut self) {
        self.machines = boot(&mut self.journal, self.now, self.machines.core.config().limits.max_awake);
        self.work.clear();
        for (key, process) in &mut self.processes {
            process.rewind(self.machines.core.state.agents[key].record);
        }
        // A request that was lost is sent again before the ledger next looks for it.
        self.ledger.leave(self.clients.iter().filter(|client| client.secret.is_none()).map(|client| client.key));
        for client in 0..self.clients.len() {
            self.connect(client);
        }
        self.commit();
    }

    fn reconnect(&mut self, client: usize) {
        self.commit();
        let Client { secret, key, connection, .. } = self.clients[client];
        // One that resumes may be back before its old socket is known to be dead.
        if secret.is_none() || self.rng.bool() {
            self.machines.handle(self.now, Input::Disconnected(connection));
        }
        self.ledger.leave(secret.is_none().then_some(key));
        self.connect(client);
        self.commit();
    }

    fn connect(&mut self, number: usize) {
        let client = &mut self.clients[number];
        client.connection = self.machines.core.connect(format!("web-{number}"), Peer::Web, Grant::Full).unwrap();
        let returning = client.secret.is_some() && client.key != ClientKey(0);
        if !returning {
            client.key = ClientKey(client.connection.0);
        }
        let Some(secret) = client.secret else { return };
        let params = json!({"client": secret, "journal": returning.then_some("journal"), "position": 0});
        self.send(number, &json!({"id": 0, "method": "resume", "params": params}).to_string());
        for line in self.ledger.unanswered(self.clients[number].key) {
            self.send(number, &line);
        }
    }

    /// Lets each process do `this` and be heard, until nothing is left to do.
    fn quiesce(&mut self, this: impl Fn(&mut Process, &mut Rng)) {
        // Each pass ends at least one of the prompts that can wait in a line.
        for _ in 0..100 {
            self.commit();
            while !self.work.is_empty() {
                self.work();
            }
            for (key, process) in &mut self.processes {
                this(process, &mut self.rng);
                for input in process.news(*key, usize::MAX) {
                    self.machines.handle(self.now, input);
                }
            }
            self.commit();
            if self.ledger.open().iter().all(|request| sleep::waits_for_place(&self.machines, request))
                && (self.machines.core.is_ending() || self.ledger.conversations.unfinished().is_empty())
            {
                return;
            }
            self.now += 200;
            self.machines.handle(self.now, Input::Alarm);
        }
        panic!(
            "these requests hang: {:#?}, and these turns: {:#?}",
            self.ledger.open(),
            self.ledger.conversations.unfinished()
        );
    }
}

/// Gives the kinds of thing that happened.
fn run(seed: u64) -> BTreeSet<String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("journal.db");
    std::fs::File::create(&path).unwrap();
    let mut journal = Journal::open(&path, false, &Limits::default()).unwrap();
    let (rng, now, clients) = (Rng::with_seed(seed), 1, [Some("one"), Some("two"), None].map(Client::new));
    let machines = boot(&mut journal, now, [None, Some(1), Some(2)][(seed % 3) as usize]);
    let share_of_conversations = (seed % 5) as u8;
    let (processes, work, ledger, uncommitted) = Default::default();
    let mut world =
        World { rng, now, machines, journal, clients, processes, work, ledger, uncommitted, share_of_conversations };
    world.restart();
    for _ in 0..STEPS {
        world.step();
    }

    // Every request ends either way: when the agents do all that they were asked, and when they die.
    if world.rng.bool() {
        world.quiesce(Process::oblige);
    }
    world.machines.handle(world.now, Input::End);
    world.quiesce(|process, _| process.obey_stop());
    world.quiesce(|process, _| process.obey_stop());
    assert!(world.processes.is_empty(), "an agent outlives the runtime");
    world.journal.close();
    world.ledger.seen
}

#[test]
fn the_invariants_hold_under_random_inputs() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (first, runs) = (setting("SIMULATION_SEED", 0), setting("SIMULATION_RUNS", 40));
    let mut seen = BTreeSet::new();
    for seed in first..first + runs {
        let outcome = std::panic::catch_unwind(|| run(seed));
        seen.extend(outcome.unwrap_or_else(|_| panic!("with SIMULATION_SEED={seed} SIMULATION_RUNS=1")));
    }
    // Inputs that were all refused would prove nothing.
    let wanted = "start stop stopSession attachSession sessionNew sessionLoad prompt cancel acpRespond send \
        agent_exited agent_running spawn_failed not_owner session_claimed request_settled turn_running limit \
        cancel_unconfirmed handshake_timeout outcome_unknown sessionDelete storage urgent conversationSend conversationAnswer conversationSwitch \
        conversationRewind conversationUndoRewind conversationCommit git_failed \
        conversationDelete conversationClaim conversationLogin session_forgotten turn-completed turn-failed turn-stopped turn-timed_out \
        turn-withdrawn waits-launch waits-login waits-options waits-question waits-place fell-asleep made-room prompt-while-falling-asleep";
    let missed = Vec::from_iter(wanted.split(' ').filter(|kind| !seen.contains(*kind)));
    assert!(runs < 40 || missed.is_empty(), "no run came to {missed:?}");
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap()
}
