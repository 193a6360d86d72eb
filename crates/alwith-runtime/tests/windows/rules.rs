//! A rule reads a path as Windows does.

use crate::steps::*;

#[test]
fn a_rule_for_the_folder_allows_only_what_windows_takes_for_a_file_in_it() {
    let (sandbox, _runtime, mut client) = scene(&[]);
    let cwd = sandbox.write(r"work\a.txt", "").parent().unwrap().display().to_string();
    let rules = json!([{"paths": "cwd", "then": "allow"}, {"then": "deny"}]);
    let params = json!({"launch": {"engine": "v1", "cwd": cwd}, "rules": rules, "checkpoints": false});
    let id = client.open_with(params);
    for (path, answer) in [
        (format!(r"{cwd}\a.txt"), "allow"),
        (format!("{}/new/b.txt", cwd.to_uppercase()), "allow"),
        (format!(r"{cwd}\..\b.txt"), "reject"),
        (format!(r"{cwd}\NUL"), "reject"),
    ] {
        assert_eq!(answer_to(&mut client, &id, &format!("ask {path}")), answer, "{path}");
    }
}
