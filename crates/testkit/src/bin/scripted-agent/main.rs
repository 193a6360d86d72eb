//! An ACP agent that does what its flags and its prompts say. The `testkit` crate documents both.

mod agent;
#[cfg_attr(windows, path = "children_on_windows.rs")]
mod children;
#[cfg(unix)]
mod puppet;
mod script;

use std::io::{self, BufRead};
use std::path::PathBuf;
use std::{env, process, thread};

#[derive(Default)]
struct Flags {
    acp: u64,
    store: Option<PathBuf>,
    record: Option<PathBuf>,
    #[cfg(unix)]
    puppet: Option<String>,
    auth: bool,
    last_block: bool,
    deaf: bool,
    stubborn: bool,
    saves: Option<PathBuf>,
}

fn main() {
    let mut flags = Flags { acp: 1, ..Flags::default() };
    let mut args = env::args().skip(1);
    while let Some(flag) = args.next() {
        let mut value = || args.next().unwrap_or_else(|| panic!("{flag} needs a value"));
        match flag.as_str() {
            "--acp" => flags.acp = value().parse().unwrap(),
            "--store" => flags.store = Some(value().into()),
            "--record" => flags.record = Some(value().into()),
            "--record-in" => flags.record = Some(PathBuf::from(value()).join(process::id().to_string())),
            "--last-block" => flags.last_block = true,
            #[cfg(unix)]
            "--puppet" => flags.puppet = Some(value()),
            "--auth" => flags.auth = true,
            "--deaf" => flags.deaf = true,
            "--stubborn" => flags.stubborn = true,
            "--saves" => flags.saves = Some(value().into()),
            "--noisy" => (0..value().parse::<usize>().unwrap() / 1000).for_each(|_| eprintln!("{}", "e".repeat(999))),
            #[cfg(windows)]
            "--child" => children::play(&value()),
            "--exit" => {
                eprintln!("giving up");
                process::exit(value().parse().unwrap());
            }
            // Other words are there for a test to find among the arguments.
            _ => assert!(!flag.starts_with("--"), "unknown flag {flag}"),
        }
    }
    #[cfg(unix)]
    if flags.stubborn {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
    }
    let flags: &'static Flags = Box::leak(Box::new(flags));

    #[cfg(unix)]
    if let Some(address) = &flags.puppet {
        return puppet::obey(address, flags);
    }
    if !flags.deaf {
        let agent: &agent::Agent = Box::leak(Box::new(agent::Agent::new(flags)));
        io::stdin().lock().lines().map_while(Result::ok).for_each(|line| agent.receive(&line));
    }
    if let Some(path) = &flags.saves {
        thread::sleep(std::time::Duration::from_secs(1));
        std::fs::write(path, "saved").unwrap();
    }
    if flags.deaf || flags.stubborn {
        idle_forever();
    }
}

fn idle_forever() -> ! {
    loop {
        thread::park();
    }
}
