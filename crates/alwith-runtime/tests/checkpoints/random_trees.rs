//! Random trees and changes in a repository that is set up to meddle. `SEED` repeats one run, and `SEEDS` makes more.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use fastrand::Rng;

use crate::project::*;

const NAMES: [&[u8]; 14] = [
    b"a",
    b"a.txt",
    b"src",
    b"-",
    b"-rf",
    b"with space ",
    b"line\nbreak",
    b"\"quoted\\",
    b"*?[x]",
    b"not\xffutf8",
    "中文 文件.txt".as_bytes(),
    b".hidden",
    b"git~1",
    b".gitmodules",
];

fn content(random: &mut Rng) -> Vec<u8> {
    match random.u8(..5) {
        0 => Vec::new(),
        1 => noise(random.usize(1..3000), random.u64(..)),
        2 => format!("one\r\n$Id$\r\n{}\r\n", random.u8(..3)).into(),
        3 => format!("mixed\r\nends\n{}", random.u8(..3)).into(),
        _ => format!("done\n{}\n", random.u8(..3)).into(),
    }
}

fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// Changes a path that is there, or a new one. Whatever is in its way becomes a folder.
fn change(random: &mut Rng, folder: &Path) {
    let is_ours = |path: &PathBuf| NAMES.contains(&path.iter().next().unwrap().as_bytes());
    let existing = random.choice(Vec::from_iter(tree_of(folder).into_keys().filter(is_ours)));
    let mut path = folder.join(existing.filter(|_| random.u8(..4) > 0).unwrap_or_default());
    while path == folder || random.u8(..5) < 2 {
        if !path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&path);
            fs::create_dir(&path).unwrap();
        }
        path.push(OsStr::from_bytes(random.choice(NAMES).unwrap()));
    }
    let kind = path.symlink_metadata().map(|it| it.file_type()).ok();
    match random.u8(..10) {
        0..=1 if kind.is_some_and(|it| it.is_file()) => chmod(&path, random.choice([0o600, 0o664, 0o755]).unwrap()),
        0..=1 if kind.is_some_and(|it| it.is_dir()) => chmod(&path, random.choice([0o700, 0o775]).unwrap()),
        2..=4 if kind.is_some_and(|it| it.is_file()) => fs::write(&path, content(random)).unwrap(),
        choice => {
            remove(&path);
            match choice {
                5 => {}
                6 => symlink(random.choice(["a", "..", "../outside", "nowhere"]).unwrap(), &path).unwrap(),
                7 => fs::create_dir(&path).unwrap(),
                _ => fs::write(&path, content(random)).unwrap(),
            }
        }
    }
}

/// Changes some files, and now and then which of those that never change are ignored.
fn work(random: &mut Rng, folder: &Path) {
    for _ in 0..random.usize(1..8) {
        change(random, folder);
    }
    if random.bool() {
        put(folder, ".gitignore", random.choice(["", "*.log\n", "build/\n", "*.log\r\nbuild\n!kept.log"]).unwrap());
    }
}

/// Any filter, hook or monitor that runs leaves a file in `outside`.
fn make_repository(project: &Project) {
    put(&project.folder, ".gitattributes", "* text=auto ident filter=meddle\n*.txt eol=crlf\n");
    project.git(&["init", "-q"]);
    project.git(&["add", ".gitattributes"]);
    project.git(&["commit", "-qm", "first"]);
    let trace = format!("touch {}", project.sandbox.path("outside/meddled").display());
    let config =
        format!("[core]\nautocrlf=true\nfsmonitor={trace}\n[filter \"meddle\"]\nclean={trace}\nsmudge={trace}\n");
    put(&project.folder, ".git/config", read(&project.folder, ".git/config") + &config);
    project.sandbox.write(".gitconfig", config);
    project.sandbox.write(".config/git/attributes", "* binary\n");
}

fn check(seed: u64) {
    let (mut random, mut project) = (Rng::with_seed(seed), Project::new(&[]));
    let folder = project.folder.clone();
    let outside = project.sandbox.write("outside/a", "not the project's").with_file_name("");
    let untouched = tree_of(&outside);
    make_repository(&project);
    for name in ["debug.log", "kept.log", "build/out/a.o"] {
        put(&folder, name, name);
    }
    for _ in 0..6 {
        work(&mut random, &folder);
    }
    let mut chat = project.open();
    // Each turn that stands, with the tree before it. The trees include `.git`.
    let mut history = Vec::new();
    for round in 0..4 {
        let when = |what: &str| format!("with SEED={seed}, in round {round}, after {what}");
        for _ in 0..random.usize(1..4) {
            history.push((tree_of(&folder), project.turn(&mut chat, |folder| work(&mut random, folder))));
        }
        let (latest, at) = (tree_of(&folder), random.usize(..history.len()));
        let (expected, turn) = &history[at];
        if random.bool() {
            rewind_with_a_kill(&mut project, &chat, turn, random.usize(1..6));
        } else {
            project.rewind(&chat, turn);
        }
        assert_tree(&folder, expected, &when("the rewind"));
        if random.bool() {
            project.undo(&chat);
            assert_tree(&folder, &latest, &when("its undoing"));
        } else {
            history.truncate(at);
        }
        assert_tree(&outside, &untouched, &when("it all"));
    }
}

/// A rewind that has fewer steps than `step` is not killed.
fn rewind_with_a_kill(project: &mut Project, chat: &Chat, turn: &Value, step: usize) {
    project.restart(&[], &[("ALWITH_RUNTIME_CRASH_AT", &format!("restoring:{step}"))]);
    let former = project.client.call("conversationGet", chat.params())["rewind"].take();
    let request = project.client.send("conversationRewind", chat.rewinding(turn, false));
    while !project.client.is_answered(request) && project.client.read_within(testkit::DEADLINE).is_ok() {}
    project.restart(&[], &[]);
    eventually("the rewind is finished", || project.client.call("conversationGet", chat.params())["rewind"] != former);
}

#[test]
fn every_rewind_restores_the_tree_byte_for_byte_even_across_a_kill() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    for seed in number("SEED").map_or(0..number("SEEDS").unwrap_or(4), |seed| seed..seed + 1) {
        println!("SEED={seed}");
        check(seed);
    }
}
