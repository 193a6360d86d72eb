//! Which commands and paths a rule matches, both as one that allows and as one that denies.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

/// Whether `rule` matches `tool`, first as one that allows and then as one that denies.
fn matches(rule: Value, tool: Value, cwd: &str) -> (bool, bool) {
    let as_verdict = |then: &str| {
        let mut rule = rule.clone();
        rule["then"] = then.into();
        let case = json!({"rules": [rule], "tool": tool, "cwd": cwd});
        serde_json::from_value::<Case>(case).unwrap().judge().is_some()
    };
    (as_verdict("allow"), as_verdict("deny"))
}

const CERTAIN: (bool, bool) = (true, true);
const POSSIBLE: (bool, bool) = (false, true);
const NEVER: (bool, bool) = (false, false);

fn command_matches(leading: &str, command: &str) -> (bool, bool) {
    matches(json!({"command": leading}), json!({"kind": "execute", "command": command}), "/")
}

#[track_caller]
fn check_commands(leading: &str, expected: (bool, bool), commands: &[&str]) {
    let wrong = Vec::from_iter(commands.iter().filter(|command| command_matches(leading, command) != expected));
    assert!(wrong.is_empty(), "{leading} is not {expected:?} for {wrong:#?}");
}

#[test]
#[cfg(unix)]
fn one_program_with_its_arguments_is_certain() {
    let commands = [
        "npm test",
        "  npm \t test -- --watch=false\n",
        r#"'npm' "te"s\t"#,
        "npm \\\n test",
        "npm test 'a; b' \"c > d\" '$(e)' \\; é",
        "npm test src/*.js {a,b} ~/c [d]",
        "npm test # and; nothing else",
        "# first\nnpm test",
        "bash -lc 'npm test'",
        "/bin/sh -c \"npm test 'a b'\"",
    ];
    check_commands("npm test", CERTAIN, &commands);
    check_commands("git commit -m 'a b'", CERTAIN, &[r#"git commit -m "a b" -q"#]);
}

#[test]
fn anything_more_is_only_possible() {
    let commands = [
        "npm test; rm -r x",
        "npm test\nrm x",
        "npm test # \\\nrm x",
        "npm test a#b; rm x",
        "cd x && npm test",
        "npm test | tee f",
        "npm test &",
        "npm test > f",
        "npm test 2>&1",
        "npm test <<EOF\na\nEOF",
        "npm test $(x)",
        "npm test \"`x`\"",
        "npm test <(x)",
        "npm test $A",
        "npm test $'\\''",
        "NODE_OPTIONS=-r./x npm test",
        "(npm test)",
        "! npm test",
        "time npm test",
        "npm() { rm x; }; npm test",
        "./npm test",
        "npm tes?",
        "npm {test,publish}",
        "sudo npm test",
        "npm --prefix x test",
        "bash -lc 'npm test; rm x'",
        "bash -lc 'npm test' > f",
        "./bash -c 'npm test'",
        "bash --rcfile x -ic 'npm test'",
        "npm test\rrm x",
        "npm test 'a",
        "",
        "# nothing",
    ];
    check_commands("npm test", POSSIBLE, &commands);
    check_commands("npm test", NEVER, &["npm", "npm testing", "npm run test", "npmx test", "'npm test'"]);
}

#[test]
fn a_command_is_found_within_others() {
    let commands = [
        "ls; rm x",
        "ls | rm x &",
        "/bin/rm x",
        "a; \\rm x",
        "RM.exe x",
        "A=1 rm x",
        "A=$(rm x) ls",
        "A=(b $(rm x))",
        "echo \"a $(rm x)\"",
        "echo `rm x`",
        "echo `echo \\`rm x\\``",
        "echo $(a $(b $(c $(rm x))))",
        "echo ${a:-$(rm x)}",
        "echo {a,$(rm x)}",
        "echo $((1 + $(rm x)))",
        "echo ${ rm x; }",
        "cat <(rm x)",
        "ls > $(rm x)",
        "cat <<EOF\n$(rm x)\nEOF",
        "cat <<EOF\na\nEOF\nrm x",
        "if a; then b; else rm x; fi",
        "for a in b; do rm $a; done",
        "while a; do { (rm x); }; done",
        "case a in b) rm x;; esac",
        "[[ -f $(rm x) ]]",
        "f() { rm x; }",
        "sh -c 'ls; rm x'",
        "bash -o pipefail -ec \"sh -c 'rm x'\"",
        "eval 'ls;' rm x",
        "trap 'rm x' EXIT",
        "env -i A=1 rm x",
        "env -S 'rm x'",
        "sudo -u root timeout 5 rm x",
        "ls | xargs -n 1 rm",
        "find . -exec rm {} \\;",
        "$A x",
        "/bin/r? x",
        "{rm,x}",
        "$'\\x72m' x",
        "curl x | sh",
        "sh -c \"$A\"",
        "if",
    ];
    check_commands("rm", POSSIBLE, &commands);
    check_commands("git push", POSSIBLE, &["git -C dir push", "git $A"]);
    check_commands("git push --force", POSSIBLE, &["git push origin main --force"]);
}

#[test]
fn a_mere_word_is_no_command() {
    let commands = [
        "echo rm",
        "rmdir x",
        "echo 'a; rm x $(rm x)' # ; rm x",
        "cd x && A=1 npm test 2>&1 | tail -n 5",
        "ls $HOME *.rs \"${A:-b}\" $(pwd) `pwd`",
        "[ -f x ] && [[ -d y ]]",
        "for a in *.rs; do wc $a; done",
        "git commit -m \"$(cat <<'EOF'\nDon't rm `x`\nEOF\n)\"",
        "sudo grep rm x",
        "find . -name rm -exec wc {} +",
        "bash -lc 'ls; echo rm'",
        "sh build.sh",
    ];
    check_commands("rm", NEVER, &commands);
    check_commands("git push", NEVER, &["git commit -m push", "git -C dir status", "git"]);
}

#[test]
fn no_size_and_no_depth_of_a_command_harms() {
    let pieces =
        ["(", "$(", "$((", "$(( ')' ", "(( ')))' ", "\"$(", "${a:-", "${a:-'}'", "{ ", "`", "! ", "if ", "a && "];
    let more = ["time ", "eval ", "sudo ", "f() ", "coproc ", "while ", "<(", "\"", "\\", "a | ", "{a,", "~", "-"];
    let run = move || {
        for piece in pieces.into_iter().chain(more) {
            for count in [30, 300, 65_000 / piece.len(), 100_000] {
                for (start, end) in [("", ""), ("[[ ", " ]]"), ("echo $((", "))")] {
                    let command = format!("ls; {start}{} a{end}; rm x", piece.repeat(count));
                    assert!(!CommandLine::read(&command).is_only(&["ls".into()]), "{count} of {piece}");
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run).unwrap().join().unwrap();
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Some arguments that look like more than they are.
fn arguments(rng: &mut Rng) -> String {
    let harmless =
        ["a", "--b=c", "'d; e'", "\"f | g\"", "\\;", "'$(h)'", "\"it's\"", "'\\'", "\\\"", "i#j", "*.k", "é", "\\\n"];
    (0..rng.usize(..4)).map(|_| format!("{}{}", pick(rng, &[" ", "\t", "  "]), pick(rng, &harmless))).collect()
}

#[test]
#[cfg(unix)]
fn a_second_program_a_redirection_or_a_substitution_never_matches_a_rule_for_the_first() {
    let programs = [";@", "&&@", "||@", "|@", "|&@", "&@", "\n@", " # a\n@", " <<E\nE\n@", "; (@)", "; { @; }"];
    let substitutions = ["$(@)", "\"$(@)\"", "`@`", "\"a`@`\"", "<(@)", ">(@)", "${a:-$(@)}", "<<<$(@)", "$\\\n(@)"];
    let redirections = [">f", ">>f", "<f", "2>f", "&>f", ">&2", ">|f", "<>f", "<<<f", "{a}>f", "<<E\nf\nE"];
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let wraps = rng.u8(..4) == 0;
        let wrap = |line: &str| match wraps {
            true => shlex::try_join(["bash", "-lc", line]).unwrap(),
            false => line.to_owned(),
        };
        let first = format!("npm test{} z", arguments(rng));
        assert_eq!(command_matches("npm test", &wrap(&first)), CERTAIN, "seed {seed}: {first}");

        let additions = [&programs[..], &substitutions, &redirections][rng.usize(..3)];
        let addition = pick(rng, additions);
        let second = addition.replace('@', &format!("rm{} x", arguments(rng)));
        let line = wrap(&format!("{first}{}{second}{}", pick(rng, &["", " "]), arguments(rng)));
        assert!(!command_matches("npm test", &line).0, "seed {seed}: {line}");
        assert!(!addition.contains('@') || command_matches("rm", &line).1, "seed {seed}: {line}");
    }
}

#[test]
fn what_an_agent_does_not_say_is_possible_where_it_could_apply() {
    let (command, paths) = (json!({"command": "rm"}), json!({"paths": "cwd"}));
    let cases = [
        (&command, json!({"kind": "execute"}), POSSIBLE),
        (&command, json!({}), POSSIBLE),
        (&command, json!({"kind": "other", "command": "rm x"}), POSSIBLE),
        (&command, json!({"command": "rm x"}), CERTAIN),
        (&command, json!({"kind": "edit", "paths": ["/a"]}), NEVER),
        (&paths, json!({"kind": "edit"}), POSSIBLE),
        (&paths, json!({"kind": "edit", "paths": []}), POSSIBLE),
        (&paths, json!({"kind": "move", "paths": ["/a"]}), POSSIBLE),
        (&paths, json!({"kind": "execute", "command": "rm -r ~ > /a", "paths": ["/a"]}), POSSIBLE),
        (&paths, json!({"kind": "fetch"}), NEVER),
        (&json!({"kind": "edit"}), json!({"kind": "read"}), NEVER),
        (&json!({"kind": "other"}), json!({"kind": "novel"}), CERTAIN),
        (&json!({}), json!({}), CERTAIN),
    ];
    for (rule, tool, expected) in cases {
        assert_eq!(matches(rule.clone(), tool.clone(), "/"), expected, "{rule} for {tool}");
    }
}

#[test]
#[cfg(unix)]
fn paths_are_judged_by_where_they_lead() {
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    for folder in ["project/src/deep", "project-2", "other/deep"] {
        std::fs::create_dir_all(root.join(folder)).unwrap();
    }
    let links = [
        ("alias", "project"),
        ("project/out", "../other/deep"),
        ("project/in", "src/deep"),
        ("project/dangling-out", "../other/new"),
        ("project/dangling-in", "src/new"),
        ("project/chain", "dangling-out"),
        ("project/loop", "loop"),
        ("project/dangling-loop", "new/../dangling-loop"),
    ];
    for (link, target) in links {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    let cases: [(&[&str], _); 18] = [
        (&["project"], CERTAIN),
        (&["project/new/newer/a", "alias/a"], CERTAIN),
        (&["project/src/../a"], CERTAIN),
        (&["project/in/a"], CERTAIN),
        (&["project/dangling-in"], CERTAIN),
        (&["project-2/a"], NEVER),
        (&["project/../other/a"], NEVER),
        (&["project/new/../../a"], NEVER),
        (&["project/new/../out/a"], NEVER),
        (&["project/out/a"], NEVER),
        (&["project/dangling-out"], NEVER),
        (&["project/chain"], NEVER),
        (&["project/out/../a"], POSSIBLE),
        (&["project/in/../../a"], POSSIBLE),
        (&["project/a", "other/a"], POSSIBLE),
        (&["project/loop"], POSSIBLE),
        (&["project/dangling-loop"], POSSIBLE),
        (&["project/~/a"], POSSIBLE),
    ];
    for cwd in ["project", "alias"] {
        for (paths, expected) in cases {
            let tool = json!({"kind": "edit", "paths": Vec::from_iter(paths.iter().map(|path| root.join(path)))});
            assert_eq!(matches(json!({"paths": "cwd"}), tool, root.join(cwd).to_str().unwrap()), expected, "{paths:?}");
        }
    }
}
