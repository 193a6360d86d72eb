//! The agent's end of a `testkit::Puppet`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::fd::FromRawFd;
use std::{env, process, thread};

use serde_json::json;

use crate::Flags;

/// Passes stdin to the test at `address`, and follows its orders until it hangs up.
pub fn obey(address: &str, flags: &'static Flags) {
    let mut test = TcpStream::connect(address).unwrap();
    test.set_nodelay(true).unwrap();
    let (args, variables): (Vec<_>, BTreeMap<_, _>) = (env::args().skip(1).collect(), env::vars().collect());
    let about = json!({"pid": process::id(), "args": args, "env": variables, "cwd": env::current_dir().unwrap()});
    test.write_all(format!("{about}\n").as_bytes()).unwrap();

    let mut orders = BufReader::new(test.try_clone().unwrap());
    if !flags.deaf {
        thread::spawn(move || {
            // Not `io::copy`, whose splice would keep the pipe locked while the socket is full.
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
                let _ = test.write_all(&buffer[..length]);
            }
            if !flags.stubborn {
                process::exit(0);
            }
        });
    }

    // SAFETY: nothing else in this process writes to stdout. `io::stdout` would hold back half a line.
    let mut stdout = Some(unsafe { File::from_raw_fd(1) });
    while let Some(Ok(order)) = orders.by_ref().lines().next() {
        let (verb, number) = order.split_once(' ').unwrap();
        let number: usize = number.parse().unwrap();
        let mut payload = || {
            let mut bytes = vec![0; number];
            orders.read_exact(&mut bytes).unwrap();
            bytes
        };
        match verb {
            "stdout" => stdout.as_mut().unwrap().write_all(&payload()).unwrap(),
            "stderr" => io::stderr().write_all(&payload()).unwrap(),
            // SAFETY: a deaf puppet never uses its stdin.
            "close-stdin" => drop(unsafe { File::from_raw_fd(0) }),
            "close-stdout" => stdout = None,
            "exit" => process::exit(number as i32),
            _ => panic!("unknown order {order}"),
        }
    }
}
