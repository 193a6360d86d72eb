//! The sandbox's flags, and the plan that they make.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alwith_runtime::embedding::{Engines, engines, limits};
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use ipnet::Ipv4Net;

use super::program::Program;
use super::{BIN, HOME, Inside, Outbound, Plan, STATE, bubblewrap, cgroup, other_user};
use crate::store::Store;

#[derive(Debug, Args)]
#[group(id = "sandbox-options")]
#[command(next_help_heading = "Sandboxes")]
pub struct Options {
    /// The engine table, as for the runtime. Every space can read it [default: demo, and the agents on a space's PATH]
    #[arg(long, value_name = "FILE")]
    engines: Option<PathBuf>,
    /// Show this path to every space, read-only. Its `bin`, if it has one, is put on PATH
    #[arg(long, value_name = "PATH")]
    mount: Vec<PathBuf>,
    /// What a space can reach
    #[arg(long, value_name = "KIND", default_value = "outbound")]
    network: Network,
    /// Let spaces reach these IPv4 addresses, although they are private or this machine's
    #[arg(long, value_name = "CIDR", value_parser = network)]
    allow_net: Vec<Ipv4Net>,
    /// Stop a space that has had no connection, no agent and nothing to deliver for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = limits::duration)]
    stop_after: Duration,
    /// Processes and threads of one space
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u64).range(32..))]
    max_processes: u64,
    /// Memory of one space [default: no limit]
    #[arg(long, value_name = "SIZE", value_parser = limits::size, requires = "cgroup")]
    max_memory: Option<usize>,
    /// A control group with the memory controller, in which the server may make one for each space
    #[arg(long, value_name = "DIR", requires = "max_memory")]
    cgroup: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Network {
    /// Nothing
    None,
    /// The internet, but no private address and not this machine
    Outbound,
}

fn network(text: &str) -> Result<Ipv4Net, String> {
    let network = text.parse().or_else(|_| text.parse::<Ipv4Addr>().map(Ipv4Net::from));
    let network = network.map_err(|_| "expected IPv4 addresses such as 10.1.2.0/24")?;
    if network.addr().is_loopback() {
        return Err(
            "a space has a loopback of its own; let the service listen on another address, and allow that".into()
        );
    }
    Ok(network)
}

impl Options {
    /// The plan that all spaces share. It names none yet.
    pub fn plan(&self, store: &Store, program: &Program) -> Result<Plan> {
        let mounts = self.mount.iter().map(|path| check_mount(path)).collect::<Result<Vec<_>>>()?;
        if let Some(shown) = bubblewrap::shown_around(&store.root, &mounts) {
            let (root, shown) = (store.root.display(), shown.display());
            anyhow::bail!("every space could read the server's directory {root} through {shown}; choose another --dir");
        }
        let inside = Inside {
            flags: vec![
                "--listen=fd://0".into(),
                format!("--journal={STATE}"),
                format!("--exit-when-idle={}ms", self.stop_after.as_millis()),
            ],
            environment: self.environment(&mounts)?,
            other_user: other_user(),
            has_network: self.network == Network::Outbound,
            max_processes: self.max_processes,
        };
        let memory = self.cgroup.as_deref().zip(self.max_memory);
        Ok(Plan {
            root: store.root.clone(),
            space: String::new(),
            program: program.directory.clone(),
            bubblewrap: which::which("bwrap").ok().context("bwrap is not on PATH; install the package bubblewrap")?,
            outbound: self.outbound()?,
            memory: memory.map(|(parent, bytes)| cgroup::Limit::new(parent, bytes)).transpose()?,
            mounts,
            inside,
        })
    }

    fn outbound(&self) -> Result<Option<Outbound>> {
        if self.network == Network::None {
            ensure!(self.allow_net.is_empty(), "--allow-net has no effect with --network none");
            return Ok(None);
        }
        let slirp = which::which("slirp4netns").ok();
        let slirp = slirp.context("slirp4netns is not on PATH; install that package, or use --network none")?;
        if std::fs::read_to_string("/proc/sys/net/ipv4/ip_nonlocal_bind").is_ok_and(|value| value.trim() != "0") {
            tracing::warn!(
                "with net.ipv4.ip_nonlocal_bind every address counts as this machine's: spaces reach only --allow-net"
            );
        }
        Ok(Some(Outbound { slirp: slirp.canonicalize()?, allowed: self.allow_net.clone() }))
    }

    fn environment(&self, mounts: &[PathBuf]) -> Result<BTreeMap<String, String>> {
        let mounted = mounts.iter().map(|mount| mount.join("bin")).filter(|bin| bin.is_dir());
        let usual = [&format!("{HOME}/.local/bin"), "/usr/local/bin", "/usr/bin", "/bin", BIN].map(PathBuf::from);
        let path = std::env::join_paths(mounted.chain(usual))?.to_string_lossy().into_owned();
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        let plain = [("HOME", HOME), ("USER", "user"), ("SHELL", shell), ("LANG", "C.UTF-8"), ("PATH", &path)];
        let mut environment = BTreeMap::from(plain.map(|(name, value)| (name.to_owned(), value.to_owned())));
        if Engines::is_fixed(self.engines.as_deref()) {
            environment.insert(engines::VARIABLE.into(), self.engine_table(mounts)?);
        }
        Ok(environment)
    }

    /// A relative command starts from where the server was started, which a space does not know.
    fn engine_table(&self, mounts: &[PathBuf]) -> Result<String> {
        let mut table = Engines::load(self.engines.as_deref(), Path::new(""))?.0;
        for (name, engine) in table.iter_mut().filter(|(_, engine)| engine.command.contains('/')) {
            let command = std::path::absolute(&engine.command)?;
            engine.command = command.to_string_lossy().into_owned();
            if command.canonicalize().is_ok_and(|real| bubblewrap::shown_around(&real, mounts).is_none()) {
                tracing::warn!(
                    engine = name,
                    command = engine.command,
                    "spaces cannot see a command; --mount its folder"
                );
            }
        }
        Ok(serde_json::to_string(&table)?)
    }
}

fn check_mount(path: &Path) -> Result<PathBuf> {
    let cannot = || format!("cannot mount {}", path.display());
    let real = path.canonicalize().with_context(cannot)?;
    // As it was typed, since that is how the engine table names it.
    let named = std::path::absolute(path)?;
    let named = if named.components().any(|part| part == std::path::Component::ParentDir) { real } else { named };
    for own in [HOME, STATE, BIN, "/proc", "/dev"].map(Path::new) {
        ensure!(
            !own.starts_with(&named) && !named.starts_with(own),
            "{}: a space has its own {}",
            cannot(),
            own.display()
        );
    }
    ensure!(named != Path::new("/tmp"), "{}: a space has its own", cannot());
    Ok(named)
}
