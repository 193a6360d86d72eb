//! The command line, and the daemon that it starts.

use std::fs;
use std::path::Path;

use testkit::runtime_binary;

use crate::steps::*;

/// Runs a command until its output ends, which it never does if a process that it leaves behind has inherited that.
#[track_caller]
fn output_of(sandbox: &Sandbox, executable: &Path, args: &[&str]) -> String {
    let mut command = sandbox.command(executable);
    command.args(args).env("ALWITH_RUNTIME_TOKEN", TOKEN);
    let running = std::thread::spawn(move || command.output().unwrap());
    eventually("the command's output ends", || running.is_finished());
    let output = running.join().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn start_daemon(sandbox: &Sandbox, executable: &Path, flags: &[&str]) -> Client {
    let started = parse(&output_of(sandbox, executable, &[&["daemon", "start", "--json"], flags].concat()));
    let (_, port) = started["url"].as_str().unwrap().rsplit_once(':').unwrap();
    Client::connect(port.parse().unwrap(), TOKEN).unwrap()
}

#[test]
fn run_prints_an_answer_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    assert_eq!(output_of(&sandbox, runtime_binary(), &["run", "v2", "say 你好"]).trim(), "你好");
    eventually("nothing is left", || sandbox.processes().is_empty());
    let names = fs::read_dir(sandbox.root()).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(names), ["conversations"], "the temporary state directory is gone");
}

#[test]
fn daemon_stop_ends_the_daemon_in_order_with_its_agents() {
    let sandbox = Sandbox::new();
    let mut client = start_daemon(&sandbox, runtime_binary(), &[]);
    let id = open(&mut client, sandbox.root(), "v1");
    let tree = grow_tree_in(&mut client, &id);
    output_of(&sandbox, runtime_binary(), &["daemon", "stop"]);
    assert!(!sandbox.path("state/endpoint.json").exists());
    await_gone(&tree);
}

#[test]
fn the_executable_is_replaced_while_a_turn_goes_on() {
    let sandbox = Sandbox::new();
    let installed = sandbox.path("alwith-runtime.exe");
    fs::copy(runtime_binary(), &installed).unwrap();
    let mut client = start_daemon(&sandbox, &installed, &["--keep-agents"]);
    let id = open(&mut client, sandbox.root(), "v1");
    client.tell(&id, "t", "say before; wait go; say after");
    assert_eq!(client.chunk(), "before");

    let open_to_change = || fs::File::options().write(true).open(&installed);
    assert!(open_to_change().is_err(), "an executable that runs is locked");
    output_of(&sandbox, runtime_binary(), &["daemon", "stop", "--force"]);
    eventually("the executable is free", || open_to_change().is_ok());
    fs::write(&installed, [&fs::read(runtime_binary()).unwrap()[..], b"a later version"].concat()).unwrap();
    let mut client = start_daemon(&sandbox, &installed, &[]);
    sandbox.write("go", "");
    assert_eq!(answer(&mut client, &id, "t"), "beforeafter");

    let copies = || {
        let files = fs::read_dir(sandbox.path("state")).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|path| path.extension().is_some_and(|extension| extension == "exe")).count()
    };
    assert_eq!(copies(), 2);
    output_of(&sandbox, &installed, &["daemon", "stop"]);
    eventually("nothing is left", || sandbox.processes().is_empty());
    start_daemon(&sandbox, &installed, &[]);
    assert_eq!(copies(), 1);
}
