//! Rules, by which the runtime answers a conversation's permission requests itself.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

wire_structs! {
    /// What to do with the permission requests that meet all its conditions. Rules are a convenience, and no sandbox.
    #[serde(deny_unknown_fields)]
    #[non_exhaustive]
    pub struct Rule {
        /// The kind of the tool.
        #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub kind: Option<RuleKind>,
        /// The leading words of the command, such as `npm test`.
        #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub command: Option<String>,
        /// Where the tool's files are.
        #[serde(default, deserialize_with = "not_null", skip_serializing_if = "Option::is_none")]
        #[cfg_attr(feature = "typescript", ts(optional))]
        pub paths: Option<RulePaths>,
        /// What to do.
        pub then: RuleVerdict,
    }
}

wire_words! {
    /// What a rule does with a request.
    pub enum RuleVerdict {
        /// Allow it, this once.
        Allow,
        /// Reject it, this once.
        Deny,
        /// Leave it to a person.
        #[default]
        Ask,
    }

    /// ACP's kinds of tool.
    pub enum RuleKind {
        /// Reads files or data.
        Read,
        /// Changes or makes files.
        Edit,
        /// Removes files or data.
        Delete,
        /// Moves or renames files.
        Move,
        /// Searches for information.
        Search,
        /// Runs a command.
        Execute,
        /// Reasons or plans.
        Think,
        /// Gets data from outside.
        Fetch,
        /// Changes the session's mode.
        SwitchMode,
        /// Any other tool.
        #[default]
        Other,
    }

    /// A place that a rule can name.
    pub enum RulePaths {
        /// The conversation's directory and all below it, once `..` and symbolic links are resolved.
        #[default]
        Cwd,
    }
}

/// ```
/// # use alwith_api::{Rule, RuleKind};
/// let rules = vec![Rule::deny().command("git push"), Rule::allow().kind(RuleKind::Edit).in_cwd()];
/// ```
impl Rule {
    /// A rule that allows every request, until it is given conditions.
    pub fn allow() -> Self {
        Self { then: RuleVerdict::Allow, ..Self::default() }
    }

    /// A rule that rejects every request, until it is given conditions.
    pub fn deny() -> Self {
        Self { then: RuleVerdict::Deny, ..Self::default() }
    }

    /// A rule that leaves every request to a person, until it is given conditions.
    pub fn ask() -> Self {
        Self { then: RuleVerdict::Ask, ..Self::default() }
    }

    /// Only for tools of this kind.
    pub fn kind(self, kind: RuleKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Only for commands that begin with these words.
    pub fn command(self, words: impl Into<String>) -> Self {
        Self { command: Some(words.into()), ..self }
    }

    /// Only for files in the conversation's directory.
    pub fn in_cwd(self) -> Self {
        Self { paths: Some(RulePaths::Cwd), ..self }
    }
}

/// A condition that is null by mistake would make its rule match more.
fn not_null<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned>(deserializer: D) -> Result<Option<T>, D::Error> {
    match Value::deserialize(deserializer)? {
        word @ Value::String(_) => T::deserialize(word).map(Some).map_err(serde::de::Error::custom),
        _ => Err(serde::de::Error::custom("expected a string; leave the field out to match anything")),
    }
}

/// Reads the rules that a runtime shows. One that only a later release understands reads as a rule that always asks.
pub(super) fn shown<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Rule>, D::Error> {
    let rules = Vec::<Value>::deserialize(deserializer)?;
    Ok(rules.into_iter().map(|rule| Rule::deserialize(rule).unwrap_or_else(|_| Rule::ask())).collect())
}
