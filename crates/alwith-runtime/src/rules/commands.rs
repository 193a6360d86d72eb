//! Which programs a command line runs: for certain, and possibly.

use super::script::Script;
use super::words::Word;

const SHELLS: [&str; 6] = ["sh", "bash", "zsh", "dash", "ksh", "ash"];

/// These run the command that follows their own options.
const WRAPPERS: [&str; 16] = [
    "builtin", "busybox", "command", "doas", "env", "exec", "ionice", "nice", "nohup", "npx", "setsid", "stdbuf",
    "sudo", "time", "timeout", "xargs",
];

/// These run what they are given in a way that is not followed here.
const UNFOLLOWED: [&str; 9] = ["alias", "chroot", "cmd", "fish", "flock", "powershell", "pwsh", "su", "watch"];

/// How many commands and scripts within other commands are looked at.
const MAX_INNER: usize = 64;

pub struct CommandLine {
    /// Its words, if it is one program with its arguments. If that is a shell with such a script, those words too.
    certain: Vec<Vec<Word>>,
    /// Every command in it, unless some part is not understood.
    possible: Option<Vec<Vec<Word>>>,
}

impl CommandLine {
    pub fn read(source: &str) -> Self {
        let Some(script) = Script::parse(source).filter(|script| !script.commands.is_empty()) else {
            return Self { certain: Vec::new(), possible: None };
        };
        let mut certain = if script.is_plain { script.commands.clone() } else { Vec::new() };
        let wrapped = certain.first().and_then(|words| Script::parse(wrapped_script(words)?));
        certain.extend(wrapped.filter(|script| script.is_plain).into_iter().flat_map(|script| script.commands));
        Self { certain, possible: with_inner(script.commands) }
    }

    /// Whether it runs one program and nothing else, and begins with exactly these words.
    pub fn is_only(&self, leading: &[String]) -> bool {
        let begins = |words: &Vec<Word>| {
            words.len() >= leading.len() && leading.iter().zip(words).all(|(wanted, word)| word.text() == Some(wanted))
        };
        self.certain.iter().any(begins)
    }

    /// Whether any command in it may begin with these words.
    pub fn may_run(&self, leading: &[String]) -> bool {
        self.possible.as_ref().is_none_or(|commands| commands.iter().any(|words| may_begin(words, leading)))
    }
}

/// The script of `bash -lc SCRIPT`, in which agents wrap their commands. `./bash` could be any program.
fn wrapped_script(words: &[Word]) -> Option<&str> {
    let [shell, flags, script] = words else { return None };
    let shell = shell.text()?;
    let name = shell.strip_prefix("/bin/").or(shell.strip_prefix("/usr/bin/")).unwrap_or(shell);
    (SHELLS.contains(&name) && matches!(flags.text()?, "-c" | "-lc")).then_some(script.text()?)
}

/// A program's name without its directory. Some file systems ignore case.
fn name_of(program: &str) -> String {
    let name = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).to_owned()
}

fn may_begin(words: &[Word], leading: &[String]) -> bool {
    let ([program, arguments @ ..], [wanted, rest @ ..]) = (words, leading) else { return false };
    let Some(program) = program.text() else { return true };
    if name_of(program) != name_of(wanted) {
        return false;
    }
    let mut rest = rest.iter().peekable();
    // Options and their values may come between, as in `git -C dir push`.
    let mut has_options = false;
    for argument in arguments {
        let (Some(wanted), Some(argument)) = (rest.peek(), argument.text()) else { return true };
        if argument == *wanted {
            rest.next();
        } else if argument.starts_with('-') {
            has_options = true;
        } else if !has_options && !wanted.starts_with('-') {
            return false;
        }
    }
    rest.peek().is_none()
}

/// `commands`, and those that they run in turn.
fn with_inner(mut pending: Vec<Vec<Word>>) -> Option<Vec<Vec<Word>>> {
    let mut all = Vec::new();
    let mut count = 0;
    while let Some(words) = pending.pop() {
        for inner in inner_of(&words)? {
            count += 1;
            match inner {
                _ if count > MAX_INNER => return None,
                Inner::Command(words) => pending.push(words.to_vec()),
                Inner::Script(source) => pending.extend(Script::parse(&source)?.commands),
            }
        }
        all.push(words);
    }
    Some(all)
}

enum Inner<'a> {
    Command(&'a [Word]),
    Script(String),
}

/// What a command may run besides its own program. `None` if that could be anything.
fn inner_of(words: &[Word]) -> Option<Vec<Inner<'_>>> {
    let [program, arguments @ ..] = words else { return Some(Vec::new()) };
    let texts = || arguments.iter().map(Word::text).collect::<Option<Vec<_>>>();
    match name_of(program.text()?).as_str() {
        "eval" => Some(vec![Inner::Script(texts()?.join(" "))]),
        "trap" => Some(texts()?.into_iter().map(|text| Inner::Script(text.into())).collect()),
        "find" => {
            let runs = |at: &usize| matches!(arguments[*at].text(), Some("-exec" | "-execdir" | "-ok" | "-okdir"));
            Some((0..arguments.len()).filter(runs).map(|at| Inner::Command(&arguments[at + 1..])).collect())
        }
        name if SHELLS.contains(&name) => scripts_of_shell(arguments),
        name if WRAPPERS.contains(&name) => commands_of_wrapper(arguments),
        name if UNFOLLOWED.contains(&name) => None,
        _ => Some(Vec::new()),
    }
}

fn scripts_of_shell(arguments: &[Word]) -> Option<Vec<Inner<'_>>> {
    // A script in a file is a program like any other.
    if !arguments.first()?.text()?.starts_with(['-', '+']) {
        return Some(Vec::new());
    }
    let texts = arguments.iter().map(Word::text).collect::<Option<Vec<_>>>()?;
    // Without `-c` it may read its script from its input.
    let flag = texts.iter().position(|text| text.starts_with('-') && !text.starts_with("--") && text.contains('c'))?;
    Some(texts[flag + 1..].iter().map(|text| Inner::Script((*text).into())).collect())
}

/// Each wrapper has options of its own, so a word after an option may be its value or the program.
fn commands_of_wrapper(arguments: &[Word]) -> Option<Vec<Inner<'_>>> {
    let mut commands = Vec::new();
    let mut follows_option = false;
    for (at, argument) in arguments.iter().enumerate() {
        let text = argument.text()?;
        let is_option = text.starts_with('-');
        let is_setting = !is_option && (text.contains('=') || text.starts_with(|it: char| it.is_ascii_digit()));
        if !is_setting && text.contains(char::is_whitespace) {
            // As in `env -S 'rm x'`.
            return None;
        }
        if !is_option && !is_setting {
            commands.push(Inner::Command(&arguments[at..]));
            if !follows_option {
                break;
            }
        }
        follows_option = is_option;
    }
    Some(commands)
}
