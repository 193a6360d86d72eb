//! Takes from a sandbox's first process all that its descendants must not have.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use rustix::mount::MountFlags;
use rustix::process::{DumpableBehavior, Gid, Resource, Rlimit, Uid, set_dumpable_behavior};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::{Inside, USER};

/// System calls that reach past namespaces, or that agents do without and attacks on the kernel like.
const REFUSED_CALLS: [libc::c_long; 8] = [
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_syslog,
    libc::SYS_bpf,
    libc::SYS_io_uring_setup,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
];

/// Must be called while the process has one thread.
pub fn enter(inside: &Inside) -> Result<()> {
    if let Some(user) = inside.other_user {
        leave_root(user).context("cannot become the user nobody")?;
    }
    enter_user_namespace().context("cannot make a user namespace")?;
    // Set inside that namespace, it counts this space's processes alone (since Linux 5.14).
    let most = inside.max_processes.min(rustix::process::getrlimit(Resource::Nproc).maximum.unwrap_or(u64::MAX));
    rustix::process::setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })?;
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    refuse_calls().context("cannot filter system calls")
}

fn leave_root(user: u32) -> Result<()> {
    // For root, bubblewrap covers parts of /proc, and the kernel then lets no nested sandbox mount its own. Codex has one.
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    rustix::mount::mount("proc", "/proc", "proc", flags, None)?;
    let (uid, gid) = (Uid::from_raw(user), Gid::from_raw(user));
    thread::set_thread_groups(&[])?;
    thread::set_thread_res_gid(gid, gid, gid)?;
    thread::set_thread_res_uid(uid, uid, uid)?;
    // Or /proc/self would stay root's.
    Ok(set_dumpable_behavior(DumpableBehavior::Dumpable)?)
}

/// The new namespace owns none of the others, so no capability in it can change the sandbox's mounts or its network.
fn enter_user_namespace() -> Result<()> {
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    // SAFETY: this does not unshare the table of descriptors.
    unsafe { thread::unshare_unsafe(UnshareFlags::NEWUSER) }?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/gid_map", format!("{USER} {gid} 1"))?;
    Ok(fs::write("/proc/self/uid_map", format!("{USER} {uid} 1"))?)
}

fn refuse_calls() -> Result<()> {
    let mut rules = BTreeMap::from(REFUSED_CALLS.map(|call| (call, Vec::new())));
    // A virtual machine's sockets to its hypervisor belong to no network namespace.
    let is_vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?]);
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
