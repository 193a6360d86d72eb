//! A turn's changed files, and what a rewind does to turns and to the agent's memory.

use std::fs;
use std::path::PathBuf;

use crate::stage::*;

/// A conversation of the scripted agent in a folder that holds `a.txt`.
struct Project {
    stage: Stage,
    client: Client,
    id: String,
    folder: PathBuf,
}

impl Project {
    fn new(flags: &[&str]) -> Self {
        let (stage, mut client) = stage(flags);
        let folder = stage.sandbox.write("project/a.txt", "0\n").parent().unwrap().to_owned();
        let id = client.open_with(json!({"launch": {"engine": "v1", "cwd": folder}}));
        Self { stage, client, id, folder }
    }

    /// Starts the turn `name` of the conversation `id`, which goes on until [`Self::end`].
    fn begin(&mut self, id: &str, name: &str) {
        // The agent runs a transcript as a script too, so each step stands between semicolons.
        let gate = self.stage.sandbox.path(&format!("end-{name}"));
        self.client.tell(id, name, &format!("; say <{name}>; wait {};", gate.display()));
        let marker = format!("<{name}>");
        self.client.frame("the turn has begun", |frame| testkit::said(frame) == Some(&marker));
    }

    fn end(&mut self, id: &str, name: &str) -> Value {
        self.stage.sandbox.write(&format!("end-{name}"), "");
        self.client.ended(id, name)
    }

    /// Runs a turn during which `file` gets the turn's name as its text.
    fn turn(&mut self, name: &str, file: &str) -> Value {
        let id = self.id.clone();
        self.begin(&id, name);
        fs::write(self.folder.join(file), format!("{name}\n")).unwrap();
        self.end(&id, name)
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(file)).ok().map(|text| text.trim().to_owned())
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.client.call(method, on(&self.id, params))
    }

    #[track_caller]
    fn refused(&mut self, method: &str, params: Value, reason: &str) -> String {
        self.client.refused(method, on(&self.id, params), reason)
    }

    fn marks(&mut self, turn: &str) -> Value {
        fields(&self.call("conversationTurn", json!({"turnId": turn})), &["filesUndone", "messagesUndone"])
    }

    fn changed(&mut self) -> Value {
        pluck(items(&self.call("conversationChanges", json!({}))["files"]), "path")
    }

    /// The transcript that the agent was given with its last prompt.
    fn transcript(&self) -> String {
        let frames = self.stage.received();
        let prompt = &frames.iter().rfind(|frame| frame["method"] == "session/prompt").unwrap()["params"]["prompt"];
        if items(prompt).len() > 1 { text(&prompt[0]["text"]).to_owned() } else { String::new() }
    }

    /// Those of `names` that a new session is to be told of.
    fn remembered(&mut self, names: &[&str]) -> Vec<String> {
        let turn = format!("probe-{}", self.stage.received().len());
        self.client.tell(&self.id, &turn, "; stop end_turn");
        self.client.ended(&self.id, &turn);
        let transcript = self.transcript();
        names.iter().filter(|name| transcript.contains(&format!("<{name}>"))).map(|name| name.to_string()).collect()
    }
}

#[test]
fn a_turn_ends_with_its_files_and_says_so_once() {
    let mut project = Project::new(&[]);
    let expected = json!([{"path": "a.txt", "status": "modified", "added": 1, "removed": 1}]);
    assert_eq!(project.turn("one", "a.txt")["files"], expected);
    let turns = project.client.events("turnChanged").into_iter().map(|event| &event["turn"]);
    let ended = Vec::from_iter(turns.filter(|turn| turn["state"] == "completed").map(|turn| &turn["files"]));
    assert_eq!(ended, [&expected]);
}

#[test]
fn a_turn_with_many_files_names_the_first_and_counts_the_rest() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    project.begin(&id, "many");
    (0..130).for_each(|number| fs::write(project.folder.join(format!("{number:03}")), "x").unwrap());
    let turn = project.end(&id, "many");
    assert_eq!((items(&turn["files"]).len(), &turn["moreFiles"]), (100, &json!(30)));
    assert_eq!(items(&project.changed()).len(), 130);
}

#[test]
fn a_turn_that_is_stopped_or_crashes_has_its_files_too() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    project.begin(&id, "stopped");
    fs::write(project.folder.join("b.txt"), "b").unwrap();
    project.client.act(&id, "conversationStop");
    let turn = project.call("conversationTurn", json!({"turnId": "stopped"}));
    assert_eq!(json!([turn["state"], turn["files"][0]["path"]]), json!(["stopped", "b.txt"]));
    assert_eq!(fields(&project.client.run(&id, "exit 3"), &["state", "files"]), json!(["failed", []]));
}

#[test]
fn a_restart_in_mid_turn_keeps_its_first_checkpoint() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    project.begin(&id, "one");
    fs::write(project.folder.join("b.txt"), "b").unwrap();
    project.client = project.stage.restart();
    assert_eq!(project.end(&id, "one")["files"][0]["path"], "b.txt");
}

#[test]
fn what_the_user_changes_while_a_turn_waits_is_not_the_turns() {
    let (stage, mut client) = stage(&[]);
    let file = stage.sandbox.write("project/a.txt", "0");
    let id = client.open_with(json!({"launch": {"engine": "puppet", "cwd": file.parent()}}));
    client.tell(&id, "t", "go");
    let mut puppet = stage.puppet(1);
    let request = puppet.expect("session/new");
    fs::write(&file, "the user's").unwrap();
    puppet.answer(&request, json!({"sessionId": "s"}));
    let prompt = begin_turn(&mut puppet, 1);
    end_turn(&mut puppet, 1, &prompt);
    assert_eq!(client.ended(&id, "t")["files"], json!([]));
}

#[test]
fn a_rewind_goes_on_with_the_kept_turns_and_leaves_the_others_readable() {
    let mut project = Project::new(&[]);
    for (name, file) in [("one", "a.txt"), ("two", "a.txt"), ("three", "b.txt")] {
        project.turn(name, file);
    }
    let result = project.call("conversationRewind", json!({"turnId": "two"}));
    assert_eq!(result["turnIds"], json!(["two", "three"]));
    assert_eq!(pluck(items(&result["files"]), "status"), json!(["modified", "deleted"]));
    assert_eq!((project.read("a.txt"), project.read("b.txt")), (Some("one".into()), None));
    assert_eq!(json!([project.marks("one"), project.marks("three")]), json!([[false, false], [true, true]]));
    assert_eq!(project.changed(), json!(["a.txt"]));
    assert_eq!(project.remembered(&["one", "two", "three"]), ["one"]);
    assert_mentions(&project.client.said_in(&project.id), "<three>");
    assert_eq!(project.call("conversationChanges", json!({"turnId": "three"}))["files"][0]["path"], "b.txt");

    // A later switch does not bring them back, but an undo does.
    project.call("conversationSwitch", json!({}));
    assert_eq!(project.remembered(&["one", "two", "three"]), ["one"]);
    project.call("conversationUndoRewind", json!({}));
    assert_eq!((project.read("a.txt"), project.read("b.txt")), (Some("two".into()), Some("three".into())));
    assert_eq!(project.remembered(&["one", "two", "three"]), ["one", "two", "three"]);
}

#[test]
fn an_undo_at_once_goes_back_to_the_agents_own_session() {
    let mut project = Project::new(&[]);
    let session = project.turn("one", "a.txt")["sessionId"].take();
    let rewind = project.call("conversationRewind", json!({"turnId": "one"}))["rewindId"].take();
    project.client = project.stage.restart();
    assert_eq!(project.client.get(&project.id)["rewind"]["rewindId"], rewind);
    project.call("conversationUndoRewind", json!({"rewindId": rewind}));
    project.refused("conversationUndoRewind", json!({"rewindId": rewind}), "no_rewind");
    assert_eq!(project.turn("two", "b.txt")["sessionId"], session);
    assert_eq!((project.transcript(), project.marks("one")), (String::new(), json!([false, false])));
}

#[test]
fn files_and_messages_can_be_rewound_apart_and_undone_in_turn() {
    let mut project = Project::new(&[]);
    project.turn("one", "a.txt");
    let agent = project.client.get(&project.id)["agentId"].take();
    let first = project.call("conversationRewind", json!({"turnId": "one", "messages": false}))["rewindId"].take();
    assert_eq!((project.read("a.txt").unwrap(), project.marks("one")), ("0".into(), json!([true, false])));
    assert_eq!(project.client.get(&project.id)["agentId"], agent);
    project.refused("conversationRewind", json!({"turnId": "one", "messages": false}), "no_turn");

    project.turn("two", "b.txt");
    project.call("conversationRewind", json!({"turnId": "one", "files": false}));
    assert_eq!((project.read("b.txt").unwrap(), project.marks("two")), ("two".into(), json!([false, true])));
    assert_eq!(project.changed(), json!(["b.txt"]));

    project.refused("conversationUndoRewind", json!({"rewindId": first}), "no_rewind");
    project.call("conversationUndoRewind", json!({}));
    assert_eq!(json!([project.marks("one"), project.marks("two")]), json!([[true, false], [false, false]]));
    project.call("conversationUndoRewind", json!({"rewindId": first}));
    assert_eq!(project.changed(), json!(["a.txt", "b.txt"]));
}

#[test]
fn a_rewind_that_would_lose_the_users_edit_changes_nothing_unless_forced() {
    let mut project = Project::new(&[]);
    project.turn("one", "a.txt");
    fs::write(project.folder.join("a.txt"), "mine").unwrap();
    let before = project.client.get(&project.id);
    assert_mentions(&project.refused("conversationRewind", json!({"turnId": "one"}), "files_changed"), "a.txt");
    assert_eq!((project.client.get(&project.id), project.marks("one")), (before, json!([false, false])));
    project.call("conversationRewind", json!({"turnId": "one", "force": true}));
    assert_eq!(project.read("a.txt").unwrap(), "0");
    project.call("conversationUndoRewind", json!({}));
    assert_eq!(project.read("a.txt").unwrap(), "mine");
}

#[test]
fn a_rewind_is_refused_in_mid_turn_and_across_a_turn_without_checkpoints() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    project.turn("one", "a.txt");
    project.call("conversationUpdate", json!({"checkpoints": false}));
    project.begin(&id, "two");
    project.refused("conversationRewind", json!({"turnId": "one"}), "turn_running");
    project.refused("conversationChanges", json!({"turnId": "two"}), "turn_running");
    assert_eq!(fields(&project.end(&id, "two"), &["files", "filesNote"]), json!([null, null]));

    assert_mentions(&project.refused("conversationRewind", json!({"turnId": "one"}), "no_checkpoint"), "two");
    assert_mentions(text(&project.call("conversationChanges", json!({}))["note"]), "no checkpoints");
    project.refused("conversationRewind", json!({"turnId": "unheard-of"}), "no_turn");
    let neither = on(&id, json!({"turnId": "one", "files": false, "messages": false}));
    assert_invalid(&mut project.client, "conversationRewind", neither, "both false");
    assert_eq!(project.call("conversationRewind", json!({"turnId": "two", "files": false}))["turnIds"], json!(["two"]));
}

#[test]
fn a_prompt_that_is_sent_right_behind_a_rewind_waits_for_it() {
    let mut project = Project::new(&[]);
    project.turn("one", "a.txt");
    project.turn("two", "b.txt");
    let rewind = project.client.send("conversationRewind", on(&project.id, json!({"turnId": "two"})));
    assert_eq!(project.remembered(&["one", "two"]), ["one"]);
    assert_eq!(project.client.result(rewind)["turnIds"], json!(["two"]));
    assert_eq!(project.changed(), json!(["a.txt"]));
}

#[test]
fn a_checkpoint_that_takes_too_long_is_left_out_and_the_turn_runs() {
    let mut project = Project::new(&["--checkpoint-timeout", "0s"]);
    // Enough to outlast the timer's one tick.
    (0..2000).for_each(|number| fs::write(project.folder.join(number.to_string()), number.to_string()).unwrap());
    let turn = project.turn("one", "a.txt");
    assert_eq!(fields(&turn, &["state", "files"]), json!(["completed", null]));
    assert_mentions(text(&turn["filesNote"]), "--checkpoint-timeout");
}

#[test]
fn turns_that_overlap_in_one_folder_say_so() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    let mut open = |cwd: &str| {
        let file = project.stage.sandbox.write(&format!("{cwd}/file"), "");
        project.client.open_with(json!({"launch": {"engine": "v1", "cwd": file.parent()}}))
    };
    let (inside, beside) = (open("project/inside"), open("project-beside"));
    for (id, name) in [(&id, "outer"), (&inside, "inner"), (&beside, "apart")] {
        project.begin(id, name);
    }
    for (id, name) in [(&id, "outer"), (&inside, "inner")] {
        assert_mentions(text(&project.end(id, name)["filesNote"]), "worktree");
        assert_mentions(text(&project.client.act(id, "conversationChanges")["note"]), "worktree");
    }
    assert_eq!(project.end(&beside, "apart")["filesNote"], Value::Null);
    assert_eq!(project.turn("alone", "a.txt")["filesNote"], Value::Null);

    project.begin(&inside, "during-a-rewind");
    project.call("conversationRewind", json!({"turnId": "alone"}));
    assert_mentions(text(&project.end(&inside, "during-a-rewind")["filesNote"]), "worktree");
}

#[test]
fn no_rewind_follows_a_folder_that_has_become_a_link() {
    let mut project = Project::new(&[]);
    let id = project.id.clone();
    let precious = project.stage.sandbox.write("elsewhere/precious", "kept");
    project.turn("one", "a.txt");
    project.begin(&id, "two");
    fs::remove_dir_all(&project.folder).unwrap();
    std::os::unix::fs::symlink(precious.parent().unwrap(), &project.folder).unwrap();
    assert_eq!(project.end(&id, "two")["files"], Value::Null);
    project.refused("conversationRewind", json!({"turnId": "two", "force": true}), "no_checkpoint");
    assert_eq!((project.read("precious").unwrap(), project.read("a.txt")), ("kept".into(), None));
}

#[test]
fn a_tilde_is_the_home_folder() {
    let (_stage, mut client) = stage(&[]);
    let home = client.call("folders", json!({"path": "~"}))["path"].take();
    let made = client.call("conversationOpen", json!({"launch": {"engine": "v1", "cwd": "~/project"}}));
    assert!(text(&home).starts_with('/') && !text(&home).contains('~'), "{home}");
    assert_eq!(made["cwd"], format!("{}/project", text(&home)));
}
