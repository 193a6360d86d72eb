//! Which paths git would ignore, for a walk that goes down folder by folder.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::disk;

const LARGEST_IGNORE_FILE: u64 = 1024 * 1024;

/// The patterns of one file, with those that they override.
struct Rules {
    patterns: Gitignore,
    /// The length of the path of the folder that they are relative to.
    base: usize,
    outer: Option<Rc<Rules>>,
}

/// All the rules that hold in some folder.
#[derive(Clone, Default)]
pub struct IgnoreRules(Option<Rc<Rules>>);

impl IgnoreRules {
    /// What holds for `root` before its own `.gitignore` and `.git` are looked at. Nothing above `ceiling` counts.
    pub fn above(root: &Path, ceiling: &Path) -> Self {
        let parents = Vec::from_iter(root.ancestors().skip(1).take_while(|parent| *parent != ceiling));
        let Some(top) = parents.iter().position(|parent| parent.join(".git").exists()) else {
            return Self::global(root);
        };
        let mut rules = Self::of_repository(parents[top]);
        for (parent, child) in (0..=top).rev().map(|at| (parents[at], root.ancestors().nth(at).unwrap_or(root))) {
            rules = rules.with_gitignore_of(parent);
            // Whoever works in a folder that its repository ignores wants the files in it recorded all the same.
            if rules.ignore(child, true) {
                return Self::global(root);
            }
        }
        rules
    }

    fn global(top: &Path) -> Self {
        let file = ignore::gitignore::gitconfig_excludes_path().and_then(|file| file.canonicalize().ok());
        file.map_or_else(Self::default, |file| Self::default().with_file(&file, top))
    }

    /// The rules of an outer repository do not reach into an inner one.
    pub fn of_repository(top: &Path) -> Self {
        Self::global(top).with_file(&common_directory(top).join("info/exclude"), top)
    }

    pub fn with_gitignore_of(self, folder: &Path) -> Self {
        self.with_file(&folder.join(".gitignore"), folder)
    }

    fn with_file(self, file: &Path, base: &Path) -> Self {
        let Some(text) = read_text(file) else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in text.trim_start_matches('\u{feff}').lines() {
            // Git too passes over a pattern that it cannot read.
            let _ = builder.add_line(None, &with_plain_braces(line));
        }
        match builder.build() {
            Ok(patterns) if !patterns.is_empty() => {
                Self(Some(Rules { patterns, base: base.join("").as_os_str().len(), outer: self.0 }.into()))
            }
            _ => self,
        }
    }

    /// `path` is absolute, and lies in the folder that these rules are for.
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let path = path.as_os_str().as_encoded_bytes();
        for rules in std::iter::successors(self.0.as_deref(), |rules| rules.outer.as_deref()) {
            match rules.patterns.matched(disk::path_of(&path[rules.base..]), is_folder) {
                Match::None => {}
                found => return found.is_ignore(),
            }
        }
        false
    }
}

/// The matcher reads `{a,b}` as a choice, which git does not.
fn with_plain_braces(line: &str) -> String {
    let (mut plain, mut is_escaped) = (String::new(), false);
    for letter in line.chars() {
        if matches!(letter, '{' | '}') && !is_escaped {
            plain.push('\\');
        }
        is_escaped = letter == '\\' && !is_escaped;
        plain.push(letter);
    }
    plain
}

fn read_text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&disk::read_file(file, LARGEST_IGNORE_FILE).ok()?).into_owned())
}

/// The `.git` of a worktree or a submodule is a file that names the real one.
fn common_directory(top: &Path) -> PathBuf {
    let named = read_text(&top.join(".git")).and_then(|text| Some(top.join(text.strip_prefix("gitdir:")?.trim())));
    let own = named.unwrap_or_else(|| top.join(".git"));
    read_text(&own.join("commondir")).map_or_else(|| own.clone(), |common| own.join(common.trim()))
}
