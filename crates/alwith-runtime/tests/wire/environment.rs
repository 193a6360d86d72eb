//! What an agent inherits never contradicts its launch.

use crate::scene::*;

#[test]
fn variables_that_name_the_runtimes_project_stay_in_that_project() {
    const NAMES: [&str; 6] =
        ["OLDPWD", "GIT_DIR", "GIT_INDEX_FILE", "INIT_CWD", "npm_package_json", "npm_config_local_prefix"];
    let sandbox = Sandbox::new();
    let launcher = sandbox.runtime().env("PWD", "/stale").env("GIT_AUTHOR_NAME", "Ada");
    let runtime = NAMES.iter().fold(launcher, |launcher, name| launcher.env(name, "/ours")).ws();
    let mut client = runtime.connect();
    let mut environment = |agent: &str, mut launch: Value| {
        launch["engine"] = "v1".into();
        Puppet::launch(&mut client, json!({"agentId": agent, "launch": launch})).process["env"].take()
    };

    let elsewhere = environment("a", json!({"cwd": "/usr/bin/.."}));
    assert_eq!(json!([elsewhere["PWD"], elsewhere["GIT_AUTHOR_NAME"]]), json!(["/usr", "Ada"]));
    let here = environment("b", json!({}));
    assert_eq!(here["PWD"], json!(sandbox.root().canonicalize().unwrap()));
    for name in NAMES {
        assert_eq!(json!([elsewhere[name], here[name]]), json!([null, "/ours"]), "{name}");
    }
    assert_eq!(environment("c", json!({"cwd": "/usr", "env": {"GIT_DIR": "/given"}}))["GIT_DIR"], "/given");
}
