//! Finds the simple commands in a shell script, at any depth of its syntax.

use rable::{Node, NodeKind};

use super::words::Word;

const MAX_BYTES: usize = 64 * 1024;

/// The parser's stack and time grow with the nesting of brackets.
const MAX_NESTING: usize = 32;
const MAX_BRACKETS: usize = 1024;

/// How Bash 5.3's `${ command; }` begins.
const BRACED_COMMAND: [&str; 4] = ["${ ", "${\t", "${\n", "${|"];

/// A script that is understood.
#[derive(Default)]
pub struct Script {
    /// The words of each program that it runs.
    pub commands: Vec<Vec<Word>>,
    /// Whether it is one program with its arguments: no assignment, redirection, variable or operator.
    pub is_plain: bool,
}

impl Script {
    /// `None` if there is any part of it in which a command could hide.
    pub fn parse(source: &str) -> Option<Self> {
        let has_odd_character = source.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t'));
        if source.len() > MAX_BYTES || has_odd_character || is_too_nested(source) {
            return None;
        }
        let nodes = rable::parse(source, false).ok()?;
        let mut script = Self { commands: Vec::new(), is_plain: is_plain(source, &nodes) };
        let mut pending = Vec::from_iter(&nodes);
        while let Some(node) = pending.pop() {
            script.visit(node, &mut pending)?;
        }
        Some(script)
    }

    /// Notes `node` if it is a command, and adds what is within it to `pending`.
    fn visit<'a>(&mut self, node: &'a Node, pending: &mut Vec<&'a Node>) -> Option<()> {
        match &node.kind {
            NodeKind::Command { assignments, words, redirects } => {
                let read = words.iter().map(|word| source_of(word).map(Word::read));
                self.commands.push(read.collect::<Option<_>>()?);
                pending.extend(assignments.iter().chain(words).chain(redirects));
            }
            NodeKind::Pipeline { commands, .. } => pending.extend(commands),
            NodeKind::List { items } => pending.extend(items.iter().map(|item| &item.command)),
            NodeKind::If { condition, then_body, else_body, redirects } => {
                pending.extend([&**condition, then_body].into_iter().chain(else_body.as_deref()).chain(redirects));
            }
            NodeKind::While { condition, body, redirects } | NodeKind::Until { condition, body, redirects } => {
                pending.extend([&**condition, body].into_iter().chain(redirects));
            }
            NodeKind::For { words, body, redirects, .. } => {
                pending.extend(words.iter().flatten().chain([&**body]).chain(redirects));
            }
            NodeKind::Case { word, patterns, redirects } => {
                pending.extend(patterns.iter().flat_map(|arm| arm.patterns.iter().chain(&arm.body)));
                pending.extend(redirects.iter().chain([&**word]));
            }
            NodeKind::Subshell { body, redirects }
            | NodeKind::BraceGroup { body, redirects }
            | NodeKind::ConditionalExpr { body, redirects } => {
                pending.extend(redirects.iter().chain([&**body]));
            }
            NodeKind::BinaryTest { left, right, .. }
            | NodeKind::CondAnd { left, right }
            | NodeKind::CondOr { left, right } => {
                pending.extend([&**left, right]);
            }
            NodeKind::Function { body: inner, .. }
            | NodeKind::Negation { pipeline: inner }
            | NodeKind::Time { pipeline: inner, .. }
            | NodeKind::Redirect { target: inner, .. }
            | NodeKind::CommandSubstitution { command: inner, .. }
            | NodeKind::ProcessSubstitution { command: inner, .. }
            | NodeKind::UnaryTest { operand: inner, .. }
            | NodeKind::CondNot { operand: inner }
            | NodeKind::CondParen { inner } => pending.push(inner),
            NodeKind::Word { value, parts, .. } if may_substitute(value) && Word::read(value) == Word::Computed => {
                if parts.is_empty() || is_misread(value) {
                    return None;
                }
                pending.extend(parts);
            }
            // The parser leaves some substitutions as text: those that are deep, or in one of these places.
            NodeKind::WordLiteral { value: text }
            | NodeKind::CondTerm { value: text, .. }
            | NodeKind::BraceExpansion { content: text }
            | NodeKind::HereDoc { content: text, quoted: false, .. }
            | NodeKind::ParamExpansion { param: text, arg: None, .. } => return (!may_substitute(text)).then_some(()),
            NodeKind::ParamExpansion { param, arg: Some(arg), .. } => {
                return (!may_substitute(param) && !may_substitute(arg)).then_some(());
            }
            NodeKind::Word { .. }
            | NodeKind::HereDoc { .. }
            | NodeKind::AnsiCQuote { .. }
            | NodeKind::Comment { .. }
            | NodeKind::Empty => {}
            _ => return None,
        }
        Some(())
    }
}

fn source_of(word: &Node) -> Option<&str> {
    match &word.kind {
        NodeKind::Word { value, .. } => Some(value),
        _ => None,
    }
}

fn may_substitute(text: &str) -> bool {
    let text = text.replace("\\\n", "");
    ["$(", "`", "<(", ">("].iter().chain(&BRACED_COMMAND).any(|opening| text.contains(opening))
}

/// The parser takes `${ a; }` for a variable, keeps the backslashes that a shell removes between backticks, and does
/// not see a `$(` that is split over two lines.
fn is_misread(word: &str) -> bool {
    let has_escape_in_backticks =
        word.contains("\\`") || word.split('`').skip(1).step_by(2).any(|it| it.contains('\\'));
    has_escape_in_backticks || word.contains("$\\\n") || BRACED_COMMAND.iter().any(|opening| word.contains(opening))
}

fn is_plain(source: &str, nodes: &[Node]) -> bool {
    let [Node { kind: NodeKind::Command { assignments, words, redirects }, .. }] = nodes else { return false };
    let Some(words) = words.iter().map(source_of).collect::<Option<Vec<_>>>() else { return false };
    // PowerShell and cmd have other quotes, so there no quote makes these harmless.
    let is_ambiguous = cfg!(windows) && source.contains(|it| ";&|<>(){}$`%^@#\n".contains(it));
    // A second reader confirms that the parser has passed over nothing.
    // It takes a backslash that continues a line for an empty word.
    let split = |line: &str| Some(Vec::from_iter(shlex::split(line)?.into_iter().filter(|word| !word.is_empty())));
    let is_all = split(source).is_some_and(|all| Some(all) == split(&words.join(" ")));
    let is_known = words.iter().all(|word| Word::read(word) != Word::Computed);
    assignments.is_empty() && redirects.is_empty() && is_known && is_all && !is_ambiguous
}

/// Counts brackets without regard to quotes, so it may err either way on depth. Their number bounds that all the same.
fn is_too_nested(source: &str) -> bool {
    let (mut depth, mut count) = (0_usize, 0);
    for byte in source.bytes() {
        match byte {
            b'(' | b'{' | b'[' => {
                depth += 1;
                count += 1;
            }
            b')' | b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_NESTING || count > MAX_BRACKETS {
            return true;
        }
    }
    false
}
