//! Finding or making a conversation, and changing how its agents are started.

use std::collections::BTreeMap;

use alwith_api::{ConversationOpenParams, ConversationUpdateParams, Launch, LoginParams, Reason, ResponseError};
use serde::Serialize;
use serde_json::Value;

use super::Machines;
use super::commands::{Handled, Reply};
use super::driver::Driver;
use super::repository::check_worktree;
use super::rows::{Conversation, Json};
use super::rules::check_rules;
use crate::core::state::{Caller, ConversationKey, SessionRef};
use crate::core::{Config, Directive, Input, invalid, refuse, to_json};

const MAX_NAME_BYTES: usize = 512;
const MAX_LABELS: usize = 32;
const MAX_LABEL_NAME_BYTES: usize = 128;
const MAX_LABEL_VALUE_BYTES: usize = 1024;

/// A conversation's row is written whole whenever it changes.
pub const MAX_SETTING_BYTES: usize = 64 * 1024;

type Labels = BTreeMap<String, Option<String>>;

/// What a conversation needs that is never stored.
#[derive(Default)]
pub(super) struct Secrets {
    /// The whole launch, if it has secrets.
    pub launch: Option<Launch>,
    pub mcp_servers: Option<Vec<Value>>,
    /// The same for a switch that is under way.
    pub next_launch: Option<Launch>,
    /// A login that waits for an agent.
    pub login: Option<LoginParams>,
}

/// A launch without its secrets, and the whole of it if it has any.
pub(super) fn split_secrets(launch: Launch) -> (Launch, Option<Launch>) {
    let has_secrets = launch.args.iter().flatten().next().is_some() || launch.env.iter().flatten().next().is_some();
    (Launch { args: None, env: None, ..launch.clone() }, has_secrets.then_some(launch))
}

/// Refuses a key or an id that is empty or too long. `field` is as an error names it.
pub(super) fn check_name(field: &str, name: &str) -> Result<(), ResponseError> {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(invalid(format!(
            "bad params for {field}: expected 1 to {MAX_NAME_BYTES} bytes, not {}",
            name.len()
        )));
    }
    Ok(())
}

pub(super) fn check_size(method: &str, field: &str, value: &impl Serialize) -> Result<(), ResponseError> {
    if to_json(value).len() > MAX_SETTING_BYTES {
        return refuse(Reason::Limit, format!("{method}: {field} exceeds the limit of {MAX_SETTING_BYTES} bytes"));
    }
    Ok(())
}

/// `labels` after `changes`.
fn merge_labels(
    method: &str,
    labels: &BTreeMap<String, String>,
    changes: &Option<Labels>,
) -> Result<BTreeMap<String, String>, ResponseError> {
    let bad = |why: String| Err(invalid(format!("bad params for {method}: labels: {why}")));
    let mut merged = labels.clone();
    for (name, value) in changes.iter().flatten() {
        if name.is_empty() || name.len() > MAX_LABEL_NAME_BYTES {
            return bad(format!("expected a name of 1 to {MAX_LABEL_NAME_BYTES} bytes, not {}", name.len()));
        }
        match value {
            Some(value) if value.len() > MAX_LABEL_VALUE_BYTES => {
                return bad(format!("the value of {name} has over {MAX_LABEL_VALUE_BYTES} bytes"));
            }
            Some(value) => merged.insert(name.clone(), value.clone()),
            None => merged.remove(name),
        };
    }
    if merged.len() > MAX_LABELS { bad(format!("a conversation has at most {MAX_LABELS}")) } else { Ok(merged) }
}

/// `options` after `changes`.
pub(super) fn merge_options(
    method: &str,
    options: &BTreeMap<String, Value>,
    changes: &Option<BTreeMap<String, Value>>,
) -> Result<BTreeMap<String, Value>, ResponseError> {
    let mut merged = options.clone();
    for (id, value) in changes.iter().flatten() {
        match value {
            Value::Null => merged.remove(id),
            Value::String(_) | Value::Bool(_) => merged.insert(id.clone(), value.clone()),
            _ => {
                return Err(invalid(format!(
                    "bad params for {method}: options.{id:.100}: expected a string or a boolean"
                )));
            }
        };
    }
    check_size(method, "options", &merged).map(|()| merged)
}

pub(super) fn check_launch(method: &str, config: &Config, launch: &Launch) -> Result<(), ResponseError> {
    config.check_launch(method, launch)?;
    check_size(method, "launch", &Launch { args: None, env: None, ..launch.clone() })
}

impl Machines {
    /// The conversation that `params` name, or a new one. Once this has passed, applying them cannot fail.
    pub(super) fn find_or_make(
        &mut self,
        method: &str,
        params: &ConversationOpenParams,
    ) -> Result<ConversationKey, ResponseError> {
        let (found, session) = self.look_for(params)?;
        let former = found.and_then(|key| self.tables.fetch(key)).cloned();
        let is_new = former.is_none();
        check_worktree(method, params, former.as_ref())?;
        let mut conversation = former.unwrap_or_default();
        merge_labels(method, &conversation.labels, &params.labels)?;
        merge_options(method, &conversation.options, &params.options)?;
        check_rules(method, &params.rules)?;
        check_size(method, "additionalDirectories", &params.additional_directories)?;
        for (field, value) in [("meta", &params.meta), ("info", &params.info), ("capabilities", &params.capabilities)] {
            if value.as_ref().is_some_and(|value| !value.is_object()) {
                return Err(invalid(format!("bad params for {method}: {field}: expected an object")));
            }
            check_size(method, field, value)?;
        }
        if !matches!(params.acp_version, None | Some(1 | 2)) {
            return Err(invalid(format!("bad params for {method}: acpVersion: expected 1 or 2")));
        }
        if params.branch == Some(true) && (params.session_id.is_none() || params.launch.is_some()) {
            return Err(invalid(format!("bad params for {method}: branch: give it with a sessionId and no launch")));
        }
        let launch = params.launch.as_ref().filter(|it| is_new || it.engine == conversation.settings.launch.engine);
        if let Some(launch) = launch {
            check_launch(method, self.core.config(), launch)?;
        }
        if let (Some(key), false) = (found, is_new) {
            let branch = params.session_id.as_ref().filter(|_| params.branch == Some(true));
            return Ok(branch.map_or(key, |id| self.branch(key, id)));
        }
        let Some(launch) = launch else { return Err(nothing_to_open(params)) };
        conversation.name.clone_from(&params.key);
        conversation.settings.sleep_after = super::sleep::DEFAULT;
        conversation.settings.checkpoints = true;
        conversation.settings.launch.engine.clone_from(&launch.engine);
        conversation.sessions.extend(session.map(|session| SessionRef { engine: launch.engine.clone(), ..session }));
        conversation.updated_at = self.core.state.counters.next_stamp(self.core.now());
        let key = found.unwrap_or_else(|| self.core.state.counters.next_key());
        if let Some(id) = &params.session_id {
            // So that whoever opens that session next finds this conversation, also before an agent has loaded it.
            self.core.handle(self.core.now(), Input::Directive(key, Directive::Reserve(id.clone())));
        }
        self.make(key, conversation);
        Ok(key)
    }

    /// The key that `params` lead to, whether or not it has a conversation; and the session that a new one would have.
    fn look_for(
        &mut self,
        params: &ConversationOpenParams,
    ) -> Result<(Option<ConversationKey>, Option<SessionRef>), ResponseError> {
        match (&params.conversation_id, &params.key, &params.session_id) {
            (None, None, None) => Ok((None, None)),
            (Some(id), None, None) => Ok((Some(self.find(self.core.config().conversation_key(id)?)?), None)),
            (None, Some(name), None) => {
                check_name("conversationOpen: key", name).map(|()| (self.tables.named(name), None))
            }
            (None, None, Some(id)) => {
                if id.is_empty() || id.len() > MAX_SETTING_BYTES {
                    return Err(invalid("bad params for conversationOpen: sessionId: it is empty or too long"));
                }
                let stored = self.core.state.sessions.fetch(id);
                let key = stored.map(|session| session.conversation).filter(|key| *key != ConversationKey::default());
                let session =
                    SessionRef { id: id.clone(), epoch: stored.map_or(0, |it| it.epoch), engine: String::new() };
                if let Some(key) = key {
                    self.adopt_session(key, id);
                    if self.tables.fetch(key).is_some() {
                        self.find(key)?;
                    }
                }
                Ok((key, Some(session)))
            }
            _ => Err(invalid("bad params for conversationOpen: give only one of conversationId, key and sessionId")),
        }
    }
}

fn nothing_to_open(params: &ConversationOpenParams) -> ResponseError {
    match (&params.key, &params.session_id) {
        (Some(name), _) => {
            let message = format!("no conversation has the key {name:?}; give a launch to make one");
            ResponseError::refused(Reason::NoConversation, message)
        }
        (_, Some(id)) => ResponseError::refused(Reason::NoSession, format!("the runtime has no session {id:.100}")),
        _ => invalid("bad params for conversationOpen: launch: a new conversation needs one"),
    }
}

impl Driver<'_> {
    /// Applies params that [`Machines::find_or_make`] has checked.
    pub fn open(&mut self, caller: Caller, params: ConversationOpenParams) {
        self.it.is_used = true;
        if self.core.check_may_act(self.key, caller.client, &None).is_err() {
            return;
        }
        if let Ok(labels) = merge_labels("", &self.it.labels, &params.labels) {
            self.it.labels = labels;
        }
        // Options are those of one engine, as the launch is.
        let is_for_its_engine = params.launch.as_ref().is_none_or(|it| it.engine == self.it.settings.launch.engine);
        if is_for_its_engine {
            if let Ok(options) = merge_options("", &self.it.options, &params.options) {
                self.replace_options(options);
            }
            if let Some(launch) = params.launch {
                self.set_launch(launch);
            }
        }
        self.set_rules(params.rules);
        self.set_mcp_servers(params.mcp_servers);
        let settings = &mut self.it.settings;
        settings.additional_directories = params.additional_directories.or(settings.additional_directories.take());
        settings.meta = params.meta.as_ref().map(Json::of).or(settings.meta.take());
        settings.info = params.info.as_ref().map(Json::of).or(settings.info.take());
        settings.capabilities = params.capabilities.as_ref().map(Json::of).or(settings.capabilities.take());
        settings.acp_version = params.acp_version.or(settings.acp_version);
        settings.sleep_after = params.sleep_after_ms.unwrap_or(settings.sleep_after);
        settings.checkpoints = params.checkpoints.unwrap_or(settings.checkpoints);
    }

    pub fn update(&mut self, params: ConversationUpdateParams) -> Handled {
        const METHOD: &str = "conversationUpdate";
        let labels = merge_labels(METHOD, &self.it.labels, &params.labels)?;
        let options = merge_options(METHOD, &self.it.options, &params.options)?;
        check_rules(METHOD, &params.rules)?;
        check_size(METHOD, "title", &params.title)?;
        if let Some(launch) = params.launch {
            check_launch(METHOD, self.core.config(), &launch)?;
            self.set_launch(launch);
        }
        self.it.labels = labels;
        self.replace_options(options);
        self.set_rules(params.rules);
        self.set_mcp_servers(params.mcp_servers);
        self.it.settings.sleep_after = params.sleep_after_ms.unwrap_or(self.it.settings.sleep_after);
        self.it.settings.checkpoints = params.checkpoints.unwrap_or(self.it.settings.checkpoints);
        if let Some(title) = params.title {
            self.it.keeps_title = !title.is_empty();
            self.it.title = title;
            self.give_title_to_session(self.it.keeps_title);
        }
        Ok(Reply::Null)
    }

    /// `launch` with an absolute directory, which is the conversation's own unless it names one. A worktree is never left.
    pub fn in_its_directory(&self, mut launch: Launch) -> Launch {
        let named = launch.cwd.as_deref().filter(|_| self.it.worktree().is_none());
        let cwd = named.or(self.it.settings.launch.cwd.as_deref()).filter(|cwd| !cwd.is_empty());
        launch.cwd = Some(self.core.config().absolute(cwd.unwrap_or(".")));
        launch
    }

    fn set_launch(&mut self, launch: Launch) {
        let (public, whole) = split_secrets(self.in_its_directory(launch));
        self.it.settings.launch = public;
        self.it.settings.launch_has_secrets = whole.is_some();
        self.edit_secrets(|secrets| secrets.launch = whole);
    }

    fn set_mcp_servers(&mut self, servers: Option<Vec<Value>>) {
        if let Some(servers) = servers {
            self.it.settings.has_mcp_servers = !servers.is_empty();
            self.edit_secrets(|secrets| secrets.mcp_servers = Some(servers).filter(|servers| !servers.is_empty()));
        }
    }

    pub fn secrets(&self) -> Option<&Secrets> {
        self.layer.secrets.get(&self.key)
    }

    pub fn edit_secrets<T>(&mut self, edit: impl FnOnce(&mut Secrets) -> T) -> T {
        let secrets = self.layer.secrets.entry(self.key).or_default();
        let result = edit(secrets);
        if let Secrets { launch: None, mcp_servers: None, next_launch: None, login: None } = secrets {
            self.layer.secrets.remove(&self.key);
        }
        result
    }

    /// Its launch with the secrets, unless a restart has forgotten them.
    pub fn whole_launch(&self) -> Option<Launch> {
        if self.it.settings.launch_has_secrets {
            return self.secrets()?.launch.clone();
        }
        Some(self.it.settings.launch.clone())
    }

    /// Its MCP servers, unless a restart has forgotten them.
    pub fn mcp_servers(&self) -> Option<Vec<Value>> {
        if self.it.settings.has_mcp_servers { self.secrets()?.mcp_servers.clone() } else { Some(Vec::new()) }
    }

    pub fn lacks_secrets(&self) -> bool {
        let settings = &self.it.settings;
        (settings.launch_has_secrets && self.secrets().is_none_or(|it| it.launch.is_none()))
            || (settings.has_mcp_servers && self.secrets().is_none_or(|it| it.mcp_servers.is_none()))
    }
}

pub(super) fn launch_needed(conversation: &Conversation) -> ResponseError {
    let message = format!(
        "conversation {} needs its launch and mcpServers again, since their secrets are not stored; open it with them",
        conversation.id
    );
    ResponseError::refused(Reason::LaunchNeeded, message)
}
