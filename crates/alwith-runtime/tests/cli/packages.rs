//! Agents that come as a package, installed by the real npm and uv from what the tests serve.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};
use testkit::{agent_binary, eventually};

use crate::registry::Item::File;
use crate::registry::{Site, entry, gzip, platform, script, tar, zip};
use crate::shell::{Running, finish};

/// Serves versions 1.0.0 and 2.0.0 of `@acme/agent` as an npm registry would.
fn publish_to_npm(site: &Site) {
    let manifests = ["1.0.0", "2.0.0"].map(|version| {
        let mut manifest = json!({"name": "@acme/agent", "version": version, "bin": {"aid": "aid", "agent": "main"}});
        let (text, main) = (manifest.to_string(), script(version));
        let items = [File("package/package.json", &text), File("package/main", &main), File("package/aid", "")];
        manifest["dist"] = json!({"tarball": site.serve(&format!("/{version}.tgz"), &gzip(&tar(&items)))});
        (version.to_owned(), manifest)
    });
    let document =
        json!({"name": "@acme/agent", "dist-tags": {"latest": "2.0.0"}, "versions": Value::from_iter(manifests)});
    site.serve("/@acme%2fagent", document.to_string().as_bytes());
    site.serve("/@acme%2Fagent", document.to_string().as_bytes());
}

fn with_npm(site: &Site, args: &[&str]) -> Command {
    let mut command = site.command(args);
    command.env("npm_config_registry", &site.url);
    command
}

#[test]
fn an_npm_package_is_pinned_and_a_failure_quotes_npm() {
    let site = Site::new();
    publish_to_npm(&site);
    site.list(&[entry("a", "1.0.0", json!({"npx": {"package": "@acme/agent@latest"}}))]);
    let lines = finish(with_npm(&site, &["engines", "install", "a", "--json"]), "").with(0, "").json_lines();
    assert_eq!(lines[1], json!({"type": "engineProgress", "id": "a", "step": "installing"}));
    assert_eq!(lines[2]["installed"]["checksum"], "package_manager");

    site.list(&[entry("a", "3.0.0", json!({"npx": {"package": "@acme/agent@3.0.0"}}))]);
    finish(with_npm(&site, &["engines", "update", "a"]), "").with(1, "No matching version");
    assert_eq!((site.version_of("a"), site.directories("a").len()), ("1.0.0".into(), 1));
}

#[test]
fn a_package_manager_does_not_outlive_its_install() {
    let site = Site::new();
    site.list(&[entry("a", "1.0.0", json!({"npx": {"package": "a@1.0.0"}}))]);
    let started = site.sandbox.path("started");
    let npm = site.sandbox.write("bin/npm", format!("#!/bin/sh\n/bin/sleep 600 &\n: >{}\nwait\n", started.display()));
    std::fs::set_permissions(npm, PermissionsExt::from_mode(0o755)).unwrap();
    let await_npm = || eventually("npm runs", || std::fs::remove_file(&started).is_ok());
    let await_end =
        || eventually("all is gone", || site.sandbox.processes().is_empty() && site.directories("a").is_empty());

    let mut command = site.command(&["engines", "install", "a"]);
    command.env("PATH", site.sandbox.path("bin"));
    let running = Running::piped(command);
    await_npm();
    drop(running);
    await_end();

    // What a killed runtime has left goes with the next change.
    let (runtime, mut client) = site.runtime().env("PATH", site.sandbox.path("bin")).stdio();
    client.send("engineInstall", json!({"id": "a"}));
    await_npm();
    runtime.kill();
    site.cli(&["engines", "remove", "a"]).with(7, "not installed");
    await_end();
}

#[test]
fn a_missing_package_manager_is_named_and_another_distribution_is_used() {
    let site = Site::new();
    let bare = json!({platform(): {"archive": site.serve("/agent", script("1").as_bytes()), "cmd": "agent"}});
    let package = json!({"package": "a@1.0.0"});
    site.list(&[
        entry("node", "1", json!({"npx": package})),
        entry("python", "1", json!({"uvx": package})),
        entry("either", "1", json!({"npx": package, "binary": bare})),
    ]);
    assert_eq!(site.cli(&["engines", "list", "--json"]).json()["agents"][0]["distribution"], "npx");
    let mut command = site.command(&["engines", "install", "node", "python", "either"]);
    command.env("PATH", site.sandbox.path("nothing"));
    finish(command, "").with(1, "npm is not on PATH").with(1, "uv is not on PATH");
    assert_eq!(site.version_of("either"), "1");
}

#[test]
#[ignore = "it needs uv and python3; cargo xtask test runs it"]
fn a_python_package_is_installed_with_uv() {
    let site = Site::new();
    for version in ["1.0", "2.0"] {
        let agent = agent_binary().display().to_string();
        let module = format!(
            "import os, sys\ndef main():\n    os.execve({agent:?}, sys.argv, dict(os.environ, VERSION={version:?}))\n"
        );
        let metadata = format!("Metadata-Version: 2.1\nName: py-agent\nVersion: {version}\n");
        let info = |name| format!("py_agent-{version}.dist-info/{name}");
        let wheel = zip(&[
            File("py_agent.py", &module),
            File(&info("METADATA"), &metadata),
            File(&info("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
            File(&info("entry_points.txt"), "[console_scripts]\naid = py_agent:aid\npy-agent = py_agent:main\n"),
            File(&info("RECORD"), ""),
        ]);
        site.sandbox.write(&format!("wheels/py_agent-{version}-py3-none-any.whl"), wheel);
    }
    for (action, package, version) in [("install", "py-agent==1.0", "1.0"), ("update", "py-agent@2.0", "2.0")] {
        site.list(&[entry("a", version, json!({"uvx": {"package": package}}))]);
        let mut command = site.command(&["engines", action, "a"]);
        command.env("UV_OFFLINE", "1").env("UV_FIND_LINKS", site.sandbox.path("wheels"));
        finish(command, "").with(0, "");
        assert_eq!((site.version_of("a"), site.directories("a").len()), (version.into(), 1));
    }
    assert!(!site.sandbox.path(".local/bin").exists());
}
