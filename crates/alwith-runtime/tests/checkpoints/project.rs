//! A folder, and a runtime whose agent is a puppet, so that a test changes files in mid-turn.

use std::collections::BTreeMap;
pub use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
pub use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
pub use std::path::{Path, PathBuf};

pub use crate::scene::*;

/// The capabilities with which root reads and writes whatever the permissions say.
const OVERRIDING_PERMISSIONS: [libc::c_ulong; 2] = [1, 2];

pub struct Project {
    pub runtime: Runtime,
    pub client: Client,
    pub folder: PathBuf,
    listener: TcpListener,
    turns: usize,
    pub sandbox: Sandbox,
}

pub struct Chat {
    pub id: String,
    pub puppet: Option<Puppet>,
}

fn launch(sandbox: &Sandbox, listener: &TcpListener, flags: &[&str], variables: &[(&str, &str)]) -> Runtime {
    let args = ["--puppet", &listener.local_addr().unwrap().to_string()];
    let engines = json!({"puppet": {"command": testkit::agent_binary(), "args": args}});
    let mut launcher = sandbox.runtime().args(flags).env("ALWITH_RUNTIME_ENGINES", engines.to_string());
    launcher.command.envs(variables.iter().copied());
    let obey_permissions = || {
        for capability in OVERRIDING_PERMISSIONS {
            // SAFETY: it takes plain numbers. It fails for a user who has no such capability to lose.
            unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) };
        }
        Ok(())
    };
    // SAFETY: the closure only makes system calls.
    unsafe { launcher.command.pre_exec(obey_permissions) };
    launcher.ws()
}

impl Project {
    pub fn new(flags: &[&str]) -> Self {
        let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let (runtime, folder) = (launch(&sandbox, &listener, flags, &[]), sandbox.path("project"));
        fs::create_dir(&folder).unwrap();
        Self { client: runtime.connect(), runtime, folder, listener, turns: 0, sandbox }
    }

    /// Kills the runtime, and starts another.
    pub fn restart(&mut self, flags: &[&str], variables: &[(&str, &str)]) {
        if !self.runtime.has_ended() {
            process::signal(self.runtime.pid(), process::SIGKILL);
        }
        self.runtime.wait();
        self.runtime = launch(&self.sandbox, &self.listener, flags, variables);
        self.client = self.runtime.connect();
    }

    pub fn open(&mut self) -> Chat {
        self.open_in(&self.folder.clone())
    }

    pub fn open_in(&mut self, cwd: &Path) -> Chat {
        let opened = self.client.call("conversationOpen", json!({"launch": {"engine": "puppet", "cwd": cwd}}));
        Chat { id: text(&opened["conversationId"]).into(), puppet: None }
    }

    /// Runs a turn in which `work` is done to the folder, and gives the turn.
    #[track_caller]
    pub fn turn(&mut self, chat: &mut Chat, work: impl FnOnce(&Path)) -> Value {
        self.turns += 1;
        let turn = json!({"conversationId": chat.id, "id": self.turns.to_string(), "prompt": "go"});
        let id = self.client.call("conversationSend", turn)["turnId"].take();
        let puppet = chat.puppet.get_or_insert_with(|| {
            let mut puppet = Puppet::accept(&self.listener);
            puppet.serve("initialize", json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}));
            puppet.serve("session/new", json!({"sessionId": chat.id}));
            puppet
        });
        let prompt = puppet.expect("session/prompt");
        work(&self.folder);
        puppet.answer(&prompt, json!({"stopReason": "end_turn"}));
        let turn = self.client.call("conversationTurn", json!({"conversationId": chat.id, "turnId": id, "wait": true}));
        assert_eq!(turn["state"], "completed");
        turn
    }

    #[track_caller]
    pub fn rewind(&mut self, chat: &Chat, turn: &Value) -> Value {
        self.client.call("conversationRewind", chat.rewinding(turn, false))
    }

    #[track_caller]
    pub fn undo(&mut self, chat: &Chat) -> Value {
        self.client.call("conversationUndoRewind", chat.params())
    }

    /// The files that keep a rewind from being done.
    #[track_caller]
    pub fn conflicts(&mut self, chat: &Chat, turn: &Value) -> Value {
        let mut error = self.client.fails("conversationRewind", chat.rewinding(turn, false));
        assert_eq!(error["data"]["reason"], "files_changed", "{error}");
        assert_mentions(text(&error["message"]), text(&error["data"]["paths"][0]));
        error["data"]["paths"].take()
    }

    #[track_caller]
    pub fn diff(&mut self, chat: &Chat, path: &str) -> Value {
        self.client.call("conversationDiff", json!({"conversationId": chat.id, "path": path}))
    }

    /// Runs git in the folder, and gives its output.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.sandbox.command("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]).args(args).current_dir(&self.folder);
        let output = git.output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into()
    }

    /// The git directories of the checkpoints.
    pub fn stores(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.sandbox.path("state/checkpoints/1")).into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
    }
}

impl Chat {
    pub fn params(&self) -> Value {
        json!({"conversationId": self.id})
    }

    /// The params that take back the files from `turn` on. The puppet stays.
    pub fn rewinding(&self, turn: &Value, force: bool) -> Value {
        json!({"conversationId": self.id, "turnId": turn["turnId"], "messages": false, "force": force})
    }
}

/// Writes a file, with the folders that lead to it.
pub fn put(folder: &Path, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    let path = folder.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[track_caller]
pub fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}

pub fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

/// Bytes that do not compress.
pub fn noise(bytes: usize, seed: u64) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

/// The paths of the `files` of a turn, of changes or of a rewind.
#[track_caller]
pub fn paths(of: &Value) -> Value {
    assert!(of["files"].is_array(), "{of}");
    pluck(items(&of["files"]), "path")
}

/// Each path below a folder, with its kind and permissions, and its content or target.
pub type Tree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

pub fn tree_of(folder: &Path) -> Tree {
    let mut tree = Tree::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, metadata) = (PathBuf::from(entry.file_name()), entry.metadata().unwrap());
        let mut content = Vec::new();
        if metadata.is_dir() {
            tree.extend(tree_of(&entry.path()).into_iter().map(|(path, it)| (name.join(path), it)));
        } else if metadata.is_symlink() {
            content = fs::read_link(entry.path()).unwrap().into_os_string().into_encoded_bytes();
        } else if metadata.is_file() {
            content = fs::read(entry.path()).unwrap();
        }
        tree.insert(name, (metadata.permissions().mode(), content));
    }
    tree
}

#[track_caller]
pub fn assert_tree(folder: &Path, expected: &Tree, when: &str) {
    let found = tree_of(folder);
    let differing = expected.keys().chain(found.keys()).filter(|path| expected.get(*path) != found.get(*path));
    let mode = |tree: &Tree, path| tree.get(path).map(|(mode, _)| format!("{mode:o}"));
    let differing = Vec::from_iter(differing.map(|path| (path, mode(expected, path), mode(&found, path))));
    assert!(differing.is_empty(), "{when}, these differ (path, expected, found): {differing:?}");
}
