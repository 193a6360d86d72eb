//! The `alwith-runtime` executable.

fn main() -> std::process::ExitCode {
    alwith_runtime::main()
}
