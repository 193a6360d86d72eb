//! What a sandbox sees of the machine, as arguments of `bwrap`.

use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::{BIN, HOME, Plan, STATE, init, program, tap};
use crate::store;

/// The system's programs and libraries. Where one is a link into `/usr`, it stays a link.
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// The parts of `/etc` that programs need, and that tell nothing of the machine or its keys.
const SETTINGS: [&str; 16] = [
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/terminfo",
];

const SHARED_MEMORY_BYTES: &str = "67108864";

/// The path that shows `real`, which has no links, to the spaces; if one does.
pub fn shown_around(real: &Path, mounts: &[PathBuf]) -> Option<PathBuf> {
    let mut shown = SYSTEM.iter().chain(&SETTINGS).map(PathBuf::from).chain(mounts.iter().cloned());
    shown.find(|path| path.canonicalize().is_ok_and(|path| real.starts_with(path)))
}

/// A sandbox with the system's programs, processes of its own, and no environment.
fn with_system(plan: &Plan) -> Command {
    let mut bwrap = Command::new(&plan.bubblewrap);
    bwrap.env_clear().current_dir("/");
    bwrap.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    bwrap.args(["--new-session", "--hostname", "space"]);
    for path in SYSTEM {
        match std::fs::read_link(path) {
            Ok(target) => bwrap.arg("--symlink").arg(target).arg(path),
            Err(_) => bwrap.args(["--ro-bind-try", path, path]),
        };
    }
    for path in SETTINGS.map(Path::new).into_iter().filter(|path| path.exists()) {
        bind(&mut bwrap, "--ro-bind", path, path);
    }
    bwrap
}

/// Left to itself, bubblewrap makes the folders on the way so that only its own user can enter them.
fn bind(bwrap: &mut Command, how: &str, source: &Path, place: impl AsRef<Path>) {
    let place = place.as_ref();
    bwrap.arg("--dir").arg(place.parent().unwrap_or(place)).arg(how).arg(source).arg(place);
}

/// Runs `init` in the sandbox of the space in `directory`. It starts with every capability there, and gives them up.
pub fn for_space(plan: &Plan, directory: &Path) -> Command {
    let mut bwrap = with_system(plan);
    if plan.inside.other_user.is_none() {
        bwrap.args(["--unshare-user", "--uid", "0", "--gid", "0"]);
    }
    bwrap.args(["--unshare-net", "--cap-add", "ALL", "--proc", "/proc", "--dev", "/dev"]);
    bwrap.args(["--perms", "1777", "--size", SHARED_MEMORY_BYTES, "--tmpfs", "/dev/shm"]);
    if plan.outbound.is_some() {
        bwrap.args(["--dev-bind", tap::DEVICE, tap::DEVICE]);
    }
    for (name, _) in program::own_etc() {
        bind(&mut bwrap, "--ro-bind", &plan.program.join("etc").join(name), Path::new("/etc").join(name));
    }
    bind(&mut bwrap, "--ro-bind", &plan.program.join("bin"), BIN);
    for (folder, place) in [(store::HOME, HOME), (store::STATE, STATE), (store::TMP, "/tmp")] {
        bind(&mut bwrap, "--bind", &directory.join(folder), place);
    }
    for mount in &plan.mounts {
        bind(&mut bwrap, "--ro-bind", mount, mount);
    }
    bwrap.args(["--remount-ro", "/dev", "--remount-ro", "/", "--"]);
    bwrap.arg(Path::new(BIN).join(program::SERVER)).arg(init::COMMAND);
    bwrap
}

/// Runs slirp4netns, which parses what a space sends, with the machine's network and none of its data. It listens on
/// `socket` in `directory`.
pub fn for_slirp(plan: &Plan, slirp: &Path, directory: &Path, socket: &str) -> Command {
    let mut bwrap = with_system(plan);
    bwrap.args(["--unshare-user", "--cap-drop", "ALL", "--die-with-parent"]);
    bwrap.args(["--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]);
    bind(&mut bwrap, "--bind", directory, "/run/network");
    bwrap.arg("--ro-bind").args([slirp, slirp]).args(["--remount-ro", "/", "--"]).arg(slirp);
    bwrap.args(["--target-type=bess", "--disable-host-loopback", "--enable-seccomp"]);
    bwrap.arg(format!("--mtu={}", tap::MTU)).arg(format!("/run/network/{socket}"));
    bwrap
}
