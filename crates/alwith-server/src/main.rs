//! The executable. All of it is in the library, which exists only on Linux.

use std::process::ExitCode;

#[cfg(target_os = "linux")]
fn main() -> ExitCode {
    alwith_server::main()
}

#[cfg(not(target_os = "linux"))]
fn main() -> ExitCode {
    eprintln!("alwith-server runs only on Linux, whose namespaces are its sandbox; alwith-runtime runs here");
    ExitCode::FAILURE
}
