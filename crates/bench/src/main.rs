//! The benchmark. `cargo xtask bench` builds and runs it, and docs/performance.md describes each part.

mod agent;
mod chart;
mod echo;
mod files;
mod ours;
mod parts;
mod peers;
mod process;
mod report;
mod server;
mod socket;
mod tally;

use anyhow::{Context, Result, ensure};

use report::Report;

fn main() -> Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == "agent") {
        return agent::run(agent::Load::parse(&arguments[1..])?);
    }
    if arguments.first().is_some_and(|first| first == "echo") {
        let start_ms = arguments.get(1).map_or(Ok(0), |text| text.parse())?;
        return echo::run(std::time::Duration::from_millis(start_ms));
    }
    let chart = match arguments.iter().position(|argument| argument == "--chart") {
        Some(at) => Some(arguments.drain(at..arguments.len().min(at + 2)).nth(1).context("--chart needs a file")?),
        None => None,
    };
    let names = parts::ALL.map(|(name, _)| name);
    for name in &arguments {
        ensure!(names.contains(&name.as_str()), "there is no part {name:?}; the parts are {}", names.join(", "));
    }
    let mut report = Report::default();
    for (name, part) in parts::ALL {
        if arguments.is_empty() || arguments.iter().any(|wanted| wanted == name) {
            eprintln!("measuring {name}");
            part(&mut report).with_context(|| format!("the part {name} failed"))?;
        }
    }
    print!("{report}");
    if let Some(file) = chart {
        std::fs::write(file, chart::draw(&report))?;
    }
    Ok(())
}
