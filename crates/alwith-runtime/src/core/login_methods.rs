//! The ways to log in that a handshake offers, and the input that each needs.

use alwith_api::{Gateway, LoginKind, LoginMethod, LoginParams, Reason, ResponseError};
use serde_json::{Value, json};

use super::refuse;

const MAX_METHODS: usize = 32;

/// The methods that can be served, in either ACP version.
pub fn offered(handshake: &Value) -> Vec<LoginMethod> {
    let text = |value: &Value| value.as_str().map(|text| format!("{text:.1024}"));
    let method = |method: &Value| {
        let id = format!("{:.1024}", id_of(method)?);
        let name = text(&method["name"]).unwrap_or(id.clone());
        Some(LoginMethod { id, name, description: text(&method["description"]), kind: kind_of(method)? })
    };
    handshake["authMethods"].as_array().into_iter().flatten().filter_map(method).take(MAX_METHODS).collect()
}

/// The method with this id, as the agent describes it.
pub fn find<'a>(handshake: &'a Value, id: &str) -> Option<&'a Value> {
    handshake["authMethods"].as_array()?.iter().find(|method| id_of(method) == Some(id))
}

fn id_of(method: &Value) -> Option<&str> {
    method["methodId"].as_str().or(method["id"].as_str())
}

/// `None` for a type that ACP does not define. Keys and gateways are conventions in `_meta`, and so is the older way
/// to ask for a terminal.
pub fn kind_of(method: &Value) -> Option<LoginKind> {
    let meta = &method["_meta"];
    match method["type"].as_str().unwrap_or("agent") {
        "terminal" => Some(LoginKind::Terminal),
        _ if meta["terminal-auth"]["command"].is_string() => Some(LoginKind::Terminal),
        // Qwen Code wants a terminal and names no command. Called without one, it forgets the login that it has.
        "agent" if meta["type"] == "terminal" => None,
        "agent" if meta["gateway"].is_object() => Some(LoginKind::Gateway),
        "agent" if meta["api-key"].is_object() => Some(LoginKind::Key),
        "agent" => Some(LoginKind::Agent),
        _ => None,
    }
}

/// Has an agent list its terminal logins too, unless `capabilities` say otherwise.
pub fn offer_terminal(capabilities: &mut Value) {
    for (group, name) in [("auth", "terminal"), ("_meta", "terminal-auth")] {
        let Some(all) = capabilities.as_object_mut() else { return };
        if let Some(group) = all.entry(group).or_insert(json!({})).as_object_mut() {
            group.entry(name).or_insert(true.into());
        }
    }
}

/// The params of `initialize` for an offer of `version`. An agent of v1 reads one half, and an agent of v2 the other.
pub fn handshake_params(version: u8, info: Value, mut capabilities: Value) -> Value {
    let mut params = json!({"protocolVersion": version, "clientInfo": info, "clientCapabilities": capabilities});
    if version >= 2 {
        // What is a boolean in v1 is an object in v2.
        if let Some(terminal) = capabilities.pointer_mut("/auth/terminal").filter(|terminal| **terminal == true) {
            *terminal = json!({});
        }
        params["info"] = info;
        params["capabilities"] = capabilities;
    }
    params
}

/// The ACP method and params of a login. One that lacks its input is refused here, since an agent may drop the login
/// that it has before it notices.
pub fn request(handshake: &Value, login: LoginParams) -> Result<(&'static str, Value), ResponseError> {
    let LoginParams { method_id: id, key, gateway, mut meta, .. } = login;
    let invalid =
        |why: &str| ResponseError::new(ResponseError::INVALID_PARAMS, format!("the login method {id:.100} {why}"));
    let method = find(handshake, &id).unwrap_or(&Value::Null);
    let provider = &method["_meta"]["api-key"]["provider"];
    let has_own = |name: &str| meta.as_ref().is_some_and(|meta| !meta[name].is_null());
    let input = match (kind_of(method), key, gateway) {
        (Some(LoginKind::Key), Some(key), None) if key.trim().is_empty() => return Err(invalid("got an empty key")),
        (Some(LoginKind::Key), Some(key), None) if provider == "google" => Some(("api-key", json!(key.trim()))),
        (Some(LoginKind::Key), Some(key), None) => Some(("api-key", json!({"apiKey": key.trim()}))),
        (Some(LoginKind::Gateway), None, Some(Gateway { base_url, headers })) => {
            if !is_web_address(&base_url) {
                return Err(invalid("needs a gateway whose baseUrl begins with http:// or https://"));
            }
            Some(("gateway", json!({"baseUrl": base_url, "headers": headers.unwrap_or_default()})))
        }
        (_, Some(_), _) if kind_of(method) != Some(LoginKind::Key) => return Err(invalid("takes no key")),
        (_, _, Some(_)) | (_, Some(_), _) => return Err(invalid("takes no gateway")),
        // Codex then takes the key from its environment, and changes nothing if there is none.
        (Some(LoginKind::Key), ..) if provider == "openai" => None,
        (Some(LoginKind::Key), ..) if !has_own("api-key") => return Err(invalid("needs a key")),
        (Some(LoginKind::Gateway), ..) if !has_own("gateway") => return Err(invalid("needs a gateway")),
        (Some(LoginKind::Terminal), ..) if method["type"] == "terminal" || meta.is_none() => {
            let message =
                format!("the login method {id:.100} needs a terminal: use engineLogin, or `alwith-runtime login`");
            return refuse(Reason::Unsupported, message);
        }
        _ => None,
    };
    if let Some((name, value)) = input {
        let meta =
            meta.get_or_insert(json!({})).as_object_mut().ok_or_else(|| invalid("needs an object as its meta"))?;
        meta.insert(name.into(), value);
    }
    let name = if handshake["protocolVersion"] == 2 { "auth/login" } else { "authenticate" };
    Ok((name, json!({"methodId": id, "_meta": meta})))
}

/// Whether `url` is for a browser or an HTTP client, and for no other program.
pub fn is_web_address(url: &str) -> bool {
    let Some((scheme, rest)) = url.split_once("://") else { return false };
    matches!(&*scheme.to_ascii_lowercase(), "http" | "https") && !rest.is_empty()
}
