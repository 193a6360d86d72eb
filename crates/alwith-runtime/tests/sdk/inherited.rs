//! What a spawned runtime takes from the environment of the program that spawns it.

use std::{env, fs};

use alwith_api::{Launch, RuntimeClient};
use testkit::{Sandbox, runtime_binary};

use crate::scene::*;

/// Names the runtime for the half of the test that runs in another process.
const RUNTIME: &str = "INHERITING_RUNTIME";

/// Runs itself again with the variables exported, since a test cannot safely change its own.
#[test]
fn a_spawned_runtime_leaves_an_exported_state_directory_alone() {
    if let Some(binary) = env::var_os(RUNTIME) {
        return run(async {
            let client = RuntimeClient::spawn(tokio::process::Command::new(binary)).await.unwrap();
            let session = session(&client, Launch::new("v1")).await;
            client.prompt("a", session, "say hello").await.unwrap();
            fs::write("prompted", "").unwrap();
        });
    }
    let sandbox = Sandbox::new();
    let mut again = sandbox.command(env::current_exe().unwrap());
    again.arg("a_spawned_runtime_leaves_an_exported_state_directory_alone").env(RUNTIME, runtime_binary());
    let output = again.output().unwrap();
    assert!(sandbox.path("prompted").exists(), "{output:?}");
    assert!(!sandbox.path("state").exists());
}

#[test]
fn a_spawned_runtime_uses_the_state_directory_that_its_command_names() {
    run(async {
        let sandbox = Sandbox::new();
        let _client = spawn(&sandbox).await;
        assert!(sandbox.path("state").exists());
    });
}
