//! `cargo xtask`: the project's tasks. Each does its own set-up.

mod agents;
mod ahead;
mod app;
mod bench;
#[cfg(target_os = "linux")]
mod cluster;
mod cross;
mod demo;
mod dist;
mod released;
mod test;
mod toolchain;
mod windows;
mod workspace;

use std::process::ExitCode;

const USAGE: &str = "\
usage: cargo xtask TASK

  demo [--engine NAME] [PROMPT]  run one turn through the TypeScript SDK
  app [--no-open] [FLAG...]      build, start and open WorkBuddy; flags go to the runtime
  cluster [--no-open] [FLAG...]  the same behind three NATS servers, two gateways and three hosts; flags go to the hosts
  test [STAGE...]                run every check, or only: rust, cross, sdk, e2e, server, upgrade, packages, tauri, windows, lint
  bench [PART...]                measure everything, or only the parts named in docs/performance.md
  dist [--deb]                   write release builds to target/release and npm tarballs to dist/;
                                 with --deb, also WorkBuddy as a Debian package
  deb WORKBUDDY RUNTIME          make that package in target/deb from two executables that are already built";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let done = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("demo", rest)) => demo::run(rest),
        Some(("app", rest)) => app::run(rest),
        #[cfg(target_os = "linux")]
        Some(("cluster", rest)) => cluster::run(rest),
        #[cfg(not(target_os = "linux"))]
        Some(("cluster", _)) => Err(anyhow::anyhow!("alwith-server runs on Linux only")),
        Some(("test", rest)) => test::run(rest),
        Some((ahead::TASK, stages)) => ahead::build(stages),
        Some(("bench", rest)) => bench::run(rest),
        Some(("dist", [])) => dist::run(),
        Some(("dist", [flag])) if flag == "--deb" => dist::run_with_deb(),
        Some(("deb", [application, runtime])) => dist::pack_deb(application, runtime),
        Some(("help" | "--help" | "-h", _)) => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    match done {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
