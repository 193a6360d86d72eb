//! `hosts`: what an operator does with the hosts of a cluster, from any machine that reaches NATS.

use std::io::{self, Write};

use alwith_runtime::embedding::{print_table, sanitize, word};
use anyhow::Result;
use clap::{Args, Subcommand};

use crate::cluster;
use crate::cluster::operator::{Cluster, HostRow, State};

#[derive(Subcommand)]
pub enum Command {
    /// List the hosts, with their spaces and their room
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        cluster: cluster::Options,
    },
    /// Give a host no new spaces. It goes on serving those that it has
    Close(Host),
    /// Give a closed host new spaces again
    Open(Host),
    /// Stop waiting for a host that will not come back
    Forget(Host),
}

#[derive(Args)]
pub struct Host {
    /// Its name in `hosts list`
    host: String,
    #[command(flatten)]
    cluster: cluster::Options,
}

pub async fn run(command: Command) -> Result<()> {
    let (Host { host, cluster }, state, done) = match command {
        Command::List { json, cluster } => return list(&Cluster::connect(&cluster).await?.hosts().await?, json),
        Command::Close(host) => (host, State::Closed, "takes no new spaces"),
        Command::Open(host) => (host, State::Open, "takes new spaces"),
        Command::Forget(host) => (host, State::Forgotten, "is forgotten. Import or delete its spaces"),
    };
    Cluster::connect(&cluster).await?.set(&host, state).await?;
    Ok(writeln!(io::stdout(), "{} {done}.", sanitize::line(&host))?)
}

fn list(hosts: &[HostRow], as_json: bool) -> Result<()> {
    if as_json {
        return Ok(writeln!(io::stdout(), "{}", sanitize::json(&hosts))?);
    }
    let cells = hosts.iter().map(|host| {
        let mut state = word(&host.state);
        if !host.present {
            state += ", away";
        }
        if host.awaited {
            state += ", awaited";
        }
        let [spaces, running, room] =
            [host.spaces, host.running, host.room].map(|count| count.map_or("-".into(), |count| count.to_string()));
        vec![sanitize::line(&host.name), spaces, running, room, state]
    });
    Ok(print_table(&["HOST", "SPACES", "RUNNING", "ROOM", "STATE"], cells)?)
}
