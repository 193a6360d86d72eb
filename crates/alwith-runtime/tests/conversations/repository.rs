//! A user's git repository in a sandbox.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::stage::*;

pub struct Repository {
    pub top: PathBuf,
}

impl Repository {
    /// One in the folder `project` that knows who its user is, with these files committed if there are any.
    pub fn with(sandbox: &Sandbox, files: &[&str]) -> Self {
        let repository = Self::at(sandbox.path("project"));
        fs::create_dir(&repository.top).unwrap();
        repository.git("init -q -b main");
        repository.git("config user.name Ada");
        repository.git("config user.email ada@example.com");
        for file in files {
            repository.write(file, "first\n");
        }
        if !files.is_empty() {
            repository.commit_all();
        }
        repository
    }

    pub fn at(top: impl AsRef<Path>) -> Self {
        Self { top: top.as_ref().into() }
    }

    /// Runs a command whose words are parted by spaces, and gives its output.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&self.top);
        let output = git.args(words.split(' ')).output().unwrap();
        assert!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().into()
    }

    #[track_caller]
    pub fn commit_all(&self) {
        self.git("add -A");
        self.git("commit -q -m work");
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.top.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn hook(&self, name: &str, script: &str) {
        let name = format!(".git/hooks/{name}");
        self.write(&name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.top.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// A hook that hangs the first time it runs, and ignores SIGTERM. The function waits for that, and gives its pid.
    pub fn hanging_hook(&self, name: &str) -> impl Fn() -> u32 + use<> {
        let note = self.top.join(format!(".git/{name}.pid"));
        let path = note.display();
        self.hook(name, &format!("[ -e {path} ] && exit 0; trap '' TERM; echo $$ > {path}; exec sleep 600"));
        move || {
            let read = || fs::read_to_string(&note).ok()?.trim().parse().ok();
            eventually("the hook runs", || read().is_some());
            read().unwrap()
        }
    }

    /// The params that open a conversation in one of its folders.
    pub fn opening(&self, folder: &str) -> Value {
        json!({"launch": {"engine": "v1", "cwd": self.top.join(folder)}, "checkpoints": false})
    }
}
