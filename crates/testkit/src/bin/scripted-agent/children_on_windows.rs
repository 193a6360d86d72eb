//! The children of the step `spawn` on Windows, which are this program again.

#![allow(clippy::zombie_processes)] // They are left behind on purpose.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{self, Command, Stdio};

/// Starts an orphan that listens and a child that holds the agent's stdout, and gives their pids.
pub fn spawn() -> String {
    let mut parent = child("abandon").env_clear().stdout(Stdio::piped()).spawn().unwrap();
    let orphan = BufReader::new(parent.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    parent.wait().unwrap();
    format!("{orphan} {}", child("idle").spawn().unwrap().id())
}

fn child(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--child", role]).stdin(Stdio::null());
    command
}

/// What `--child` does.
pub fn play(role: &str) -> ! {
    match role {
        "abandon" => {
            child("listen").spawn().unwrap();
            process::exit(0)
        }
        "listen" => {
            let _listener = TcpListener::bind("127.0.0.1:0").unwrap();
            println!("{}", process::id());
            crate::idle_forever()
        }
        _ => crate::idle_forever(),
    }
}
