//! What can be known of a shell's word without running anything.

/// One word of a command.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Word {
    /// It stands for this text.
    Literal(String),
    /// It has a wildcard, braces or a tilde. The shell makes other words of it, but runs nothing for that.
    Pattern,
    /// It has a variable or a substitution.
    Computed,
}

impl Word {
    /// From its text as it was written, quotes and all.
    pub fn read(source: &str) -> Self {
        let mut is_pattern = source.starts_with('~');
        let mut has_opened = false;
        for special in specials(source) {
            match special {
                '*' | '?' => is_pattern = true,
                '[' | '{' => has_opened = true,
                ']' | '}' => is_pattern |= has_opened && source != "{}",
                '#' | '~' => {}
                _ => return Self::Computed,
            }
        }
        match shlex::split(source).as_deref() {
            Some([_]) if is_pattern => Self::Pattern,
            Some([text]) => Self::Literal(text.clone()),
            _ => Self::Computed,
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Literal(text) => Some(text),
            _ => None,
        }
    }
}

/// The characters of `source` that mean something to a shell where they stand, besides quotes and blanks.
fn specials(source: &str) -> Vec<char> {
    let mut found = Vec::new();
    let mut quote = None;
    let mut characters = source.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(characters.next()),
            (_, '$' | '`') => found.push(character),
            (None, '\'' | '"') => quote = Some(character),
            (None, _) if ";&|<>()\n*?[]{}~#".contains(character) => found.push(character),
            _ => {}
        }
    }
    found
}

/// The words of a rule's `command`, or why it is not just words.
pub fn of_rule(command: &str) -> Result<Vec<String>, String> {
    if let Some(special) = specials(command).first() {
        return Err(format!(
            "expected the leading words of one command, such as \"npm test\", but {special:?} is shell syntax; \
             quote it if it is part of a word"
        ));
    }
    let words = shlex::split(command).ok_or("it ends within a quote or after a backslash")?;
    match words.first().map(String::as_str) {
        None | Some("") => Err("it is empty; leave it out to match any command".into()),
        Some(first) if first.contains('=') => Err(format!("expected a program first, not the assignment {first:?}")),
        Some(_) => Ok(words),
    }
}
