//! This test sets a variable, so it has a process to itself.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn the_login_shell_is_asked_in_a_session_without_our_terminal() {
    let shell = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("login-shell");
    let script = r#"#!/bin/sh
        read pid name state parent group session rest < /proc/$$/stat
        [ "$session" = "$pid" ] && PATH=/of/the/user || PATH=/shares/our/session
        eval "$4""#;
    fs::write(&shell, script).unwrap();
    fs::set_permissions(&shell, fs::Permissions::from_mode(0o755)).unwrap();
    // SAFETY: no other thread reads the environment.
    unsafe { std::env::set_var("SHELL", shell) };
    assert_eq!(alwith_api::process::login_shell_path().unwrap(), "/of/the/user");
}
