//! Tells the runtime its target triple, by which a module's manifest names its executables.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=ALWITH_TARGET={}", std::env::var("TARGET").expect("cargo sets TARGET"));
}
